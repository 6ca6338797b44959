"""Synthetic inputs of any size. Each maker takes the ids of its agents last."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import lesionlab as ll

THREE_PAIRS: dict[str, Any] = {"order": 2, "compounds": 3}


def synthetic_agents(largest: tuple[int, int], ids: range) -> xr.Dataset:
    """Brains of between half and all of ``largest`` neurons and steps."""
    rng = np.random.default_rng(ids.start)
    neurons, steps = (rng.integers(most // 2, most + 1, len(ids)) for most in largest)
    return ll.recording(
        [rng.random(shape, np.float32) for shape in zip(steps, neurons, strict=True)],
        dims=("time", "neuron"),
        wiring=[rng.random((n, n)) < 0.2 for n in neurons],
        agents=list(ids),
        birth=list(ids),
    )


def even_brains(neurons: int, steps: int, ids: range) -> xr.Dataset:
    """Brains of one size, with about eight weighted synapses a neuron."""
    rng = np.random.default_rng(ids.start)
    square = (len(ids), neurons, neurons)
    return ll.recording(
        rng.random((len(ids), steps, neurons), np.float32),
        dims=("agent", "time", "neuron"),
        weight=rng.normal(size=square) * (rng.random(square) < 8 / neurons),
        agents=list(ids),
        birth=list(ids),
    )


def lesion_tables(elements: int, ids: range) -> xr.Dataset:
    """Every configuration of up to 10 elements, or else ten random ones for each element."""
    if elements <= 10:
        intact = (np.arange(2**elements)[:, None] >> np.arange(elements) & 1).astype(float)
    else:
        shared = np.random.default_rng(0)
        rates = np.r_[0, 1, shared.random(10 * elements - 2)]
        intact = (shared.random((len(rates), elements)) < rates[:, None]).astype(float)
    rng = np.random.default_rng(ids.start)
    drive = rng.random((len(ids), elements)) @ intact.T * 8 / elements + intact[:, 0] * intact[:, 1]
    variables = {
        "intact": (("configuration", "element"), intact),
        "performance": (("agent", "configuration"), rng.normal(np.tanh(drive - 2), 0.05)),
    }
    return xr.Dataset(variables, {"agent": list(ids)})


def write_table(elements: int, path: Path) -> None:
    table = lesion_tables(elements, range(1)).isel(agent=0)
    rows = table.intact.astype(int).to_pandas().add_prefix("n")
    rows.assign(performance=table.performance).to_csv(path, index=False)


def two_tasks(elements: int, ids: range) -> xr.Dataset:
    tables = lesion_tables(elements, ids)
    return tables.assign(performance=xr.concat([tables.performance, tables.performance**3], "task"))


def lesioned_brains(ids: range) -> xr.Dataset:
    """Brains of eight neurons, with the contribution of each."""
    members = xr.DataArray(np.eye(8), dims=("element", "neuron"))
    contributions = ll.fca(lesion_tables(8, ids))
    return even_brains(8, 200, ids).merge(contributions).assign(element_member=members)
