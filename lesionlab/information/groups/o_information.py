"""Whether redundancy or synergy prevails in a whole group of neurons."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, get_args

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Floats, Mask
from lesionlab.core.errors import UndefinedError, check_choice
from lesionlab.information.estimators.plug_in import column_entropy, without_rounding
from lesionlab.information.groups.decomposition import GroupEstimator
from lesionlab.information.options import Estimator
from lesionlab.information.series.inputs import life_inputs, neuron_positions
from lesionlab.information.series.levels import MAX_LEVELS, BinningRule, Bins, Levels
from lesionlab.information.series.life import Life
from lesionlab.information.series.ranks import in_own_order
from lesionlab.information.surrogates import BIAS_SURROGATES
from lesionlab.inputs import Data
from lesionlab.mapping import map_agents
from lesionlab.mapping.measures import measure
from lesionlab.schema import with_provenance

_RESULTS = ("total_correlation", "dual_total_correlation", "o_information", "chance_o_information")
# It keeps the information of an exact copy finite.
_LEAST_VARIANCE = 1e-12


@measure(reads=["activation"], seconds=0.01)
def o_information(
    data: Data,
    *,
    neurons: Sequence[Hashable] = (),
    bins: Bins = 4,
    binning: BinningRule = "quantile",
    estimator: GroupEstimator = "discrete",
    corrected: bool = False,
    seed: int = 0,
) -> xr.Dataset:
    """Whether a group of neurons, within one step, is mainly redundant (+) or synergistic (-).

    Counting levels needs many more samples than the group has joint states, so beyond a few
    neurons use ``estimator="copula"``. To compare agents, use `synergy_summary`.

    Parameters
    ----------
    data
        An array over ``[trial], time, neuron``, or a dataset that holds it.
    neurons
        The labels of the group. By default, all neurons.
    estimator
        ``"discrete"``, ``"gaussian"`` or ``"copula"``.
    corrected
        Subtract the mean of 20 surrogates, in which each neuron has a circular shift of its own.
    bins, binning, seed
        As in `transfer_entropy`.

    Returns
    -------
    In bits: ``total_correlation``, ``dual_total_correlation``, their difference ``o_information``,
    and ``chance_o_information``, which is that of the surrogates; ``n_samples`` and ``status``.

    References
    ----------
    Rosas, Mediano, Gastpar and Jensen (2019), Quantifying high-order interdependencies via
    multivariate extensions of the mutual information. doi:10.1103/PhysRevE.100.032305

    Examples
    --------
    >>> xor = xr.DataArray([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]], dims=("time", "neuron"))
    >>> float(o_information(xor).o_information)
    -1.0
    """
    check_choice("estimator", estimator, get_args(GroupEstimator))
    options = Estimator(bins, binning, estimator, corrected=corrected)
    inputs = life_inputs(data)
    kernel = partial(_of_life, options=options, group=neuron_positions(inputs, neurons, "neurons"))
    outputs = dict.fromkeys([*_RESULTS, "n_samples"], ())
    results = map_agents(kernel, inputs, outputs, seed=seed, lock="shared")
    arguments = options.recorded("history", "lag", "input_lag") | {"neurons": neurons, "seed": seed}
    return with_provenance(results, "o_information", **arguments)


def _of_life(
    activation: Array, follows: Mask, seed: int, options: Estimator, group: list[int]
) -> dict[str, Any]:
    life = Life.of(activation, follows)
    life = in_own_order(life.of_columns(np.array(life.columns_of(group))) if group else life)
    if len(life.neurons) < 2:
        raise UndefinedError("a group takes two neurons or more")
    values, n_levels = options.encoded(life.values)
    # Sorted by content, each neuron gets the same shifts wherever it stands.
    series = np.array(sorted(values[life.samples(0)].T, key=np.ndarray.tobytes))
    n_neurons, n_samples = series.shape
    correlations = _gaussian if n_levels is None else _counted
    laps = np.lib.stride_tricks.sliding_window_view(np.hstack([series, series]), n_samples, axis=1)
    shifts = np.random.default_rng(seed).integers(n_samples, size=(BIAS_SURROGATES, n_neurons))
    chance = np.mean([correlations(laps[np.arange(n_neurons), own]) for own in shifts], axis=0)
    total, dual = correlations(series) - (chance if options.corrected else 0)
    bits = total, dual, total - dual, chance[0] - chance[1]
    return dict(zip(_RESULTS, bits, strict=True)) | {"n_samples": n_samples}


def _counted(series: Levels) -> Floats:
    """The total and dual total correlation of levels over [neuron, sample]."""
    n_neurons, n_samples = series.shape
    # A joint state is named by a sum of random 64-bit codes, from which one neuron is easily taken.
    codes = np.random.default_rng(0).integers(2**64, size=(n_neurons, MAX_LEVELS), dtype=np.uint64)
    own = np.take_along_axis(codes, series, axis=1)
    states = np.vstack([own.sum(axis=0), own.sum(axis=0) - own])
    states.sort()
    is_new = np.ones(states.shape, bool)
    is_new[:, 1:] = states[:, 1:] != states[:, :-1]
    starts = np.flatnonzero(is_new)
    shares = np.diff(starts, append=states.size) / n_samples
    joint, *without_one = np.bincount(starts // n_samples, -shares * np.log2(shares))
    total = column_entropy(series.T, False).sum() - joint
    return without_rounding(np.array([total, sum(without_one) - (n_neurons - 1) * joint]))


def _gaussian(series: Floats) -> Floats:
    """The same for Gaussian values. A constant neuron adds nothing."""
    series = series[(series != series[:, :1]).any(axis=1)]
    if len(series) < 2:
        return np.zeros(2)
    if series.shape[1] < len(series) + 2:
        raise UndefinedError(f"a Gaussian estimate needs {len(series) + 2} samples or more")
    variances, directions = np.linalg.eigh(np.corrcoef(series))
    variances = np.maximum(variances, _LEAST_VARIANCE)
    total = -np.log2(variances).sum() / 2
    dual = np.log2((directions**2 / variances).sum(axis=1)).sum() / 2 - total
    return without_rounding(np.array([total, dual]))
