"""Compile numerical functions with numba, and keep the machine code between runs."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-adds are the only liberty: sums keep their order, and NaN stays detectable.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    return _compile_and_cache(function, _OPTIONS)


def summing_kernel(function: Function) -> Function:
    """Compile a kernel that may reorder its arithmetic, so that long sums are vectorised."""
    return _compile_and_cache(function, _OPTIONS | {"fastmath": {"contract", "reassoc"}})


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, into the body of each of them."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast("Function", numba.njit(function, forceinline=True, **options))


def _compile_and_cache(function: Function, options: dict[str, Any]) -> Function:
    # numba notices edits to the function's own file only. The cache is filed under this name,
    # so the digest makes it notice edits to the helpers beside that file too.
    function.__qualname__ += "_" + _digest_sources(Path(function.__code__.co_filename).parent)
    return cast("Function", numba.njit(function, cache=True, **options))


@cache
def _digest_sources(folder: Path) -> str:
    files = sorted({*folder.glob("*.py"), Path(__file__)})
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]
