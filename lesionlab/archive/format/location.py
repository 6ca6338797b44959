"""Where a store lives: a folder, or a URL of S3-compatible storage."""

import itertools
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from lesionlab.archive.format import s3
from lesionlab.core.errors import InputError, StoreError
from lesionlab.core.files import rename

StorePath = str | os.PathLike[str]

ROOT_KEY = "zarr.json"
SPARE_KEY = "lesionlab.json"
LOCK_KEY = "writer.lock"
DELETING_PREFIX = "deleting-"  # Of a note that names an object whose delete is under way.

_REQUESTS_AT_ONCE = 16
_ID_WITHIN = 128  # Bytes from the start of a catalogue.


@dataclass(frozen=True)
class Location:
    """A store's address, with access to its files by key."""

    address: str
    store_id: str | None = None  # Of the store that was there when it was opened.
    lease: bytes = field(default=b"", repr=False)  # The writer's token, on an object store.
    doomed: frozenset[str] = frozenset()  # Keys that an earlier writer's delete may still reach.
    alias: str = field(default="", compare=False)  # The path before symlinks are followed.

    @classmethod
    def of(cls, path: StorePath) -> "Location":
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"Expected the path of a store, not {type(path).__name__}.")
        text = os.fspath(path)
        if text.startswith("s3://"):
            return cls(text.rstrip("/"))
        if "://" in text:
            raise StoreError(f"{text} is neither a folder nor an s3:// URL.")
        # Workers may run in another working directory.
        given = Path(text).expanduser().absolute()
        return cls(str(given.resolve()), alias=os.path.normpath(given))

    def __str__(self) -> str:
        return self.address

    @property
    def remote(self) -> bool:
        return self.address.startswith("s3://")

    @property
    def name(self) -> str:
        """The path as the user knows it, in POSIX form and without its suffix."""
        path = (self.alias or self.address).replace(os.sep, "/")
        return path.removesuffix(".zarr").removesuffix(".nc")

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).name

    @property
    def filesystem(self) -> Any:
        """The object store."""
        import fsspec

        try:
            return fsspec.filesystem("s3", use_listings_cache=False)
        except ImportError:
            raise StoreError(f"{self} needs lesionlab's s3 extra: pip install '.[s3]'") from None

    def path(self, key: str) -> str:
        return f"{self.address}/{key}"

    def object(self, key: str) -> s3.Object:
        return s3.Object(self.filesystem, self.path(key), as_part=key in self.doomed)

    def read(self, key: str) -> bytes | None:
        return self.read_many([key])[0]

    def read_many(self, keys: Sequence[str], limit: int | None = None) -> list[bytes | None]:
        """Each file's content, or None if it is absent. Remote files are fetched together."""
        paths = list(map(self.path, keys))
        with self.named_errors():
            if not self.remote or not paths:
                return [_read_file(path, limit) for path in paths]
            contents = self.filesystem.cat_ranges(paths, limit and 0, limit, on_error="return")
            for content in contents:
                if isinstance(content, Exception) and not isinstance(content, FileNotFoundError):
                    raise content
        return [None if isinstance(content, Exception) else content for content in contents]

    def check_not_replaced(self) -> None:
        """Fail if another store has taken the place of the one that was opened."""
        starts = (self.read_many([key], _ID_WITHIN)[0] or b"" for key in (ROOT_KEY, SPARE_KEY))
        if self.store_id and not any(self.store_id.encode() in start for start in starts):
            raise StoreError(f"{self} was replaced or removed after it was opened. Reopen it.")

    def check_lease(self) -> None:
        if self.lease and not (self.read(LOCK_KEY) or b"").startswith(self.lease):
            raise StoreError(f"Another process has taken over {self}, so this one stops.")

    def write(self, contents: Mapping[str, bytes], *, flush: bool = False) -> None:
        """Replace each file atomically. With ``flush``, a power cut cannot leave it empty."""
        with self.named_errors():
            if not self.remote:
                for key, content in contents.items():
                    _replace_file(Path(self.path(key)), content, flush=flush)
            elif contents:
                self.check_lease()
                with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
                    list(pool.map(self._upload, contents, contents.values()))

    def _upload(self, key: str, content: bytes) -> None:
        self.object(key).put(content, self.check_lease)

    def delete(self, *keys: str) -> None:
        with self.named_errors():
            if not self.remote:
                for key in keys:
                    Path(self.path(key)).unlink(missing_ok=True)
            elif keys:
                self.check_lease()
                with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
                    list(pool.map(self._delete_object, keys))

    def _delete_object(self, key: str) -> None:
        """The note stays unless the server has answered, and so tells all later writers."""
        note = self.object(f"{DELETING_PREFIX}{uuid.uuid4().hex}")
        note.put_if(None, key.encode())
        self.object(key).delete(self.check_lease)
        self.filesystem.rm_file(note.url)

    def entries(self, folder: str = "") -> tuple[list[str], list[str]]:
        """The names of the folders and of the files in a folder. A symlink counts as a file."""
        found = {}
        with self.named_errors(), suppress(FileNotFoundError, NotADirectoryError):
            if self.remote:
                for entry in self.filesystem.ls(self.path(folder).rstrip("/"), detail=True):
                    found[entry["name"].rpartition("/")[2]] = entry["type"] == "directory"
            else:
                with os.scandir(self.path(folder)) as entries:
                    found = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
        names = sorted(filter(None, found))
        return [name for name in names if found[name]], [name for name in names if not found[name]]

    def vacant_beside(self) -> "Location":
        """Where a store that will replace this one is written. Nothing is there yet."""
        suffixes = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        places = (Location(f"{self}.replacement{suffix}") for suffix in suffixes)
        return next(
            place
            for place in places
            if not (any(place.entries()) if place.remote else os.path.lexists(place.address))
        )

    @contextmanager
    def named_errors(self) -> Iterator[None]:
        """Say which store a full disk, a refused login or a dead endpoint belongs to."""
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) or type(error).__module__.startswith("botocore"):
                raise StoreError(f"Cannot use {self}: {error}") from error
            raise


def _read_file(path: str, limit: int | None) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read(limit or -1)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _replace_file(path: Path, content: bytes, *, flush: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        temporary.write_bytes(content)
        if flush:
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
        rename(temporary, path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
