"""Do the work that a results folder lacks, and store it as it finishes."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from rich.console import Console

from simulation.progress import ProgressDisplay
from simulation.storage.folder import Store
from simulation.storage.parts import Held, Part, union
from simulation.storage.rows import Rows
from simulation.study import Cell, Study
from simulation.tasks import Task, carry_out, missing_tasks
from simulation.workers import run_tasks

# Finished rows wait at most about this long for the rest of their part.
CHECKPOINT_SECONDS = 2.0


def plan_tasks(
    store: Store, cells: Sequence[Cell], replications: int, *, verify: bool
) -> list[Task]:
    """List what the cells lack, with the early replications of every cell first."""
    parts = sorted(
        (part for cell in cells for part in store.parts(cell)), key=lambda p: p.reps.start
    )
    return [
        task
        for part in parts
        for task in missing_tasks(part, store.done(part, verify=verify), replications)
    ]


def run(study: Study, store: Store, tasks: Sequence[Task], jobs: int, console: Console) -> None:
    """Carry out the tasks. Whatever stops the run, finished rows are stored."""
    work = partial(carry_out, prepare=study.prepare, seed=study.seed)
    writer = _Writer(store, tasks)
    replications, cost = sum(len(task.reps) for task in tasks), sum(task.seconds for task in tasks)
    try:
        with (
            ProgressDisplay(console, replications, cost) as progress,
            closing(run_tasks(work, tasks, jobs)) as results,
        ):
            for task, rows in results:
                writer.take(task, rows)
                progress.advance(len(task.reps), task.seconds)
    finally:
        writer.flush()


@dataclass
class _Waiting:
    batches: list[Rows] = field(default_factory=list)
    held: Held = field(default_factory=dict)
    since: float = field(default_factory=time.monotonic)


class _Writer:
    """Gathers rows by part, so that most parts are written once."""

    def __init__(self, store: Store, tasks: Sequence[Task]) -> None:
        self._store = store
        self._tasks_left = Counter(task.part for task in tasks)
        self._waiting: dict[Part, _Waiting] = {}

    def take(self, task: Task, rows: Rows) -> None:
        waiting = self._waiting.setdefault(task.part, _Waiting())
        waiting.batches.append(rows)
        waiting.held = union(waiting.held, task.held)
        self._tasks_left[task.part] -= 1
        self.flush(older_than=CHECKPOINT_SECONDS)

    def flush(self, older_than: float = 0.0) -> None:
        for part, waiting in list(self._waiting.items()):
            if not self._tasks_left[part] or time.monotonic() - waiting.since >= older_than:
                if waiting.batches:
                    self._store.add(part, waiting.batches, waiting.held)
                del self._waiting[part]
