"""Keep BLAS on one thread while a lesion analysis runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from threading import Lock

from threadpoolctl import ThreadpoolController

_lock = Lock()
_limit = ExitStack()
_holders = 0


@cache
def _controller() -> ThreadpoolController:
    import_module("scipy.linalg")  # The controller sees only libraries that are loaded.
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """More threads slow small matrices down, and make rounding depend on the scheduler.

    The setting belongs to the process, so the last thread to leave restores it.
    """
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
