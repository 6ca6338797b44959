"""Kill writers, flip bits and delete chunks, and count the reads that are silently wrong.

Run with ``python -m scripts.checks.storage``. The tests run a few of each.
"""

import multiprocessing
import shutil
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.archive.format.catalogue import Catalogue
from lesionlab.archive.format.location import Location
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.core.errors import StoreError

Job = Callable[[Path], object]


def agents(ids: range) -> xr.Dataset:
    """Later agents are larger, so that the padded dimensions keep growing."""
    rngs = [np.random.default_rng(agent) for agent in ids]
    sizes = [(20 + agent, 3 + agent // 8) for agent in ids]
    return ll.recording(
        [rng.random(size, np.float32) for rng, size in zip(rngs, sizes, strict=True)],
        dims=("time", "neuron"),
        wiring=[rng.random((n, n)) < 0.3 for rng, (_, n) in zip(rngs, sizes, strict=True)],
        agents=list(ids),
        birth=list(ids),
    )


def append_agents(path: Path) -> None:
    tiles = {"time": 32, "neuron": 4}
    with ll.ArchiveWriter(path, mode="append", block_size=8, tiles=tiles) as writer:
        for start in range(writer.sizes.get("agent", 0), 60, 5):
            writer.append(agents(range(start, start + 5)))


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
        assert not ll.verify(path).faults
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


def damage_many(path: Path, count: int, *, delete: bool) -> Counter[str]:
    """Delete a chunk, or flip one bit of a chunk or of the catalogue, then read and verify.

    Reading needs no index that only counts up, so damage there is read rightly.
    """
    rng = np.random.default_rng(1)
    truth = ll.open_archive(path).compute()
    targets = sorted(path.glob("*/c.*"))
    targets += [] if delete else [path / "zarr.json"] * (len(targets) // 4)
    outcomes: Counter[str] = Counter()
    for index in rng.integers(len(targets), size=count):
        target = targets[index]
        key = target.relative_to(path).as_posix()
        original = target.read_bytes()
        changed = bytearray(original)
        changed[rng.integers(len(changed))] ^= 1 << int(rng.integers(8))
        target.unlink() if delete else target.write_bytes(changed)
        try:
            right = ll.open_archive(path).compute().identical(truth)
            outcomes["read rightly" if right else "SILENTLY WRONG"] += 1
        except StoreError as error:
            outcomes["refused"] += 1
            assert key in str(error) or key == "zarr.json"
        if key != "zarr.json":
            assert [fault.split()[0] for fault in ll.verify(path).faults] == [key]
        target.write_bytes(original)
    return outcomes


def main() -> None:
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for title, job in jobs(folder).items():
            states = kill_many(job, 60 if title == "append" else 10, folder)
            print(f"kills of {title}: all opened and resumed rightly; left as {dict(states)}")
        for title, delete in {"flipped bits": False, "deleted chunks": True}.items():
            outcomes = damage_many(folder / "agents.zarr", 100, delete=delete)
            print(f"100 {title}: {dict(outcomes)} (target: none silently wrong)")


if __name__ == "__main__":
    main()
