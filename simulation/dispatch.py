"""Keep the workers fed, and find out which replication is to blame when they die."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from functools import partial
from typing import Any

from mnlfa.errors import InputError
from simulation.stop import Stop
from simulation.storage.rows import Rows
from simulation.study import describe
from simulation.tasks import TASK_SECONDS, Task, crash_record
from simulation.workers import WorkerDiedError, Workers, WorkersLostError

# A death takes down every task in flight. One that has been caught in this many is run alone.
DEATHS_BEFORE_ISOLATION = 2
# A single replication that ends its worker this many times, with nothing else running, has crashed.
DEATHS_BEFORE_BLAME = 3
# When this many crash in a row, the machine is at fault, and none of them is recorded.
CRASHES_BEFORE_GIVING_UP = 3

_POLL_SECONDS = 0.1
_GROWTH = 20  # so that one quick replication does not make a task of hours


class Dispatcher:
    """Runs tasks on workers, until they are done or the run is asked to stop."""

    def __init__(
        self,
        workers: Workers,
        work: Callable[[Task], Rows],
        stop: Stop,
        warn: Callable[[str], None],
    ) -> None:
        self._workers, self._work, self._stop, self._warn = workers, work, stop, warn
        self.running: dict[Future[Any], Task] = {}
        self._reps_per_task: dict[str, int] = {}
        self._queue, self._suspects = deque[Task](), deque[Task]()
        self._isolated: Task | None = None
        self._deaths, self._singles, self._crashed = Counter[Task](), set[Task](), list[Task]()

    def run(self, tasks: Sequence[Task]) -> Iterator[list[tuple[Task, Rows]]]:
        """Yield the tasks that have finished, with their rows, at least ten times a second."""
        self._queue.extend(tasks)
        while (self._queue or self._suspects or self.running) and not self._stop.reason:
            self._feed()
            finished = []
            for future in wait(self.running, _POLL_SECONDS, FIRST_COMPLETED).done:
                task = self.running.pop(future)
                try:
                    finished.append((task, self._workers.result(future)))
                    self._learn_pace(*finished[-1])
                except WorkerDiedError:
                    self._handle_death(task)
                except (InputError, OSError, WorkersLostError):
                    raise
                except Exception as error:
                    raise WorkersLostError(
                        f"{error!r} in replications {task.reps[0]} to {task.reps[-1]} of the cell "
                        f"{describe(task.part.cell.levels)}"
                    ) from None
            if finished:
                self._feed()
                finished += self._record_crashes()
            yield finished
        if not self._stop.reason:
            yield self._record_crashes()

    def _feed(self) -> None:
        # Twice the workers, so that none waits while the parent writes.
        room = max(1, 2 * self._workers.count())
        if not self.running:
            self._isolated = self._suspects.popleft() if self._suspects else None
            if self._isolated:
                self._submit(self._isolated)
        while self._queue and not (self._suspects or self._isolated) and len(self.running) < room:
            self._submit(self._next_task())

    def _next_task(self) -> Task:
        """Nothing says what a user's code costs, so its tasks are cut to its pace so far."""
        task = self._queue.popleft()
        if not task.part.cell.runs_code or task in self._deaths:
            return task
        count = self._reps_per_task.get(task.part.cell.key, 1)
        if count < len(task.reps):
            self._queue.appendleft(replace(task, reps=task.reps[count:]))
        return replace(task, reps=task.reps[:count])

    def _learn_pace(self, task: Task, rows: Rows) -> None:
        fitting = int(TASK_SECONDS * len(task.reps) / (rows.seconds + 1e-9))
        self._reps_per_task[task.part.cell.key] = max(1, min(fitting, _GROWTH * len(task.reps)))

    def _submit(self, task: Task) -> None:
        self.running[self._workers.submit(partial(self._work, task))] = task

    def _handle_death(self, task: Task) -> None:
        if self._stop.reason:  # a job scheduler signals the workers too
            return
        if not self._deaths:
            self._warn("A worker died. Its work will be done again.")
        self._deaths[task] += 1
        if task is not self._isolated:
            if self._deaths[task] < DEATHS_BEFORE_ISOLATION:
                self._queue.appendleft(task)
            else:
                self._suspects.append(task)
        elif task not in self._singles:
            singles = [replace(task, reps=[rep]) for rep in task.reps]
            self._singles.update(singles)
            self._suspects.extendleft(reversed(singles))
        elif self._deaths[task] < DEATHS_BEFORE_BLAME:
            self._suspects.appendleft(task)
        else:
            self._crashed.append(task)
            if len(self._crashed) == CRASHES_BEFORE_GIVING_UP:
                raise WorkersLostError(
                    f"workers that keep dying, last in the cell {describe(task.part.cell.levels)}. "
                    "If memory is short, lower --jobs; --where runs the other cells"
                )

    def _record_crashes(self) -> list[tuple[Task, Rows]]:
        crashed, self._crashed = self._crashed, []
        for task in crashed:
            cell = describe(task.part.cell.levels)
            self._warn(
                f'Replication {task.reps[0]} of {cell} keeps ending its worker, and is "crashed".'
            )
        return [(task, crash_record(task)) for task in crashed]
