"""Map an analysis over the lesion tables of agents and tasks."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import xarray as xr
from numpy.typing import NDArray

from lesionlab.inputs import require
from lesionlab.lesions.observations import Cleaner, check_identifiable
from lesionlab.mapping import map_agents

_SMALL_TABLE = 30_000  # Cells. Up to here, a fit is mostly Python.


def count_elements(table: xr.Dataset) -> int:
    return require(table, "intact", "performance")[0].sizes["element"]


def map_samples(
    analysis: Callable[..., Mapping[str, Any]],
    table: xr.Dataset,
    outputs: Mapping[str, Sequence[str]],
    *,
    coords: Mapping[str, Any] | None = None,
    seed: int,
    check: bool = True,
) -> xr.Dataset:
    """Call ``analysis(sample, seed)`` for each agent and task; ``check`` refuses hopeless ones."""
    intact, performance = require(table, "intact", "performance")
    kernel = partial(_analyse, analysis, Cleaner(intact["element"].values), check)
    inputs = {
        "intact": (intact, ("configuration", "element")),
        "performance": (performance, ("configuration",)),
    }
    is_small = intact.sizes["configuration"] * intact.sizes["element"] <= _SMALL_TABLE
    return map_agents(kernel, inputs, outputs, coords=coords, seed=seed, in_turn=is_small)


def _analyse(
    analysis: Callable[..., Mapping[str, Any]],
    clean: Cleaner,
    check: bool,
    *,
    intact: NDArray[Any],
    performance: NDArray[Any],
    seed: int,
) -> Mapping[str, Any]:
    sample = clean(intact, performance)
    if check:
        check_identifiable(sample)
    return analysis(sample, seed)
