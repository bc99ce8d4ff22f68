"""Carry out tasks in worker processes on this machine."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import closing

import joblib

from simulation.storage.rows import Rows
from simulation.tasks import Task

_PARENT_CHECK_SECONDS = 0.25


def available_cores() -> int:
    """Count the cores that this process may use, under affinity, cgroups and SLURM."""
    cores = int(joblib.cpu_count())
    allocated = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(cores, int(allocated) or 1) if allocated.isdecimal() else cores


def run_tasks(
    work: Callable[[Task], Rows], tasks: Sequence[Task], jobs: int
) -> Generator[tuple[Task, Rows]]:
    """Yield each task with its rows, as they finish."""
    if not tasks:
        return
    # The first task runs here, so that the estimator is compiled once and the workers load it.
    yield tasks[0], work(tasks[0])
    with joblib.parallel_config(
        "loky", inner_max_num_threads=1, initializer=_start_worker, initargs=(os.getpid(),)
    ):
        parallel = joblib.Parallel(
            max(1, min(jobs, len(tasks) - 1)), return_as="generator_unordered", batch_size=1
        )
    calls = (joblib.delayed(_numbered)(work, tasks[index], index) for index in range(1, len(tasks)))
    with warnings.catch_warnings(), closing(parallel(calls)) as results:
        # joblib remarks on the tasks that an early stop cancels.
        warnings.filterwarnings("ignore", category=UserWarning, module="joblib")
        for index, rows in results:
            yield tasks[index], rows


def _numbered(work: Callable[[Task], Rows], task: Task, index: int) -> tuple[int, Rows]:
    return index, work(task)


def _start_worker(parent: int) -> None:
    # Ctrl-C reaches every process of the terminal, and the parent decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_PARENT_CHECK_SECONDS)
    os._exit(1)
