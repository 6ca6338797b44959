"""Where a store lives: a folder, or a URL of S3-compatible storage."""

import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from lesionlab.core.errors import StoreError

StorePath = str | os.PathLike[str]

ROOT_KEY = "zarr.json"


@dataclass(frozen=True)
class Location:
    """A store's address, with access to its files by key.

    With a ``store_id``, reads fail once another store has taken this one's place.
    """

    address: str
    store_id: str | None = None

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

    @property
    def remote(self) -> bool:
        return self.address.startswith("s3://")

    @property
    def stem(self) -> str:
        return PurePosixPath(self.address.replace(os.sep, "/")).name.removesuffix(".zarr")

    @property
    def filesystem(self) -> Any:
        import fsspec

        try:
            return fsspec.filesystem("s3" if self.remote else "file", use_listings_cache=False)
        except ImportError:
            raise StoreError(f"{self} needs lesionlab's s3 extra: pip install '.[s3]'") from None

    def path(self, key: str) -> str:
        return f"{self.address}/{key}"

    def read(self, key: str) -> bytes | None:
        return self.read_many([key])[0]

    def read_many(self, keys: Sequence[str]) -> list[bytes | None]:
        """Each file's content, or None if it is absent. Remote files are fetched together."""
        with self.named_errors():
            paths = list(map(self.path, keys))
            contents = self.filesystem.cat_ranges(paths, None, None, on_error="return")
            for position, content in enumerate(contents):
                if isinstance(content, FileNotFoundError | NotADirectoryError):
                    contents[position] = None
                elif isinstance(content, Exception):
                    raise content
            if self.store_id and self.store_id.encode() not in self._start_of_root():
                raise StoreError(f"{self} was replaced or removed after it was opened. Reopen it.")
        return contents

    def _start_of_root(self) -> bytes:
        """Where the catalogue has its id."""
        with suppress(FileNotFoundError):
            return self.filesystem.cat_file(self.path(ROOT_KEY), start=0, end=128)
        return b""

    def write(self, contents: Mapping[str, bytes]) -> None:
        """Replace each file atomically."""
        with self.named_errors():
            if self.remote:
                self.filesystem.pipe({self.path(key): data for key, data in contents.items()})
                return
            for key, data in contents.items():
                _replace_file(Path(self.path(key)), data)

    def delete(self, key: str) -> None:
        with self.named_errors(), suppress(FileNotFoundError):
            self.filesystem.rm_file(self.path(key))

    def files(self) -> Iterator[str]:
        """All files, found a folder at a time."""
        with self.named_errors():
            root = self.filesystem._strip_protocol(self.address)
            for folder, _, names in self.filesystem.walk(root):
                yield from (f"{folder}/{name}"[len(root) + 1 :] for name in names)

    @contextmanager
    def named_errors(self) -> Iterator[None]:
        """Say which store a full disk, a refused login or a dead endpoint belongs to."""
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) or type(error).__module__.startswith("botocore"):
                raise StoreError(f"Cannot use {self}: {error}") from error
            raise


def _replace_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{uuid.uuid4().hex}.partial")
    temporary.write_bytes(content)
    temporary.replace(path)
