"""CPU time of fresh processes. A first call is timed with an empty compilation cache, and then in a
second process, which must find everything compiled."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from scripts.benchmarks.timing import Figure, duration

_BRAIN = "ll.recording(np.random.default_rng(0).random((200, 9)), dims=('time', 'neuron'))"
_MASKS = "(m := np.random.default_rng(0).integers(0, 2, (99, 5)))"
_SMALL_FORAGERS = "generations=2, population=20, starts=1, champions=1, lesion_worlds=2"
FIRST_CALLS = {
    "transfer_entropy": f"ll.transfer_entropy({_BRAIN})",
    "topology, with null graphs": f"ll.topology({_BRAIN}, density=0.3, nulls=2)",
    "fca, with pairs": f"ll.fca(ll.lesion_table({_MASKS}, m.sum(1) ** 2), order=2)",
    "evolve forager": f"ll.evolve('forager', 'f.zarr', overwrite=True, {_SMALL_FORAGERS})",
    "evolve ecology": "ll.evolve('ecology', 'e.zarr', overwrite=True, steps=30, record_every=90)",
    "lesion, in the arena": "ll.lesion('e.zarr', 'l.zarr', overwrite=True, sample=1, worlds=1)",
    "analyse, with lesions": "ll.analyse('e.zarr', 'r.zarr', lesions='l.zarr', overwrite=True)",
}
_TIMED = """
import numpy as np, lesionlab as ll
from numba.core import event
with event.install_timer("numba:compile", print):
    {call}
"""


def python(code: str, folder: str) -> tuple[float, str]:
    """The CPU seconds and the output of a new interpreter."""
    settings = {"NUMBA_CACHE_DIR": str(Path(folder, "cache")), "OPENBLAS_NUM_THREADS": "1"}
    before = os.times()
    output = subprocess.check_output(
        [sys.executable, "-c", code], cwd=folder, env=os.environ | settings, text=True
    )
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4]), output


def run(quick: bool) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:

        def least(code: str) -> float:
            return min(python(code, folder)[0] for _ in range(1 if quick else 5))

        ours, theirs = least("import xarray, lesionlab"), least("import xarray")
        yield Figure(
            "`import xarray, lesionlab`",
            duration(ours),
            f"xarray alone: {duration(theirs)}",
            f"{ours - theirs:+.2f} s",
            "at most +0.2 s",
        )
        seconds = least("from lesionlab.cli import main; main(['--help'])")
        yield Figure("`lesionlab --help`", duration(seconds), "", "", "at once")
        for work, call in list(FIRST_CALLS.items())[: 0 if quick else None]:
            shutil.rmtree(Path(folder, "cache"), ignore_errors=True)
            cold, _ = python(_TIMED.format(call=call), folder)
            warm, compiled_again = python(_TIMED.format(call=call), folder)
            again = "COMPILES AGAIN" if compiled_again else "nothing compiles again"
            yield Figure(
                f"First call of {work}",
                duration(cold),
                f"the next process: {duration(warm)}",
                f"{cold - warm:.1f} s compiling; {again}",
                "under 10 s",
            )
