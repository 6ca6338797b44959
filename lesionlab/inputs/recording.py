"""Label a user's own arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from lesionlab.core.errors import InputError
from lesionlab.core.padding import stack_padded
from lesionlab.schema import described
from lesionlab.schema.recordings import ROLES

_DIMS = ("agent", "trial", "time", "neuron")


def recording(
    activation: ArrayLike | Sequence[ArrayLike],
    *,
    dims: Sequence[str],
    wiring: ArrayLike | Sequence[ArrayLike] | None = None,
    weight: ArrayLike | Sequence[ArrayLike] | None = None,
    role: Sequence[Any] | None = None,
    neurons: Sequence[Any] | None = None,
    agents: Any = None,
    birth: ArrayLike | None = None,
    fitness: ArrayLike | None = None,
    units: str = "generation",
) -> xr.Dataset:
    """Make a dataset from recorded activity.

    Parameters
    ----------
    activation
        An array, or a list of arrays that may differ in size and are padded with NaN.
    dims
        The names of the axes, in order: ``time`` and ``neuron``, and perhaps ``agent`` and
        ``trial``. A list runs along the first name, or along ``agent`` if ``dims`` names only the
        axes of its items.
    wiring, weight
        ``[source, target]`` matrices: one for all agents, or one each. Without ``wiring``, the
        weights that are not zero give it.
    role
        ``"input"``, ``"output"`` or ``"internal"`` for each neuron: one list, or one each.
    neurons, agents
        Labels. By default they count from 0.
    birth, units
        Each agent's evolutionary time, and what it counts.
    fitness
        Each agent's fitness.

    Examples
    --------
    >>> import lesionlab as ll, numpy as np
    >>> lives = [np.zeros((100, 5)), np.zeros((60, 8))]
    >>> dict(ll.recording(lives, dims=("time", "neuron")).sizes)
    {'agent': 2, 'time': 100, 'neuron': 8}
    """
    variable = _activation(activation, [dims] if isinstance(dims, str) else list(dims))
    count = variable.sizes.get("agent")
    per_agent = ["agent"] if count is not None else []
    if wiring is None and weight is not None:
        wiring = _numbers("weight", weight)
    variables = {"activation": variable}
    for name, matrix in {"wiring": wiring, "weight": weight}.items():
        if matrix is not None:
            values = _numbers(name, matrix)
            values = np.abs(np.sign(values)) if name == "wiring" else values
            variables[name] = _of_neurons(name, values, ["source", "target"], variable)
    if role is not None:
        variables["role"] = _of_neurons("role", _roles(role), ["neuron"], variable)
    coords: dict[str, Any] = {}
    if neurons is not None:
        labels = _labels("neurons", neurons, variable.sizes["neuron"])
        coords = dict.fromkeys(
            ["neuron", *(["source", "target"] * ("wiring" in variables))], labels
        )
    if agents is not None:
        coords["agent"] = agents if count is None else _labels("agents", agents, count)
    if birth is not None:
        coords["birth"] = xr.Variable(per_agent, _each("birth", birth, count), {"units": units})
    if fitness is not None:
        variables["fitness"] = xr.Variable(per_agent, _each("fitness", fitness, count) * 1.0)
    dataset = described(xr.Dataset(variables, coords))
    # Left without ids, the agents of successive appends are numbered on.
    return dataset.drop_vars(per_agent) if agents is None else dataset


def _activation(activation: Any, dims: list[str]) -> xr.Variable:
    if not {"time", "neuron"} <= set(dims) <= set(_DIMS) or len(set(dims)) < len(dims):
        raise InputError(
            f"dims must name 'time' and 'neuron', and perhaps 'agent' and 'trial', not {dims}."
        )
    values = _numbers("activation", activation)
    if isinstance(activation, list | tuple) and values.ndim == len(dims) + 1:
        dims = dims if "agent" in dims else ["agent", *dims]
    if values.ndim != len(dims):
        raise InputError(f"activation has {values.ndim} axes, but dims names {len(dims)}: {dims}.")
    return xr.Variable(dims, values).transpose(*_DIMS, missing_dims="ignore")


def _numbers(name: str, given: Any) -> NDArray[Any]:
    """Floats, with ragged lists padded. Lazy arrays stay lazy."""
    if isinstance(given, list | tuple) and given and not np.isscalar(given[0]):
        parts = [_numbers(name, part) for part in given]
        if len({part.ndim for part in parts}) > 1:
            raise InputError(f"The arrays in {name} differ in their number of axes.")
        return stack_padded(parts, dtype=np.result_type(*{part.dtype for part in parts}))
    values = given.data if isinstance(given, xr.DataArray) else given
    values = values if hasattr(values, "dask") else np.asanyarray(values)
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers, not {values.dtype}.")
    values = values.astype(np.promote_types(values.dtype, np.float32), copy=False)
    return values.filled(np.nan) if np.ma.isMaskedArray(values) else values


def _roles(role: Sequence[Any]) -> NDArray[Any]:
    if len(role) and not isinstance(role[0], str):
        return stack_padded([_roles(one) for one in role], fill="", dtype=object)
    roles = [str(name).strip().lower() for name in role]
    if unknown := sorted(set(roles) - {*ROLES, ""}):
        raise InputError(f"A role is {', '.join(map(repr, ROLES))}, not {unknown[0]!r}.")
    return np.array(roles, object)


def _of_neurons(name: str, values: Any, dims: list[str], activation: xr.Variable) -> xr.Variable:
    sizes = dict.fromkeys(dims, activation.sizes["neuron"])
    whole = ({"agent": activation.sizes["agent"]} if "agent" in activation.dims else {}) | sizes
    if values.shape not in (tuple(sizes.values()), tuple(whole.values())):
        raise InputError(
            f"{name} has the shape {values.shape}, but the activation calls for {whole}. "
            "Check the order of dims."
        )
    return xr.Variable(list(whole), np.broadcast_to(values, tuple(whole.values())))


def _labels(name: str, given: Any, count: int) -> NDArray[Any]:
    labels = np.asarray(given)
    if labels.shape != (count,) or len(set(labels.tolist())) < count:
        raise InputError(f"{name} must be {count} different labels.")
    return labels.astype(object) if labels.dtype.kind == "U" else labels


def _each(name: str, given: ArrayLike, count: int | None) -> NDArray[Any]:
    values = np.asarray(given)
    if values.dtype.kind not in "iuf" or values.shape not in ((), (count,)):
        raise InputError(f"{name} must be one number, or one for each agent.")
    return values if count is None else np.broadcast_to(values, count).copy()
