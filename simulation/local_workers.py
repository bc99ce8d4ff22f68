"""Worker processes on this machine."""

import gc
import os
import pickle
import shutil
import signal
import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from functools import cache
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

from simulation.workers import WorkerDiedError

_PARENT_CHECK_SECONDS = 0.25
_IDLE_SECONDS = 3600
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)


class LocalWorkers:
    """joblib's process pool, used without ``Parallel``, which gives up when a worker is killed."""

    def __init__(self, jobs: int, *, fresh: bool = False) -> None:
        """Use the processes of an earlier pool if there are any, unless ``fresh``."""
        self._jobs, self._fresh = jobs, fresh
        # Starting this unblocks Ctrl-C, so it must not be left until ``submit``.
        resource_tracker.ensure_running()
        self._pool = self._healthy_pool()

    def _healthy_pool(self) -> Any:
        from joblib.externals.loky import get_reusable_executor

        return get_reusable_executor(
            self._jobs,
            timeout=_IDLE_SECONDS,
            reuse=False if self._fresh else "auto",
            initializer=_start_worker,
            initargs=(os.getpid(), _spool_folder().name),
            env=dict.fromkeys(_THREAD_VARIABLES, "1"),
        )

    def count(self) -> int:
        return self._jobs

    def submit(self, job: Callable[[], object]) -> Future[str]:
        # Ctrl-C reaches every process of the terminal, and the parent decides what it means.
        # Workers are started here, and are born with the signal blocked.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            future: Future[str] = self._pool.submit(_spool, job, _spool_folder().name)
        except BrokenExecutor:
            self._pool = self._healthy_pool()
            future = self._pool.submit(_spool, job, _spool_folder().name)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        return future

    def result(self, future: Future[Any]) -> Any:
        try:
            path = Path(future.result())
        except BrokenExecutor:
            raise WorkerDiedError from None
        result = pickle.loads(path.read_bytes())
        path.unlink()
        return result

    def close(self, *, abandon: bool) -> None:
        if abandon:
            self._pool.shutdown(kill_workers=True)


@cache
def _spool_folder() -> tempfile.TemporaryDirectory[str]:
    """Return a folder that only this user can enter, and that goes when this process ends."""
    return tempfile.TemporaryDirectory(prefix="run-sim-", ignore_cleanup_errors=True)


def _spool(job: Callable[[], object], folder: str) -> str:
    """Do a job, and return the name of a file that holds its result.

    The pool waits for ever for the rest of a message if a worker is killed while sending it. A
    message as short as a file's name is sent in one step.
    """
    content = pickle.dumps(job(), pickle.HIGHEST_PROTOCOL)
    _spare_the_collector()
    path = Path(folder, uuid.uuid4().hex)
    try:
        path.write_bytes(content)
    except OSError as error:
        error.filename = folder
        raise
    return str(path)


@cache
def _spare_the_collector() -> None:
    """The first job's imports last for ever. Going through them slows later jobs, and the exit."""
    gc.freeze()


def _start_worker(parent: int, spool_folder: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(parent, spool_folder), daemon=True).start()


def _exit_with_parent(parent: int, spool_folder: str) -> None:
    while os.getppid() == parent:
        time.sleep(_PARENT_CHECK_SECONDS)
    shutil.rmtree(spool_folder, ignore_errors=True)
    os._exit(1)
