"""What every benchmark shares.

A benchmark module has ``run(quick: bool) -> Iterator[Figure]``. With ``quick`` it uses tiny inputs,
so that the tests can check that it still works.
"""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import dask
from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Figure:
    """One row of the benchmark table."""

    work: str
    ours: str
    peer: str
    result: str
    target: str = ""


def cpu_seconds(work: Callable[[], object], *, repeats: int = 3) -> float:
    """The least CPU time of warm calls, on one core."""
    times = []
    with threadpool_limits(1), dask.config.set(scheduler="synchronous"):
        for _ in range(1 + repeats):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
    return min(times[1:])


def peak_bytes() -> int:
    """This process's largest resident size, on Linux. ``getrusage`` would count its parent's."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def speedup(work: str, ours: float, peer: str, theirs: float, target: str = "") -> Figure:
    """The row for two times, in seconds, of the same work."""
    ratio = f"{theirs / ours:,.1f}x"
    return Figure(work, duration(ours), f"{peer}: {duration(theirs)}", ratio, target)


def external_data() -> Path | None:
    folder = os.environ.get("LESIONLAB_EXTERNAL_DATA")
    return Path(folder) if folder else None
