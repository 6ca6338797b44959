"""Where a store lives: a folder, or a URL of S3-compatible storage."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import google_crc32c
from zarr.abc.store import Store
from zarr.core.buffer import Buffer, default_buffer_prototype
from zarr.core.sync import collect_aiterator, sync
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from lesionlab.core.errors import StoreError

StorePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Location:
    """A store's address, with blocking access to its files."""

    address: str

    @classmethod
    def of(cls, path: StorePath) -> "Location":
        text = os.fspath(path)
        if text.startswith("s3://"):
            return cls(text.rstrip("/"))
        if "://" in text:
            raise StoreError(f"{text} is neither a folder nor an s3:// URL.")
        # Workers may run in another working directory.
        return cls(str(Path(text).expanduser().resolve()))

    def __str__(self) -> str:
        return self.address

    def __reduce__(self) -> tuple[Any, ...]:
        return Location, (self.address,)

    @property
    def remote(self) -> bool:
        return self.address.startswith("s3://")

    @property
    def stem(self) -> str:
        return PurePosixPath(self.address.replace(os.sep, "/")).name.removesuffix(".zarr")

    @cached_property
    def store(self) -> Store:
        return self._open(read_only=False)

    @cached_property
    def _source(self) -> Store:
        return self._open(read_only=True)

    @cached_property
    def checked_store(self) -> Store:
        return _CheckedChunks(self._source, self.address)

    def _open(self, *, read_only: bool) -> Store:
        if not self.remote:
            return LocalStore(self.address, read_only=read_only)
        try:
            return FsspecStore.from_url(self.address, read_only=read_only)
        except ImportError:
            raise StoreError(f"{self} needs lesionlab's s3 extra: pip install '.[s3]'") from None

    def read(self, key: str) -> bytes | None:
        if not self.remote and not Path(self.address).is_dir():
            return None
        with self.named_errors():
            content = sync(self._source.get(key, default_buffer_prototype()))
        return None if content is None else content.to_bytes()

    def write(self, key: str, content: bytes) -> None:
        """Replace a file atomically."""
        with self.named_errors():
            sync(self.store.set(key, default_buffer_prototype().buffer.from_bytes(content)))

    def delete(self, key: str) -> None:
        sync(self.store.delete(key))

    def delete_folder(self, key: str) -> None:
        sync(self.store.delete_dir(key))

    def files(self) -> tuple[str, ...]:
        return collect_aiterator(self.store.list())

    def entries(self) -> tuple[str, ...]:
        return collect_aiterator(self.store.list_dir(""))

    @contextmanager
    def named_errors(self) -> Iterator[None]:
        """Say which store a full disk, a refused login or a dead endpoint belongs to."""
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) or type(error).__module__.startswith("botocore"):
                raise StoreError(f"Cannot use {self}: {error}") from error
            raise


class _CheckedChunks(WrapperStore[Store]):
    """Zarr reads a lost chunk as padding and does not name a corrupt one. This names both."""

    def __init__(self, store: Store, address: str) -> None:
        super().__init__(store)
        self._address = address

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Buffer | None:
        chunk = await self._store.get(key, prototype, byte_range)
        if fault := chunk_fault(None if chunk is None else chunk.to_bytes()):
            raise StoreError(
                f"The chunk {self._address}/{key} is {fault}. Restore it from a copy; "
                "`lesionlab verify` lists all damage."
            )
        return chunk


def chunk_fault(content: bytes | None) -> str | None:
    """What is wrong with a chunk, whose last four bytes are the checksum of the rest."""
    if content is None:
        return "missing"
    if len(content) <= 4 or google_crc32c.value(content[:-4]).to_bytes(4, "little") != content[-4:]:
        return "corrupt or cut short"
    return None
