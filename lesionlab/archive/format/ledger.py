"""A block's ledger binds its chunks to a commit.

Each write to a block first adds an entry to the ledger: the checksums of the chunks that it is
about to write, under a *stamp*, which is a digest of all the block's checksums. The commit puts
the stamp in the catalogue. A reader takes a chunk only if the ledger lists it at that stamp or
after it, since a later write keeps the earlier rows. Chunks that are not listed are padding.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from lesionlab.archive.format.codec import (
    checksum_of,
    chunk_fault,
    digest,
    encode_json,
    with_checksum,
)
from lesionlab.archive.format.location import Location
from lesionlab.core.errors import StoreError

Checksums = dict[str, int | None]  # None takes a chunk off the list.
Entry = tuple[str, Checksums]

STALE = "from an earlier commit"
FOREIGN = "not the one that was committed"


class DamageError(StoreError):
    """``fault`` says what is wrong with which file."""

    def __init__(self, message: str, fault: str = "") -> None:
        super().__init__(message)
        self.fault = fault


def damage(location: Location, key: str, fault: str) -> DamageError:
    location.check_not_replaced()
    edited = " If you changed its values on purpose, run `lesionlab repair --keep-changes`."
    return DamageError(
        f"The chunk {location}/{key} is {fault}. Restore it from a copy; `lesionlab verify` lists "
        f"all damage.{edited if fault == FOREIGN else ''}",
        f"{key} is {fault}",
    )


def origin(stamp: str) -> str:
    """The part of a stamp that stays when the same rows are stored anew."""
    return stamp.partition("+")[0]


@dataclass(frozen=True)
class Ledger:
    """The entries up to a stamp, and any ``later`` ones."""

    key: str
    stamp: str = ""
    entries: list[Entry] = field(default_factory=list)
    later: list[Entry] = field(default_factory=list)

    @classmethod
    def read(cls, location: Location, key: str, stamp: str = "") -> "Ledger":
        return cls.read_many(location, {key: stamp})[0]

    @classmethod
    def read_many(cls, location: Location, stamps: Mapping[str, str]) -> list["Ledger"]:
        """The ledgers with these keys. A block that is not committed yet has an empty stamp."""
        contents = location.read_many(list(stamps))
        ledgers = list(map(_parsed, stamps, stamps.values(), contents))
        for ledger, content in zip(ledgers, contents, strict=True):
            if ledger.stamp and not ledger.entries:
                fault = chunk_fault(content) or f"{STALE}, or from another store"
                raise damage(location, ledger.key, fault)
        return ledgers

    @cached_property
    def chunks(self) -> Checksums:
        """The checksum of each chunk that the block has at the stamp."""
        return _merged(self.entries)

    @property
    def unsettled(self) -> set[str]:
        """To a writer: the chunks that a write which was never committed may have changed."""
        return {key for _, checksums in self.later for key in checksums}

    def fault(self, location: Location, key: str, content: bytes | None) -> str | None:
        fault = chunk_fault(content)
        found = checksum_of(content) if content and not fault else -1
        if found == self.chunks[key]:
            return None
        # A writer may have gone on since the ledger was read.
        later = Ledger.read(location, self.key, self.stamp).later
        if _lists(later, key, found):
            return None
        if content is None and any(stamp != origin(stamp) for stamp, _ in later):
            raise StoreError(f"{location} was given a wider type after it was opened. Reopen it.")
        return fault or (STALE if _lists(self.entries, key, found) else FOREIGN)

    def extend(self, location: Location, checksums: Checksums, *, same_rows: bool = False) -> str:
        """Announce a write, and give its stamp. One of new rows must cover `unsettled`."""
        stamp = digest(sorted(_merged([("", self.chunks), ("", checksums)]).items()))
        # The chunks of a failed write stay listed, since they may still be on the disk.
        failed = [("", listed) for _, listed in self.later if self.stamp]
        if same_rows:
            stamp = f"{origin(self.stamp)}+{stamp}"
            entries = [*self.entries, (stamp, checksums), *failed]
        else:
            entries = [*self.entries, *failed, (stamp, checksums)]
        location.write({self.key: with_checksum(encode_json(entries))})
        return stamp


@lru_cache(256)  # Each array of a block reads the same ledger.
def _parsed(key: str, stamp: str, content: bytes | None) -> Ledger:
    text = content[:-4] if content and not chunk_fault(content) else b""
    entries = json.loads(text) if text.startswith(b"[") else []
    end = max((end for end, entry in enumerate(entries, 1) if entry[0] == stamp != ""), default=0)
    return Ledger(key, stamp, entries[:end], entries[end:])


def _merged(entries: Sequence[Entry]) -> Checksums:
    merged: Checksums = {}
    for _, checksums in entries:
        merged |= checksums
    return {key: checksum for key, checksum in merged.items() if checksum is not None}


def _lists(entries: Sequence[Entry], key: str, checksum: int) -> bool:
    return any(checksums.get(key) == checksum for _, checksums in entries)
