"""What the runner needs from the processes that carry out its tasks."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol

from simulation.storage.rows import Rows

Job = Callable[[], Rows]


class WorkersLostError(Exception):
    """The run cannot go on, through no fault of its input."""


class WorkerDiedError(Exception):
    """A worker process ended while it had this task, which need not be the cause."""


class Workers(Protocol):
    def count(self) -> int:
        """Return how many tasks can run at once just now."""

    def submit(self, job: Job) -> Future[Any]: ...

    def result(self, future: Future[Any]) -> Rows:
        """Return a finished job's rows, or raise ``WorkerDiedError`` or the job's own error."""

    def close(self, *, abandon: bool) -> None:
        """Let go of the workers. With ``abandon``, jobs are still running and are not wanted."""
