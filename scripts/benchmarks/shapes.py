"""CPU time for one agent of an odd shape, in memory. The ordinary brain has 40 neurons and 500
steps, and each other shape changes one thing about it. The ordinary lesion table has all 256 rows
of 8 elements, and the large one has 5,000 random rows of 500 elements."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import xarray as xr

import lesionlab as ll
from scripts.benchmarks import inputs
from scripts.benchmarks.timing import Figure, cpu_seconds, duration
from scripts.benchmarks.workloads import WORKLOADS


def fits(elements: int, ids: range) -> xr.Dataset:
    return ll.fca(inputs.two_tasks(elements, ids), **inputs.THREE_PAIRS)


SHAPES = {
    "brains": {
        "ordinary": partial(inputs.even_brains, 40, 500),
        "2 neurons": partial(inputs.even_brains, 2, 500),
        "1,000 neurons": partial(inputs.even_brains, 1000, 500),
        "100,000 steps": partial(inputs.even_brains, 40, 100_000),
    },
    "tables": {
        "ordinary": partial(inputs.lesion_tables, 8),
        "2 elements": partial(inputs.lesion_tables, 2),
        "500 elements": partial(inputs.lesion_tables, 500),
    },
    "fits": {"ordinary": partial(fits, 8), "500 elements": partial(fits, 500)},
}
OPTIONS = {"16 levels": {"bins": 16}, "history 4": {"history": 4}}


def timed(call: Callable[[], Any]) -> str:
    try:
        start, result = time.process_time(), call()
    except ll.InputError:
        return "refused"
    first = time.process_time() - start
    arrays = result.values() if isinstance(result, xr.Dataset) else [result]
    if not any(array.count() for array in arrays if array.name not in ("status", "n_samples")):
        return "undefined"
    return duration(first if first > 10 else cpu_seconds(call, repeats=1 if first > 0.5 else 5))


def run(quick: bool) -> Iterator[Figure]:
    for kind, makers in list(SHAPES.items())[: 1 if quick else None]:
        shapes = {shape: make(range(1)) for shape, make in makers.items()}
        for name, work in list(WORKLOADS.items())[: 1 if quick else None]:
            if work.takes != kind:
                continue
            times = {shape: timed(partial(work.call, data)) for shape, data in shapes.items()}
            for shape, options in OPTIONS.items() if kind == "brains" else ():
                with suppress(TypeError):  # The function has no such option.
                    times[shape] = timed(partial(work.call, shapes["ordinary"], **options))
            ordinary = times.pop("ordinary")
            odd = "; ".join(f"{shape}: {spent}" for shape, spent in times.items())
            yield Figure(f"`{name}`", f"ordinary: {ordinary}", "", odd)
