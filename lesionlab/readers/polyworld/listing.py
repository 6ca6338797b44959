"""Find each agent's files in a run directory."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

import google_crc32c

# For each agent and kind of file, the copies that exist, best first, relative to the run directory.
Listing = dict[int, dict[str, list[str]]]

_NAME = re.compile(
    r"(?:\d+_)?(incomplete_)?(brainFunction|brainAnatomy|synapses|genome)_(\d{1,15})"
    r"(_incept|_birth|_death)?\.txt(\.gz)?"
)
_HOMES = ("brain/function", "brain/anatomy", "brain/synapses", "genome/agents")
_COPIES = ("brain/Recent", "brain/bestRecent", "brain/bestSoFar")


def list_files(run_dir: Path) -> Listing:
    """Kinds are named as the files are: ``brainFunction``, ``brainAnatomy_birth`` and so on."""
    epochs = [
        epoch.relative_to(run_dir).as_posix()
        for folder in _COPIES
        for epoch in sorted((run_dir / folder).glob("*"))
    ]
    listing: Listing = defaultdict(lambda: defaultdict(list))
    for folder in (*_HOMES, *epochs):
        if (run_dir / folder).is_dir():
            for name in sorted(os.listdir(run_dir / folder)):  # noqa: PTH208
                if match := _NAME.fullmatch(name):
                    listing[int(match[3])][match[2] + (match[4] or "")].append(f"{folder}/{name}")
    return {agent: dict(listing[agent]) for agent in sorted(listing)}


def only_in_best_lists(files: dict[str, list[str]]) -> bool:
    return all(name.startswith("brain/best") for copies in files.values() for name in copies)


def fingerprint(run_dir: Path, listing: Listing) -> str:
    """A hash of the files' names and contents, which is the same wherever the run is copied to."""
    names = ["BirthsDeaths.log", "lifespans.txt", "population.txt", "endStep.txt"]
    names += [copies[0] for files in listing.values() for copies in files.values()]
    hashed = blake2b(digest_size=16)
    for name in names:
        # The import itself reports a file that cannot be read.
        with suppress(OSError), open(f"{run_dir}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
            hashed.update(f"{name} {google_crc32c.value(file.readall())}".encode())
    return hashed.hexdigest()
