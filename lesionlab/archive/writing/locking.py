"""One writer at a time."""

import errno
import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import filelock

from lesionlab.archive.format.location import DELETING_PREFIX, LOCK_KEY, ROOT_KEY, Location
from lesionlab.core.errors import StoreError

LEASE_SECONDS = 60.0

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


def sole_writer(location: Location) -> AbstractContextManager[Location]:
    """Hold the store, or refuse. Gives the location to write through."""
    return _lease(location) if location.remote else _file_lock(location)


def _in_use(location: Location, advice: str = "") -> StoreError:
    return StoreError(f"Another writer holds {location}. Close it or wait for it to end{advice}.")


@contextmanager
def _file_lock(location: Location) -> Iterator[Location]:
    # The operating system frees the lock when its holder dies.
    lock = filelock.FileLock(Path(location.address, LOCK_KEY), blocking=False, thread_local=False)
    with location.named_errors():
        Path(location.address).mkdir(parents=True, exist_ok=True)
        try:
            if os.environ.get("LESIONLAB_FILE_LOCKS") != "off":
                lock.acquire()
        except filelock.Timeout:
            raise _in_use(location) from None
        except (OSError, NotImplementedError) as error:
            if getattr(error, "errno", errno.ENOSYS) not in _NO_LOCKS:
                raise
            raise StoreError(
                f"The file system of {location} has no file locks, which keep a second writer out. "
                "Write to another disk, or set LESIONLAB_FILE_LOCKS=off and see to it yourself "
                "that only one job writes each store."
            ) from None
    try:
        yield location
    finally:
        lock.release()


@contextmanager
def _lease(location: Location) -> Iterator[Location]:
    """Object stores have no locks, so the writer keeps renewing an object that names it."""
    held = replace(location, lease=uuid.uuid4().hex.encode())
    released = threading.Event()

    def renew() -> None:
        while not released.wait(LEASE_SECONDS / 4):
            with suppress(StoreError):
                # New bytes give a new version, on which a takeover that is under way fails.
                held.write({LOCK_KEY: held.lease + uuid.uuid4().hex.encode()})

    with location.named_errors():
        lock = location.object(LOCK_KEY)
        lapsed = lock.version()
        if (lapsed and lapsed.age <= LEASE_SECONDS) or not lock.put_if(lapsed, held.lease):
            raise _in_use(location, f", or {LEASE_SECONDS:.0f} s if it was killed")
        if lapsed:
            _void_stalled_commit(location)
        notes = [name for name in location.entries()[1] if name.startswith(DELETING_PREFIX)]
        doomed = frozenset(key.decode() for key in location.read_many(notes) if key)
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield replace(held, doomed=doomed)
    finally:
        released.set()
        renewer.join()
        with suppress(StoreError), location.named_errors():
            lock.delete(held.check_lease)


def _void_stalled_commit(location: Location) -> None:
    """Give the catalogue a new version, so that a commit that is still on its way fails."""
    root = location.object(ROOT_KEY)
    while version := root.version():
        if root.put_if(version, (location.read(ROOT_KEY) or b"") + b"\n"):
            return
