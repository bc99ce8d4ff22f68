"""How many cores to use."""

import os
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# Under this many parameters, waking BLAS threads costs more than they save.
_SMALL_MODEL = 400


def available_cores() -> int:
    """Count the cores that this process may use, under affinity, cgroups and SLURM."""
    import joblib

    cores = int(joblib.cpu_count())
    allocated = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(cores, int(allocated) or 1) if allocated.isdecimal() else cores


def suitable_threads(n_parameters: int = 0) -> AbstractContextManager[Any]:
    is_small = n_parameters < _SMALL_MODEL
    return _libraries().limit(limits=1, user_api="blas") if is_small else nullcontext()


@cache
def _libraries() -> Any:
    return ThreadpoolController()
