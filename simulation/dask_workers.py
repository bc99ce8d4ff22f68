"""Workers on a cluster, through Dask."""

import logging
import time
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import Any, cast

from mnlfa.errors import InputError
from simulation.storage.rows import Rows
from simulation.workers import Job, WorkerDiedError, WorkersLostError

_CONNECT_SECONDS = 30
_RECOUNT_SECONDS = 1.0
_ANSWER_SECONDS = 2.0


class DaskWorkers:
    """The workers of a Dask scheduler. They send rows back, so they need no shared disk."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                '--scheduler needs Dask. In the clone, run: pip install ".[cluster]"'
            ) from None
        # Dask logs a lost scheduler, and the end of its attempts to reconnect, as tracebacks.
        # The run names the cause itself.
        logging.disable(logging.ERROR)
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--scheduler {address}: {error}. Give the address that `dask scheduler` printed."
            ) from None
        self._address, self._executor = address, self._client.get_executor(pure=False)
        self._counted = 0, -_RECOUNT_SECONDS

    def count(self) -> int:
        if time.monotonic() - self._counted[1] >= _RECOUNT_SECONDS:
            try:
                threads = self._client.nthreads(callback_timeout=_ANSWER_SECONDS)
                self._counted = sum(threads.values()), time.monotonic()
            except TimeoutError:  # it may only be busy, and the run must stay able to stop
                self._counted = self._counted[0], time.monotonic()
            except (OSError, RuntimeError, AttributeError, CancelledError):
                raise self._lost() from None
        return self._counted[0]

    def submit(self, job: Job) -> Future[Rows]:
        if self._client.status != "running":
            raise self._lost()
        future: Future[Rows] = self._executor.submit(job)
        return future

    def result(self, future: Future[Any]) -> Rows:
        from distributed import KilledWorker

        try:
            return cast("Rows", future.result())
        except KilledWorker:
            raise WorkerDiedError from None
        except CancelledError:
            raise self._lost() from None
        except ModuleNotFoundError as error:
            raise InputError(
                f"A Dask worker has {error}. Install mnlfa-sim wherever one runs."
            ) from None

    def _lost(self) -> WorkersLostError:
        return WorkersLostError(f"the loss of the scheduler at {self._address}")

    def close(self, *, abandon: bool) -> None:
        with suppress(TimeoutError):
            self._client.close(timeout=_ANSWER_SECONDS)
