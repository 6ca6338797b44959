"""Write a file whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lesionlab.core.errors import StoreError


@contextmanager
def replacing(path: str | os.PathLike[str], *, overwrite: bool = False) -> Iterator[Path]:
    """Give a temporary path, with the same suffix, that becomes ``path`` if all goes well."""
    target = Path(path)
    refuse_existing(target, overwrite=overwrite)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{uuid.uuid4().hex[:12]}.partial{target.suffix}")
    try:
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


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
