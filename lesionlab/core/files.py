"""Write a file whole or not at all."""

import os
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lesionlab.core.errors import StoreError

# Windows refuses to replace a file while a reader or a virus scanner has it open.
_WAITS_FOR_READERS = [0.01 * 2**n for n in range(9)] if sys.platform == "win32" else []


@contextmanager
def replacing(path: str | os.PathLike[str], *, overwrite: bool = False) -> Iterator[Path]:
    """Give a temporary path, with the same suffix, that becomes ``path`` if all goes well."""
    target = Path(path)
    refuse_existing(target, overwrite=overwrite)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{uuid.uuid4().hex[:12]}.partial{target.suffix}")
    try:
        yield temporary
        rename(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def rename(source: Path, target: Path) -> None:
    """Put a file in the place of another, atomically."""
    for seconds in _WAITS_FOR_READERS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(seconds)
    source.replace(target)


def refuse_existing(path: Path, *, overwrite: bool) -> None:
    if path.is_dir():
        raise StoreError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not overwrite:
        raise exists_error(path)


def exists_error(path: object, reason: str = "") -> StoreError:
    return StoreError(
        f"{path} already exists{reason}. Choose another path, or replace it with --overwrite "
        "(in Python, overwrite=True)."
    )
