"""Delete what lesionlab wrote but never committed, and nothing else."""

import re
from contextlib import suppress
from pathlib import Path

from lesionlab.archive.format.catalogue import Catalogue
from lesionlab.archive.format.codec import chunk_fault
from lesionlab.archive.format.location import ROOT_KEY, SPARE_KEY, Location

TEMPORARY = re.compile(r"[0-9a-f]{32}\.partial")

_CHECKPOINT = re.compile(r"checkpoint-[0-9a-f]{16}\.npz")
_LEDGER = re.compile(r"ledger\.\d+")
_CHUNK = re.compile(r"c(\.\d+)*|\d+(\.\d+)*")
_MARKS_OF_A_STORE = {ROOT_KEY, SPARE_KEY, ".zgroup", ".zarray"}


def sweep(location: Location, catalogue: Catalogue) -> None:
    """Plain Zarr would read stray chunks as data, once the arrays grow over them."""
    current, former = {"", *catalogue.nodes()}, set(catalogue.former)
    keep = {catalogue.checkpoint, *catalogue.file_keys()}
    # On an object store a stalled writer's request to create a chunk would land once the chunk is
    # deleted. Uncommitted chunks stay there, and their ledger has the next write clear them.
    groups = catalogue.groups.values() if location.remote and catalogue.version > 1 else ()
    has_bare_keys = {g.key(name): a.bare_keys for g in groups for name, a in g.arrays.items()}

    def is_stray(folder: str, name: str, key: str) -> bool:
        if TEMPORARY.fullmatch(name):
            return True
        if not folder:
            return bool(_CHECKPOINT.fullmatch(name))
        if folder in former and name == ROOT_KEY:
            return True
        # A ledger says what a failed write touched, which the next write must know.
        if not _CHUNK.fullmatch(name) and (folder in current or not _LEDGER.fullmatch(name)):
            return False
        if has_bare_keys.get(folder) == name[0].isdigit():
            return False
        is_certain = name.startswith(("c.", "ledger.")) and (folder in current or folder in former)
        return is_certain or not chunk_fault(location.read(key))

    def visit(folder: str) -> None:
        folders, names = location.entries(folder)
        is_ours = folder in current or folder in former
        if not is_ours and (_MARKS_OF_A_STORE.intersection(names) or folder in catalogue.guests):
            return
        prefix = f"{folder}/" if folder else ""
        strays = [n for n in names if prefix + n not in keep and is_stray(folder, n, prefix + n)]
        location.delete(*(prefix + name for name in strays))
        for name in folders:
            visit(prefix + name)
        if folder and (strays or is_ours) and not location.remote:
            with suppress(OSError):
                Path(location.path(folder)).rmdir()

    visit("")
