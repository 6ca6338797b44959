"""Writing, reading and exporting archives of 1, 128 and 1,280 brains, each of 20 to 40 neurons and
100 to 200 steps. The peers do the same to the largest, with the same chunks. They check no data
model, commit nothing atomically, and record no provenance. Exports are of the wiring."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import xarray as xr

import lesionlab as ll
from scripts.benchmarks import inputs
from scripts.benchmarks.timing import Figure, cpu_seconds, duration

Job = Callable[[xr.Dataset, Path, Path], object]  # Takes agents, their archive, and a new path.

_BLOCK = 64


def blocks(agents: xr.Dataset) -> Iterator[xr.Dataset]:
    for start in range(0, agents.sizes["agent"], _BLOCK):
        yield agents.isel(agent=slice(start, start + _BLOCK))


def append(agents: xr.Dataset, _: Path, out: Path) -> None:
    with ll.ArchiveWriter(out) as writer:
        for block in blocks(agents):
            writer.append(block)


def append_with_xarray(agents: xr.Dataset, _: Path, out: Path) -> None:
    for block in blocks(agents):
        block.chunk().to_zarr(out, append_dim="agent" if out.exists() else None, consolidated=False)


def export(format: str, _: xr.Dataset, archive: Path, out: Path) -> None:
    ll.export(archive, out, format=format, only=["wiring"])  # type: ignore[arg-type]


def export_with_xarray(format: str, _: xr.Dataset, archive: Path, out: Path) -> None:
    wiring = xr.open_zarr(archive)[["wiring"]].drop_encoding()
    if format == "netcdf":
        wiring.to_netcdf(out, engine="h5netcdf", encoding={"wiring": {"zlib": 1, "complevel": 1}})
    else:
        getattr(wiring.to_dataframe().dropna(), f"to_{format}")(out)


def read_files(_: xr.Dataset, archive: Path, __: Path) -> int:
    return sum(len(path.read_bytes()) for path in archive.rglob("*") if path.is_file())


JOBS: dict[str, tuple[Job, str, Job | None]] = {
    "`ArchiveWriter`, 64 agents an append": (append, "xarray's `to_zarr`", append_with_xarray),
    "`open_archive`, and load it": (
        lambda _, archive, __: ll.open_archive(archive).load(),
        "xarray's `open_zarr`",
        lambda _, archive, __: xr.open_zarr(archive).load(),
    ),
    "`verify`": (lambda _, archive, __: ll.verify(archive), "reading the files", read_files),
    "`repair` of a whole store, which verifies it": (
        lambda _, archive, __: ll.repair(archive),
        "",
        None,
    ),
    **{
        f"`export` to {format}": (
            partial(export, format),
            peer,
            partial(export_with_xarray, format),
        )
        for format, peer in {"csv": "pandas", "parquet": "pandas", "netcdf": "xarray"}.items()
    },
    "`export` to graphml": (partial(export, "graphml"), "", None),
}


def run(quick: bool) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        paths = (Path(folder, str(number)) for number in itertools.count())
        cases = []
        for count in (1,) if quick else (1, 128, 1280):
            cases.append((inputs.synthetic_agents((40, 200), range(count)), next(paths)))
            append(cases[-1][0], Path(), cases[-1][1])

        def seconds(job: Job, case: tuple[xr.Dataset, Path]) -> float:
            return cpu_seconds(lambda: job(*case, next(paths)), repeats=1 if quick else 3)

        for work, (job, peer, peer_job) in JOBS.items():
            ours = [seconds(job, case) for case in cases]
            theirs = seconds(peer_job, cases[-1]) if peer_job else 0
            against = (f"{peer}: {duration(theirs)}", f"{theirs / ours[-1]:.1f}x")
            yield Figure(work, ", ".join(map(duration, ours)), *(against if theirs else ("", "")))
