"""The one place that sets Numba's options."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Dask does all the parallelism, so kernels release the GIL and never start threads.
# There is no fastmath: such code can round differently once it is loaded from the cache.
_OPTIONS = {"nogil": True, "cache": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call and keep the machine code on disk."""
    return numba.njit(**_OPTIONS)(function)


def inline(function: Function) -> Function:
    """A small helper that the compiler folds into the kernels that call it."""
    return numba.njit(**_OPTIONS, forceinline=True)(function)
