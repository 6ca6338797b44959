"""Label a user's own arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError
from lesionlab.core.padding import stack_padded
from lesionlab.inputs.agents import Agents
from lesionlab.inputs.gate import Data, assembled
from lesionlab.inputs.links import ENDS
from lesionlab.inputs.values import as_index, numbers
from lesionlab.schema.recordings import ROLES


def recording(
    activation: Data | None = None,
    *,
    dims: Sequence[str] | None = None,
    wiring: Data | None = None,
    weight: Data | None = None,
    role: Data | None = None,
    bias: Data | None = None,
    input_lag: Data | None = None,
    stimulus: Data | None = None,
    neurons: Sequence[Any] | None = None,
    agents: Any = None,
    birth: ArrayLike | None = None,
    fitness: ArrayLike | None = None,
    parents: ArrayLike | Sequence[Sequence[int]] | None = None,
    genome_id: ArrayLike | None = None,
    units: str = "generation",
) -> xr.Dataset:
    """Make a dataset from recorded activity, from wiring, or from both.

    Whatever has labels is matched by name, and the rest by position. Each argument about neurons
    or trials is given once for all agents, or as a list with an item for each.

    Parameters
    ----------
    activation
        An array or data frame, or a list of them that may differ in size and are padded with NaN.
    dims
        The names of its axes, in order: ``time`` and ``neuron``, and perhaps ``agent`` and
        ``trial``. A list runs along the first name, or along ``agent`` if ``dims`` names only the
        axes of its items. A DataArray names its own, and a data frame is ``(time, neuron)``.
    wiring, weight
        ``[source, target]`` matrices, edge lists, or graphs of igraph or networkx. Without
        ``wiring``, the weights that are not zero give it.
    role
        ``"input"``, ``"output"`` or ``"internal"`` for each neuron.
    bias
        Each neuron's bias.
    input_lag
        The steps until a neuron acts on others, for each or for all: 0 if it acts within the step,
        as in a feed-forward network. Analyses take 1 where it is not given.
    stimulus
        The class of each trial, as text or numbers.
    neurons
        Their labels; by default those of ``activation``, or counting from 0. A list for each agent
        becomes ``neuron_id``, and ``neuron`` is then the position: see `align_labels`.
    agents
        A unique id for each. Left out, an archive numbers them as they are appended.
    birth, units
        Each agent's evolutionary time, and what it counts.
    fitness
        Each agent's fitness.
    parents
        The ids of each agent's parents; none for a founder.
    genome_id
        Your simulator's own number for each agent, which may recur in later generations.
        ``parents`` then holds such numbers.

    Returns
    -------
    A dataset of those variables, for any analysis or for `ArchiveWriter.append`.

    Examples
    --------
    >>> import lesionlab as ll, numpy as np
    >>> lives = [np.zeros((100, 5)), np.zeros((60, 8))]
    >>> dict(ll.recording(lives, dims=("time", "neuron")).sizes)
    {'agent': 2, 'time': 100, 'neuron': 8}
    """
    if activation is not None:
        group = Agents.of_activation(activation, dims, neurons, agents)
    elif wiring is not None or weight is not None:
        group = Agents.of_graphs(weight if wiring is None else wiring, neurons, agents)
    else:
        raise InputError("A recording needs activation, wiring or weight.")
    data, coords = group.data, group.coords
    if weight is not None:
        data["weight"] = group.along(ENDS, "weight", weight)
    if wiring is not None or weight is not None:
        links = data["weight"] if wiring is None else group.along(ENDS, "wiring", wiring)
        data["wiring"] = (links.dims, abs(np.sign(links.data)))
    if role is not None:
        data["role"] = _roles(group.along(["neuron"], "role", role))
    if bias is not None:
        data["bias"] = group.along(["neuron"], "bias", bias)
    if input_lag is not None:
        data["input_lag"] = _lags(group.along(["neuron"], "input_lag", input_lag))
    if stimulus is not None:
        data["stimulus"] = _classes(group.along(["trial"], "stimulus", stimulus))
    facts = group.in_order(
        {"birth": birth, "fitness": fitness, "genome_id": genome_id, "parents": parents}
    )
    if birth is not None:
        coords["birth"] = (group.dims, group.each("birth", facts["birth"]), {"units": units})
    if fitness is not None:
        data["fitness"] = (group.dims, group.each("fitness", facts["fitness"]) * 1.0)
    if genome_id is not None:
        data["genome_id"] = (group.dims, group.each("genome_id", facts["genome_id"]))
    if parents is not None:
        data["parents"] = ([*group.dims, "parent"], _parents(facts["parents"], group.count))
    if "wiring" in data:
        coords |= dict.fromkeys(ENDS, coords["neuron"])
    # Left without ids, the agents of successive appends are numbered on.
    return assembled(data, coords, unnumbered=["agent"])


def _roles(given: xr.Variable) -> xr.Variable:
    codes, names = pd.factorize(given.values.ravel(), use_na_sentinel=False)
    roles = np.array([str(name).strip().lower() for name in names], object)
    if unknown := sorted(set(roles) - {*ROLES, ""}):
        raise InputError(f"A role is {', '.join(map(repr, ROLES))}, not {unknown[0]!r}.")
    return xr.Variable(given.dims, roles[codes].reshape(given.shape), fastpath=True)


def _lags(given: xr.Variable) -> xr.Variable:
    known = given.values[~np.isnan(given.values)]
    if not np.isin(known, range(101)).all():
        raise InputError("input_lag must be whole numbers of steps, from 0 to 100.")
    return given


def _classes(given: xr.Variable) -> xr.Variable:
    """Numbers with NaN, or else text with empty padding."""
    known = (given.notnull() & (given.fillna("") != "")).values
    classes = as_index(given.values[known])
    is_text = classes.dtype.kind not in "iuf"
    values = np.full(given.shape, "" if is_text else np.nan, object if is_text else float)
    values[known] = classes.astype(str) if is_text else classes
    return xr.Variable(given.dims, values)


def _parents(given: Any, count: int | None) -> Array:
    rows = [given] if count is None else list(given)
    if len(rows) != (count or 1):
        raise InputError(f"parents must have an item for each of the {count} agents.")
    own = [numbers([] if row is None else np.atleast_1d(row), "parents") for row in rows]
    # Founders are padded too, so that the first generation has the variable's dimension.
    padded = stack_padded([*own, np.empty(1)], dtype=np.float64)[:-1]
    if (abs(padded) >= 2**53).any():
        raise InputError("The ids in parents must be below 2**53. Number the agents afresh.")
    return padded[0] if count is None else padded
