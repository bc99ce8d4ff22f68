"""Cut the work that a folder lacks into tasks, and carry one out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from simulation.storage.parts import Held, Part
from simulation.storage.rows import Rows, tabulate
from simulation.streams import Streams
from simulation.study import Cell, Replicator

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


def missing_tasks(part: Part, done: Mapping[str, int], replications: int) -> Iterable[Task]:
    """Yield tasks for a part's first ``replications``, given each method's mask of those done."""
    wanted = (1 << min(len(part.reps), max(0, replications + 1 - part.reps.start))) - 1
    missing = {method: wanted & ~mask for method, mask in done.items() if wanted & ~mask}
    by_methods: dict[tuple[str, ...], list[int]] = {}
    for offset, rep in enumerate(part.reps if missing else ()):
        if methods := tuple(method for method, mask in missing.items() if mask >> offset & 1):
            by_methods.setdefault(methods, []).append(rep)
    for methods, reps in by_methods.items():
        n_tasks = min(len(reps), 1 + int(len(reps) * part.cell.seconds / TASK_SECONDS))
        for index in range(n_tasks):
            start, stop = (len(reps) * k // n_tasks for k in (index, index + 1))
            yield Task(part, reps[start:stop], methods)


def carry_out(task: Task, prepare: Callable[[Cell], Replicator], seed: int) -> Rows:
    cell = task.part.cell
    replicate = prepare(cell)
    # Once it has freed a block this large, glibc stops handing smaller ones back to the system,
    # which otherwise costs each replication a twentieth of its time in page faults.
    np.empty(_HEAP_BYTES, dtype=np.uint8)
    # More threads would fight the other workers, and could change the last bits of a sum.
    with _thread_pools().limit(limits=1):
        results = {rep: replicate(Streams(seed, cell.key, rep), task.methods) for rep in task.reps}
    return tabulate(cell, task.methods, results)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
