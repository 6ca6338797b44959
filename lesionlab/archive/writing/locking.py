"""One writer at a time."""

import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from time import time

import filelock

from lesionlab.archive.format.location import Location
from lesionlab.core.errors import StoreError

LOCK_KEY = "writer.lock"
LEASE_SECONDS = 60.0


def sole_writer(location: Location) -> AbstractContextManager[Callable[[], None]]:
    """Hold the store, or refuse. Gives a check to call before each commit."""
    return _lease(location) if location.remote else _file_lock(location)


def _in_use(location: Location, advice: str = "") -> StoreError:
    return StoreError(f"Another writer holds {location}. Close it or wait for it to end{advice}.")


@contextmanager
def _file_lock(location: Location) -> Iterator[Callable[[], None]]:
    # The operating system frees the lock when its holder dies.
    lock = filelock.FileLock(Path(location.address, LOCK_KEY), blocking=False, thread_local=False)
    with location.named_errors():
        Path(location.address).mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise _in_use(location) from None
    try:
        yield lambda: None
    finally:
        lock.release()


@contextmanager
def _lease(location: Location) -> Iterator[Callable[[], None]]:
    """Object stores have no locks, so the writer keeps renewing an object that names it."""
    files, path = location.filesystem, location.path(LOCK_KEY)
    token = uuid.uuid4().hex.encode()
    released = threading.Event()

    def check() -> None:
        if location.read(LOCK_KEY) != token:
            raise StoreError(f"Another process has taken over {location}, so this one stops.")

    def renew() -> None:
        while not released.wait(LEASE_SECONDS / 4):
            with suppress(StoreError):
                check()
                location.write({LOCK_KEY: token})

    with location.named_errors():
        if files.exists(path) and time() - files.modified(path).timestamp() > LEASE_SECONDS:
            files.rm_file(path)
        try:
            files.pipe_file(path, token, mode="create")
        except FileExistsError:
            raise _in_use(location, f", or {LEASE_SECONDS:.0f} s if it was killed") from None
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield check
    finally:
        released.set()
        renewer.join()
        with suppress(StoreError):
            check()
            location.delete(LOCK_KEY)
