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
import psutil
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


def all_cpu_seconds(work: Callable[[], object], *, warm_up: bool = False) -> float:
    """The mean CPU time of a call, in this process and its children.

    The first call counts only if it takes seconds. Quick calls are repeated, because children's
    times come in hundredths of a second.
    """

    def total() -> float:
        me = psutil.Process()
        children = sum(sum(child.cpu_times()[:2]) for child in me.children(recursive=True))
        return time.process_time() + children + sum(me.cpu_times()[2:4])

    def mean(repeats: int) -> float:
        before = total()
        for _ in range(repeats):
            work()
        return (total() - before) / repeats

    first = mean(1)
    return first if first > 2 and not warm_up else mean(max(1, round(0.25 / first)))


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
