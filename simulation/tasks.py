"""Cut the work that a folder lacks into tasks, and carry one out."""

import platform
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from mnlfa.errors import InputError
from simulation.storage.manifest import package_versions
from simulation.storage.parts import Held, Part
from simulation.storage.rows import Rows, tabulate
from simulation.streams import Streams
from simulation.study import CRASHED, Cell, MethodResult, Replicator

# Long enough that handing a task to a worker costs nothing, and short enough to lose.
TASK_SECONDS = 0.7
_HEAP_BYTES = 16 << 20


@dataclass(frozen=True, eq=False)
class Task:
    """Some replications of one part, for the methods that lack them."""

    part: Part
    reps: Sequence[int]
    methods: Sequence[str]

    @property
    def seconds(self) -> float:
        return len(self.reps) * self.part.cell.seconds

    @property
    def held(self) -> Held:
        masks = dict.fromkeys(self.part.cell.truths, self.part.mask(self.reps))
        return dict.fromkeys(self.methods, masks)


def missing_tasks(part: Part, wanted: range, done: Mapping[str, int]) -> Iterable[Task]:
    """Yield tasks for a part's ``wanted`` replications, given each method's mask of those done."""
    missing = {method: part.mask(wanted) & ~mask for method, mask in done.items()}
    by_methods: dict[tuple[str, ...], Any] = {}
    if set(missing.values()) == {part.mask(wanted)}:
        by_methods[tuple(missing)] = wanted  # a range, which takes no memory
    elif any(missing.values()):
        for rep in wanted:
            if methods := tuple(m for m, mask in missing.items() if mask & part.mask([rep])):
                by_methods.setdefault(methods, []).append(rep)
    for methods, reps in by_methods.items():
        n_tasks = min(len(reps), 1 + int(len(reps) * part.cell.seconds / TASK_SECONDS))
        for index in range(n_tasks):
            start, stop = (len(reps) * k // n_tasks for k in (index, index + 1))
            yield Task(part, reps[start:stop], methods)


def crash_record(task: Task) -> Rows:
    results = [MethodResult(CRASHED)] * len(task.methods)
    return tabulate(task.part.cell, task.methods, dict.fromkeys(task.reps, results))


def carry_out(
    task: Task, prepare: Callable[[Cell], Replicator], seed: int, versions: Mapping[str, str]
) -> Rows:
    """Replicate in this process, which must have the package ``versions`` of the one that asks."""
    for package, found in package_versions().items():
        if found != versions[package]:
            raise InputError(
                f"A worker on {platform.node()} has {package} {found}, and this machine has "
                f"{versions[package]}. Install the same versions everywhere."
            )
    cell = task.part.cell
    replicate = prepare(cell)
    # Once it has freed a block this large, glibc stops handing smaller ones back to the system,
    # which otherwise costs each replication a twentieth of its time in page faults.
    np.empty(_HEAP_BYTES, dtype=np.uint8)
    _use_one_thread()
    started = time.perf_counter()
    with replicate if isinstance(replicate, AbstractContextManager) else nullcontext():
        results = {rep: replicate(Streams(seed, cell.key, rep), task.methods) for rep in task.reps}
    return tabulate(cell, task.methods, results)._replace(seconds=time.perf_counter() - started)


@cache
def _use_one_thread() -> None:
    # More would fight the other workers, and could change the last bits of a sum.
    threadpool_limits(1)
