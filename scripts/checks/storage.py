"""Kill and stall writers, damage stores, and count the reads that are silently wrong.

Run with ``python -m scripts.checks.storage [kills] [damage] [s3]``.
The tests run a few of each. The object store is moto or, if
``LESIONLAB_WEED`` names its program, SeaweedFS.
"""

import itertools
import multiprocessing
import shutil
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.archive.format.catalogue import Catalogue
from lesionlab.archive.format.location import ROOT_KEY, Location
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.core.errors import StoreError
from lesionlab.testing.archives import growing_agents
from scripts.checks.object_store import BUCKET, object_store, stall_a_delete, stall_many

Job = Callable[[Path], object]


def append_agents(path: Path | str, count: int = 60, offset: int = 0) -> None:
    tiles = {"time": 32, "neuron": 4}
    with ll.ArchiveWriter(path, mode="append", block_size=8, tiles=tiles) as writer:
        for start in range(writer.sizes.get("agent", 0), count, 5):
            agents = growing_agents(range(start, start + 5))
            writer.append(agents.assign(activation=agents.activation + offset))


def analyse_into(archive: Path, path: Path) -> None:
    ll.analyse(archive, path)


def lesion_into(archive: Path, path: Path) -> None:
    ll.lesion(archive, path, worlds=100)


def evolve_foragers(path: Path) -> None:
    sizes = {"population": 100, "champions": 6, "lesion_worlds": 20, "test_worlds": 200}
    ll.evolve("forager", path, generations=200, starts=2, **sizes)


def evolve_ecology(path: Path) -> None:
    ll.evolve("ecology", path, steps=500)


def jobs(folder: Path) -> dict[str, Job]:
    append_agents(folder / "agents.zarr")
    evolve_foragers(folder / "foragers.zarr")
    return {
        "append": append_agents,
        "analyse": partial(analyse_into, folder / "agents.zarr"),
        "lesion": partial(lesion_into, folder / "foragers.zarr"),
        "evolve forager": evolve_foragers,
        "evolve ecology": evolve_ecology,
    }


def contents(path: Path) -> dict[str, xr.Dataset]:
    location = Location.of(path)
    groups = Catalogue.read(location).groups
    return {name: StoredGroup(location, group).lazy().compute() for name, group in groups.items()}


def assert_plain_xarray_agrees(path: Path, stored: dict[str, xr.Dataset]) -> None:
    for group, dataset in stored.items():
        plain = xr.open_zarr(path, group=group or None, chunks=None)
        assert set(plain.variables) == set(dataset.variables)
        for name, variable in dataset.variables.items():
            assert variable.equals(plain.variables[name].astype(variable.dtype)), name


def _run_announced(job: Job, path: Path, started: Any) -> None:
    from lesionlab.archive.writing import writer

    writer.SECONDS_BETWEEN_COMMITS = 0  # So that a short job has many commits to interrupt.
    job(path.with_name("warm-up.zarr"))
    began = time.perf_counter()
    job(path.with_name("timing.zarr"))
    started.send(time.perf_counter() - began)
    job(path)


def kill_and_resume(job: Job, whole: dict[str, xr.Dataset], folder: Path, moment: float) -> str:
    """Kill the job at this fraction of its duration. Says what state the kill left."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    path = folder / "killed.zarr"
    process = context.Process(target=_run_announced, args=(job, path, sender))
    process.start()
    sender.close()
    time.sleep(moment * receiver.recv())
    process.kill()
    process.join()
    state = "nothing committed"
    if (path / "zarr.json").exists():
        state = Catalogue.read(Location.of(path)).attrs["state"]
        assert not (faults := ll.verify(path).faults), (state, faults)
        left = contents(path)
        assert_plain_xarray_agrees(path, left)
        for group, dataset in left.items():
            expected = whole[group].isel({dim: slice(n) for dim, n in dataset.sizes.items()})
            assert dataset.equals(expected[list(dataset.variables)]) or not dataset.variables
    if state != "finished":
        job(path)
    resumed = contents(path)
    assert all(resumed[group].equals(dataset) for group, dataset in whole.items())
    assert_plain_xarray_agrees(path, resumed)
    assert ll.verify(path)
    return state


def kill_many(job: Job, count: int, folder: Path) -> Counter[str]:
    job(folder / "whole.zarr")
    whole = contents(folder / "whole.zarr")
    states: Counter[str] = Counter()
    for moment in np.random.default_rng(0).uniform(0.05, 0.95, count):
        # Beside the whole store, since results name their archive by a relative path.
        states[kill_and_resume(job, whole, folder, moment)] += 1
        for name in ("killed.zarr", "warm-up.zarr", "timing.zarr"):
            shutil.rmtree(folder / name)
    shutil.rmtree(folder / "whole.zarr")
    return states


def _outgrow(path: Path) -> None:
    """Appends that cross blocks, bring a new label and a new variable, and widen two types."""
    tiles = {"time": 32, "neuron": 4}
    with ll.ArchiveWriter(path, mode="append", block_size=4, tiles=tiles) as writer:
        first, second = growing_agents([0, 1, 2]), growing_agents([3, 20])
        first["score"] = xr.DataArray(np.ones((3, 1), int), {"task": ["a"]}, ("agent", "task"))
        second["score"] = xr.DataArray([[0.5], [2]], {"task": ["b"]}, ("agent", "task"))
        second = second.assign(fitness=("agent", [1, 2])).assign_coords(birth=second.birth / 2)
        done = [0, 3, 5, 6].index(writer.sizes.get("agent", 0))
        for agents in [first, second, growing_agents([4])][done:]:
            writer.append(agents)


def stop_at_each_write(folder: Path, every: int = 1) -> int:
    """Let no write or delete land from the n-th on, as in a kill, and resume. Gives the count."""
    _outgrow(folder / "unstopped.zarr")
    whole = contents(folder / "unstopped.zarr")
    write, delete = Location.write, Location.delete
    for count in itertools.count():
        path, left = folder / f"stopped-{count}.zarr", itertools.count(count * every, -1)

        def stopping(action: Any, *arguments: Any, left: Any = left) -> None:
            if next(left) <= 0:
                raise StoreError("stopped")
            action(*arguments)

        def write_singly(place: Location, files: Any, stopping: Any = stopping, **_: Any) -> None:
            for key, content in files.items():
                stopping(write, place, {key: content})

        def delete_singly(place: Location, *keys: str, stopping: Any = stopping) -> None:
            for key in keys:
                stopping(delete, place, key)

        with (
            patch.object(Location, "write", write_singly),
            patch.object(Location, "delete", delete_singly),
            suppress(StoreError),
        ):
            _outgrow(path)
            return count
        if (path / ROOT_KEY).exists():
            assert not (faults := ll.verify(path).faults), faults
            assert_plain_xarray_agrees(path, contents(path))
        _outgrow(path)
        assert contents(path)[""].equals(whole[""]) and ll.verify(path)
        assert_plain_xarray_agrees(path, whole)
    raise AssertionError


def files_of(path: Path | str) -> dict[str, bytes]:
    location = Location.of(path)
    keys = Catalogue.read(location).file_keys()
    return {key: c for key, c in zip(keys, location.read_many(keys), strict=True) if c}


def damages(folder: Path | str) -> dict[str, list[tuple[str, bytes | None]]]:
    """Write ``damaged.zarr``, and list by kind the wrong contents that its files can be given."""
    rng = np.random.default_rng(1)
    earlier = []
    for count in range(5, 35, 5):
        append_agents(f"{folder}/damaged.zarr", count)
        earlier += files_of(f"{folder}/damaged.zarr").items()
    append_agents(f"{folder}/other.zarr", 30, offset=1)
    files = files_of(f"{folder}/damaged.zarr")
    root = Location.of(f"{folder}/damaged.zarr").read(ROOT_KEY) or b""

    def flipped(content: bytes) -> bytes:
        changed = bytearray(content)
        changed[rng.integers(len(changed))] ^= 1 << int(rng.integers(8))
        return bytes(changed)

    kinds: dict[str, list[tuple[str, Any]]] = {
        "flipped bits": [(k, flipped(c)) for k, c in [*files.items(), *[(ROOT_KEY, root)] * 20]],
        "deleted files": [(key, None) for key in files],
        "stale files": earlier,
        "swapped files": [
            (key, files[other])
            for key, other in itertools.permutations(files, 2)
            if key.partition("/")[0] == other.partition("/")[0]
        ],
        "files of another store": list(files_of(f"{folder}/other.zarr").items()),
    }
    return {
        kind: [(key, content) for key, content in wrong if content != files.get(key)]
        for kind, wrong in kinds.items()
    }


def damage_many(
    path: Path | str, wrong: list[tuple[str, bytes | None]], count: int
) -> Counter[str]:
    """Give one file at a time a wrong content, then read and verify.

    Reading needs neither an index that only counts up nor a chunk that is all padding.
    """
    location, truth = Location.of(path), ll.open_archive(path).compute()
    outcomes: Counter[str] = Counter()
    for index in np.random.default_rng(1).permutation(len(wrong))[:count]:
        key, content = wrong[index]
        original = location.read(key) or b""
        location.delete(key) if content is None else location.write({key: content})
        try:
            right = ll.open_archive(path).compute().identical(truth)
            outcome = "read rightly" if right else "SILENTLY WRONG"
        except StoreError as error:
            outcome = "refused"
            assert key in str(error) or key == ROOT_KEY, (key, error)
        outcomes[outcome] += 1
        if key != ROOT_KEY:
            named = [fault.split()[0] for fault in ll.verify(path).faults]
            was_padding = content is None and outcome == "read rightly" and not named
            assert named == [key] or was_padding, (key, named)
        location.write({key: original})
    return outcomes


def report_damage(folder: Path | str, count: int) -> None:
    for kind, wrong in damages(folder).items():
        outcomes = damage_many(f"{folder}/damaged.zarr", wrong, count)
        print(f"{outcomes.total()} {kind}: {dict(outcomes)} (target: none silently wrong)")
        assert not outcomes["SILENTLY WRONG"]


def main() -> None:
    warnings.simplefilter("error")
    parts = sys.argv[1:] or ["kills", "damage", "s3"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for title, job in jobs(folder).items() if "kills" in parts else ():
            states = kill_many(job, 20 if title == "append" else 5, folder)
            print(f"kills of {title}: all opened and resumed rightly; left as {dict(states)}")
        if "kills" in parts:
            print(f"stops before each of {stop_at_each_write(folder)} writes: all resumed rightly")
        if "damage" in parts:
            report_damage(folder, 100)
    if "s3" in parts:
        with object_store() as server:
            print(f"On {server}:")
            report_damage(f"s3://{BUCKET}", 5)
            print(f"stalled writers: none changed the next writer's store; {dict(stall_many(1))}")
            count = 0
            while stall_a_delete(f"s3://{BUCKET}/deleted-{count}.zarr", count):
                count += 1
            print(f"{count} stalled deletes: none removed what was written again")


if __name__ == "__main__":
    main()
