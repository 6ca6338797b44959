"""Seeded agents and files to store."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import xarray as xr

from lesionlab.inputs.recording import recording


def growing_agents(ids: Iterable[int]) -> xr.Dataset:
    """Agents whose values follow from their ids. Later ones live longer and have more neurons.

    Parameters
    ----------
    ids
        Each agent's id, which is also its birth and its seed.

    Returns
    -------
    A recording of random ``activation`` and ``wiring``.

    Examples
    --------
    >>> growing_agents([0, 8]).activation.shape
    (2, 28, 4)
    """
    ids = list(ids)
    rngs = [np.random.default_rng(agent) for agent in ids]
    sizes = [(20 + agent, 3 + agent // 8) for agent in ids]
    return recording(
        [rng.random(size, np.float32) for rng, size in zip(rngs, sizes, strict=True)],
        dims=("time", "neuron"),
        wiring=[rng.random((n, n)) < 0.3 for rng, (_, n) in zip(rngs, sizes, strict=True)],
        agents=ids,
        birth=ids,
    )


def write_polyworld_run(folder: Path) -> Path:
    """Write two made-up lives in Polyworld's text formats.

    Parameters
    ----------
    folder
        Where to write the run.

    Returns
    -------
    The folder, for `import_polyworld`.
    """
    for name in ("function", "anatomy"):
        (folder / "brain" / name).mkdir(parents=True)
    (folder / "endStep.txt").write_text("50\n")
    for agent in (1, 2):
        rng = np.random.default_rng(agent)
        rows = "".join(f"{i} {v:.3f}\n" for row in rng.random((40, 12)) for i, v in enumerate(row))
        (folder / f"brain/function/brainFunction_{agent}.txt").write_text(
            f"version 1\nbrainFunction {agent} 12 5 7 9 {agent} 2-2 3-3 4-4\n{rows}"
            f"end fitness = {agent / 2}\n"
        )
        cells = np.zeros((13, 13))
        cells[5:12, :5] = rng.uniform(-1, 1, (7, 5)) * (rng.random((7, 5)) < 0.5)
        (folder / f"brain/anatomy/brainAnatomy_{agent}_birth.txt").write_text(
            f"brain {agent} fitness=0 numneurons+1=13 maxWeight=8 maxBias=8 redinput=2-2 "
            "greeninput=3-3 blueinput=4-4\n"
            + "".join("".join(f"{cell:+.4f} " for cell in row) + ";\n" for row in cells)
        )
    return folder
