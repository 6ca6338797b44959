"""Which neurons each lesioned element stands for."""

import numpy as np
import xarray as xr

from lesionlab.core.errors import InputError
from lesionlab.information.series.inputs import Inputs
from lesionlab.inputs import Data, require

ENDS = ("element_source", "element_target")
_DIMS = ["element", "neuron"]


def element_inputs(
    elements: xr.Dataset | None, fits: Data, brains: xr.Dataset, contribution: xr.DataArray
) -> Inputs:
    """From the first table that describes the elements, or else from their names."""
    tables = [fits, brains] if elements is None else [elements]
    table = next((one for one in tables if "element_member" in getattr(one, "data_vars", ())), None)
    labels = contribution["element"].values
    if table is not None and set(labels).issubset(table["element"].values):
        arrays = require(table, "element_member", *(name for name in ENDS if name in table))
        chosen = {} if np.array_equal(table["element"], labels) else {"element": labels}
        return {str(array.name): (array.sel(chosen), _DIMS) for array in arrays}
    if table is None and elements is None:
        member = _by_name(brains, contribution)
        if member is not None:
            return {"element_member": (member, _DIMS)}
    raise InputError(
        "Nothing says which neurons these elements are. Pass elements=, the whole lesion table "
        "that was fitted, with its 'element_member'."
    )


def _by_name(brains: xr.Dataset, contribution: xr.DataArray) -> xr.DataArray | None:
    """Elements that are named after neurons, by their labels or by each agent's own ids."""
    names = contribution.coords.get("element_id", contribution["element"]).reset_coords(drop=True)
    if "neuron_id" in brains.variables:
        neurons = brains["neuron_id"].reset_coords(drop=True)
    else:
        labels = brains["neuron" if "neuron" in brains.dims else "source"].values
        neurons = xr.DataArray(labels, {"neuron": labels})
    # Where synapses are numbered too, a number alone could mean either.
    if names.dtype.kind in "iuf" and "synapse" in brains.dims:
        return None
    names, neurons = (_as_text(each.compute()) for each in (names, neurons))
    if not np.isin(names, [*np.unique(neurons), ""]).all():
        return None
    return (names == neurons) & (names != "")


def _as_text(labels: xr.DataArray) -> xr.DataArray:
    """The id 7 is 7.0 in an array that is padded with NaN, and "7" among other text."""
    if labels.dtype.kind != "f":
        return labels.astype(str)
    return labels.copy(data=np.where(labels.isnull(), "", np.char.mod("%.17g", labels.values)))
