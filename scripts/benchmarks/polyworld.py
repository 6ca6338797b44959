"""Import of real Polyworld output, against the time to gunzip the files that the import reads.

The sample is every 150th agent of a 30,000-step run, with that run's whole logs. The larger input
repeats its files under new ids. Both sides run warm on one core, and the import includes parsing,
padding, compression, checksums and writing.
"""

import gzip
import itertools
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import lesionlab as ll
from scripts.benchmarks.timing import Figure, cpu_seconds, duration, external_data

_READ = ("function/*", "anatomy/*", "synapses/*_birth*")
_ID_STEP = 100_000


def run(quick: bool) -> Iterator[Figure]:
    external = external_data()
    if external is None:
        return
    sample = external / "polyworld" / ("stock_runs/lockstep" if quick else "every_150th")
    with tempfile.TemporaryDirectory() as folder:
        yield _against_gunzip(sample, Path(folder) / "sample-archives")
        if not quick:
            larger = _repeated(sample, Path(folder) / "larger", times=10)
            yield _against_gunzip(larger, Path(folder) / "larger-archives")


def _files(run_dir: Path) -> list[Path]:
    return [path for pattern in _READ for path in (run_dir / "brain").glob(pattern)]


def _repeated(run_dir: Path, copy: Path, times: int) -> Path:
    shutil.copytree(run_dir, copy, ignore=shutil.ignore_patterns("brain"))
    copy.chmod(0o755)
    for path in _files(run_dir):
        text, agent = gzip.decompress(path.read_bytes()), re.findall(r"\d+", path.name)[0]
        folder = copy / path.parent.relative_to(run_dir)
        folder.mkdir(parents=True, exist_ok=True)
        for turn in range(times):
            new = str(int(agent) + turn * _ID_STEP)
            renamed = text.replace(f" {agent} ".encode(), f" {new} ".encode(), 1)
            (folder / path.name.replace(agent, new)).write_bytes(gzip.compress(renamed, 6))
    return copy


def _against_gunzip(run_dir: Path, out: Path) -> Figure:
    files = _files(run_dir)
    floor = cpu_seconds(lambda: sum(len(gzip.decompress(path.read_bytes())) for path in files))
    paths = (out / f"{number}.zarr" for number in itertools.count())
    ours = cpu_seconds(lambda: ll.import_polyworld(run_dir, next(paths)), repeats=2)
    return Figure(
        f"Import of {ll.open_archive(out / '0.zarr').sizes['agent']:,} Polyworld agents",
        duration(ours),
        f"gunzip alone: {duration(floor)}",
        f"{ours / floor:.1f}x its time",
        "at most 5x",
    )
