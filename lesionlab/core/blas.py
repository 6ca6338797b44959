"""Keep BLAS on one thread while an analysis runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = Lock()
_holders = 0
_before: list[int] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """More threads slow small matrices down, and make rounding depend on the scheduler.

    The setting belongs to the process, so the last thread to leave restores it.
    """
    global _holders, _before
    with _lock:
        if not _holders:
            _before = [library.num_threads for library in _libraries()]
            _set_threads([1] * len(_before))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _set_threads(_before)


@cache
def _libraries() -> list[Any]:
    import_module("scipy.linalg")  # The controller sees only libraries that are loaded.
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(counts: list[int]) -> None:
    for library, count in zip(_libraries(), counts, strict=True):
        library.set_num_threads(count)
        # Otherwise threadpoolctl ignores every thread but this one, which may not leave last.
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()
