"""Which of an archive's agents a job works on."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.archive.format.stored import StoredGroup
from lesionlab.core.aliases import Indices
from lesionlab.core.errors import InputError, check_choice

Agents = Sequence[Any] | xr.Dataset | xr.DataArray | Callable[[xr.Dataset], Any]


def positions_of(archive: StoredGroup, agents: Agents | None, run: str = "") -> Indices:
    """The rows of these agents in the order of the archive, or of all."""
    if agents is None:
        return np.arange(archive.layout.sizes["agent"])
    chosen = agents(archive.lazy()) if callable(agents) else agents
    if isinstance(chosen, xr.Dataset | xr.DataArray) and "agent" in chosen.coords:
        if "run" in chosen.dims:
            check_choice("The run of the selected agents", run, chosen["run"].values.tolist())
            chosen = chosen.sel(run=run)
        if "present" in chosen.coords:
            chosen = chosen.isel(agent=chosen["present"].values)
        chosen = chosen["agent"]
    ids = np.ravel(list(chosen) if isinstance(chosen, set | frozenset) else chosen)
    if not len(ids):
        raise InputError("agents is empty, so there is nothing to do.")
    return np.unique(archive.positions_of(ids))
