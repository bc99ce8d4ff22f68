"""Do the work that a results folder lacks, and store it as it finishes."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from rich.console import Console

from simulation import probes
from simulation.dispatch import Dispatcher
from simulation.progress import ProgressDisplay
from simulation.shares import Share
from simulation.stop import Stop
from simulation.storage.folder import Survey
from simulation.storage.manifest import package_versions
from simulation.storage.parts import Held, Part, union
from simulation.storage.rows import Rows
from simulation.storage.store import Store
from simulation.study import Study
from simulation.tasks import Task, carry_out, missing_tasks
from simulation.workers import Workers, WorkersLostError

# Finished rows wait at most this long for the rest of their part.
CHECKPOINT_SECONDS = 2.0
# Work can go missing again while a run is under way, through damage or another run's write.
MAX_PASSES = 10


def run_share(
    study: Study,
    store: Store,
    share: Share,
    start_workers: Callable[[], Workers],
    stop: Stop,
    console: Console,
    will_read_rows: Callable[[], bool],
) -> str | None:
    """Complete a share of the study. Returns what stopped the run, or None if it is complete.

    Whatever stops it, finished rows are stored. If ``will_read_rows()`` once the work seems done,
    every part's checksum is verified first, so that damage is made good by this run.
    """
    workers = dispatcher = None
    try:
        for _ in range(MAX_PASSES):
            tasks = _missing(share, store.tidy())
            if (stop.reason or not tasks) and will_read_rows():
                tasks = _missing(share, store.tidy(verify=True))
            if not tasks:
                store.register()
                return None
            if stop.reason:
                return stop.reason
            with stop.catching_signals():
                if dispatcher is None:
                    workers = start_workers()
                    work = partial(
                        carry_out,
                        prepare=study.prepare,
                        seed=study.seed,
                        versions=package_versions(),
                    )
                    dispatcher = Dispatcher(workers, work, stop, console.print)
                    _check_program(study, store, dispatcher)
                _run_tasks(store, tasks, dispatcher, console)
        return "parts that keep going missing"
    except WorkersLostError as cause:
        return str(cause)
    finally:
        if workers and dispatcher:
            workers.close(abandon=bool(dispatcher.running))


def _missing(share: Share, survey: Survey) -> list[Task]:
    return [task for part, reps in share for task in missing_tasks(part, reps, survey.done(part))]


def _check_program(study: Study, store: Store, dispatcher: Dispatcher) -> None:
    """Refuse to add to rows that this program would not reproduce."""
    found = probes.known_draws(study)
    # One at a time, so that the estimator is compiled once and the other workers load it.
    for probe in probes.probe_tasks(study.cells, store.manifest.probes):
        for finished in dispatcher.run([probe]):
            for task, rows in finished:
                found |= probes.known_results(task.part.cell, rows)
    store.register(found)


def _run_tasks(
    store: Store, tasks: Sequence[Task], dispatcher: Dispatcher, console: Console
) -> None:
    writer = _Writer(store, tasks)
    replications, cost = sum(len(task.reps) for task in tasks), sum(task.seconds for task in tasks)
    try:
        with ProgressDisplay(console, replications, cost) as progress:
            for finished in dispatcher.run(tasks):
                for task, rows in finished:
                    writer.take(task, rows)
                    progress.advance(len(task.reps), task.seconds)
                writer.flush(older_than=CHECKPOINT_SECONDS)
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
        self._reps_left = Counter[Part]()
        for task in tasks:
            self._reps_left[task.part] += len(task.reps)
        self._waiting: dict[Part, _Waiting] = {}

    def take(self, task: Task, rows: Rows) -> None:
        waiting = self._waiting.setdefault(task.part, _Waiting())
        waiting.batches.append(rows)
        waiting.held = union(waiting.held, task.held)
        self._reps_left[task.part] -= len(task.reps)

    def flush(self, older_than: float = 0.0) -> None:
        for part, waiting in list(self._waiting.items()):
            if not self._reps_left[part] or time.monotonic() - waiting.since >= older_than:
                self._store.add(part, waiting.batches, waiting.held)
                del self._waiting[part]
