"""Compile numerical functions with numba, and keep the machine code between runs."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from mnlfa.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-adds are the only liberty: sums keep their order, and NaN stays detectable.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy"}
_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_UNCOUNTED = {"_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    return _compile_and_cache(function, _OPTIONS)


def summing_kernel(function: Function) -> Function:
    """Compile a kernel that may reorder its arithmetic, so that long sums are vectorised."""
    return _compile_and_cache(function, _OPTIONS | {"fastmath": {"contract", "reassoc"}})


def kernel_without_allocation(function: Function) -> Function:
    """Compile a kernel that makes no arrays, and so need not count references to any."""
    return _compile_and_cache(function, _OPTIONS | _UNCOUNTED)


def routine(function: Function) -> Function:
    """Compile a large part of such a kernel by itself, which is quicker than inlining it."""
    return cast("Function", numba.njit(function, **_OPTIONS | _UNCOUNTED | _INTERNAL))


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, into the body of each of them."""
    return cast("Function", numba.njit(function, forceinline=True, **_OPTIONS | _INTERNAL))


def _compile_and_cache(function: Function, options: dict[str, Any]) -> Function:
    # numba notices edits to the function's own file only. The cache is filed under this name,
    # so the digest makes it notice edits to the helpers in its subpackage too.
    function.__qualname__ += "_" + _digest_sources(Path(function.__code__.co_filename).parent)
    try:
        return cast("Function", numba.njit(function, cache=True, **options))
    except RuntimeError:
        raise InputError(
            "The compiled estimator cannot be kept, as the installation and your home folder are "
            "both read-only. Set NUMBA_CACHE_DIR to a folder that you can write to."
        ) from None


@cache
def _digest_sources(folder: Path) -> str:
    while Path(__file__).parent in folder.parent.parents:
        folder = folder.parent
    files = sorted({*folder.rglob("*.py"), Path(__file__)})
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]


class _Announcer(event.Listener):  # type: ignore[misc]
    has_spoken = False

    def on_start(self, compiling: Any) -> None:
        is_ours = compiling.data["dispatcher"].py_func.__module__.startswith("mnlfa.")
        if is_ours and not self.has_spoken:
            self.has_spoken = True
            print(
                "Compiling the parts of the estimator that this needs, in up to 20 seconds. "
                "Each part is compiled once, and kept.",
                file=sys.stderr,
            )

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Announcer())
