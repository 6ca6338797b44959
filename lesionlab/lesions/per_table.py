"""Map an analysis over the lesion tables of agents and tasks."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.inputs import require
from lesionlab.lesions.identifiability import check_identifiable
from lesionlab.lesions.observations import Cleaner
from lesionlab.mapping import Lock, map_agents

OPTIONAL = ("repeat_performance", "covariate_value")
_SMALL_TABLE = 30_000  # Cells. Up to here, a fit is mostly Python.


def count_elements(table: xr.Dataset) -> int:
    return require(table, "intact", "performance")[0].sizes["element"]


def table_inputs(table: xr.Dataset) -> dict[str, tuple[xr.DataArray, tuple[str, ...]]]:
    """A table's variables as inputs of `map_agents`, under the names that a `Cleaner` takes."""
    intact, performance = require(table, "intact", "performance")
    inputs = {
        "intact": (intact, ("configuration", "element")),
        "performance": (performance, ("configuration",)),
    }
    if "repeat_performance" in table:
        (repeats,) = require(table, "repeat_performance")
        if stray := set(repeats.dims) - {*performance.dims, "repeat"}:
            raise InputError(
                f"repeat_performance has the dimension {stray.pop()!r}, which performance lacks. "
                "Change both alike, or drop repeat_performance."
            )
        # The paper's recipe and learning curves give results along a `repeat` of their own.
        inputs["repeats"] = repeats.rename(repeat="_repeat"), ("configuration", "_repeat")
    if "covariate_value" in table:
        inputs["covariates"] = require(table, "covariate_value")[0], ("configuration", "covariate")
    return inputs


def lock_of(table: xr.Dataset) -> Lock:
    cells = table.sizes["configuration"] * table.sizes["element"]
    return "held" if cells <= _SMALL_TABLE else "shared"


def map_samples(
    analysis: Callable[..., Mapping[str, Any]],
    table: xr.Dataset,
    outputs: Mapping[str, Sequence[str]],
    *,
    coords: Mapping[str, Any] | None = None,
    seed: int,
    check: bool = True,
) -> xr.Dataset:
    """Call ``analysis(sample, seed)`` for each agent and task; ``check`` refuses hopeless ones.

    An analysis that returns a ``status`` has only a part of its answer. A batch keeps that part,
    and a lone table is refused.
    """
    inputs = table_inputs(table)
    is_alone = all(array.ndim == len(dims) for array, dims in inputs.values())
    kernel = partial(_analyse, analysis, Cleaner(table["element"].values), check, is_alone)
    return map_agents(kernel, inputs, outputs, coords=coords, seed=seed, lock=lock_of(table))


def held_out_errors(fit: Mapping[Any, Any]) -> str:
    return (
        f"The held out error is {fit['cv_nmse']:.3g} of the variance, against "
        f"{fit['baseline_nmse']:.3g} from the size of the lesion alone."
    )


def _analyse(
    analysis: Callable[..., Mapping[str, Any]],
    clean: Cleaner,
    check: bool,
    is_alone: bool,
    *,
    seed: int,
    **table: NDArray[Any],
) -> Mapping[str, Any]:
    sample = clean(**table)
    if check:
        check_identifiable(sample)
    values = analysis(sample, seed)
    if is_alone and "status" in values:
        errors = f" {held_out_errors(values)}" if "cv_nmse" in values else ""
        raise UndefinedError(values["status"] + errors)
    return values
