"""Turn activations into a few discrete levels."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError, UndefinedError, check_choice, check_count
from lesionlab.information.series.inputs import activation_input
from lesionlab.information.series.life import Life, spread
from lesionlab.inputs import Data
from lesionlab.mapping import map_to_array
from lesionlab.schema import with_provenance

Bins = int | Sequence[float] | Array | None
BinningRule = Literal["quantile", "width"]
Levels = NDArray[np.uint8]

MAX_LEVELS = 256
_VALUES_IN_A_PASS = 1024


@dataclass(frozen=True)
class Binning:
    """How values become levels; see `discretise`."""

    bins: Bins = 4
    binning: BinningRule = "quantile"

    def __post_init__(self) -> None:
        check_choice("binning", self.binning, get_args(BinningRule))
        if np.iterable(self.bins):
            object.__setattr__(self, "bins", _checked_edges(self.bins))
        elif self.bins is not None:
            check_count("bins", self.bins, minimum=2, maximum=MAX_LEVELS)

    @property
    def n_levels(self) -> int | None:
        """The declared number of levels, which ``bins=None`` leaves to the data."""
        bins: Any = self.bins
        return len(bins) - 1 if isinstance(bins, tuple) else bins and int(bins)

    def levels(self, values: Array) -> Levels:
        """Levels of ``values[step, neuron]``. Those at NaN are arbitrary, and must not be used."""
        from lesionlab.information.series.life_kernels import equal_widths

        if (n_levels := self.n_levels) is None:
            return _symbols(values)
        if isinstance(self.bins, tuple):
            return _between(values, self.bins)
        if self.binning == "quantile":
            return _quantiles(values, n_levels)
        levels = np.empty(values.shape, np.uint8)
        equal_widths(values, n_levels, levels)
        return levels


def _quantiles(values: Array, n_levels: int) -> Levels:
    from lesionlab.information.series.level_kernels import count_edges, quantile_edges

    n_neurons = values.shape[1]
    rising = values.T.copy()
    rising.sort()
    edges = np.empty((n_levels - 1, n_neurons), values.dtype)
    quantile_edges(rising, edges)
    # Repeated for several steps, the edges fill whole vectors however few the neurons are.
    edges = edges[:, None].repeat(1 + _VALUES_IN_A_PASS // n_neurons, axis=1)
    levels = np.empty(values.shape, np.uint8)
    count_edges(values.reshape(-1), edges.reshape(n_levels - 1, -1), levels.reshape(-1))
    return levels


def _checked_edges(bins: Any) -> tuple[float, ...]:
    edges = np.array(
        [edge if isinstance(edge, Real) else np.nan for edge in np.asarray(bins, object).ravel()],
        float,
    )
    if not (3 <= len(edges) <= MAX_LEVELS + 1 and (edges[1:] > edges[:-1]).all()):
        raise InputError(
            f"Bin edges must be 3 to {MAX_LEVELS + 1} rising numbers that include both outer "
            f"edges, such as [0, 0.5, 1], not {bins!r}."
        )
    return tuple(map(float, edges))


def _between(values: Array, edges: tuple[float, ...]) -> Levels:
    # Python floats compare in the data's precision, so float32(0.7) lies on an edge of 0.7.
    if (values < edges[0]).any() or (values > edges[-1]).any():
        raise UndefinedError(
            f"the activation leaves the outer bin edges, {edges[0]:g} and {edges[-1]:g}; "
            "-inf and inf make open ends"
        )
    levels = np.zeros(values.shape, np.uint8)
    for edge in edges[1:-1]:
        levels += values >= edge
    return levels


def _symbols(values: Array) -> Levels:
    """Small whole numbers stay as they are, but for a shift if negative. Others become ranks."""
    lowest = np.fmin.reduce(values)
    values = np.fmax(values, lowest)
    if (
        float(values.max()) - min(float(lowest.min()), 0) < MAX_LEVELS
        and (values == np.rint(values)).all()
    ):
        return (values - np.minimum(lowest, 0)).astype(np.uint8)
    ranks = np.stack([np.unique(series, return_inverse=True)[1] for series in values.T], axis=1)
    if ranks.max() >= MAX_LEVELS:
        raise UndefinedError(
            f"a neuron takes over {MAX_LEVELS} distinct values, too many for bins=None; "
            "give a number of bins"
        )
    return ranks.astype(np.uint8)


def discretise(
    activation: Data, *, bins: Bins = 4, binning: BinningRule = "quantile"
) -> xr.DataArray:
    """Bin each neuron's activation into levels 0, 1, 2, ...

    The measures of information bin for themselves, so this is for seeing what they count.

    Parameters
    ----------
    activation
        An array over ``[trial], time, neuron``, or a dataset that holds it.
    bins
        A number of levels, at most 256; or edges for all neurons, the outer two included; or None,
        to take each distinct value as a symbol. A value on an inner edge goes up.
    binning
        For a number of levels, over each neuron's values in all its trials: ``"quantile"`` makes
        levels that are about equally common, and a neuron with no more values than levels keeps
        them. ``"width"`` makes equal widths over the range, which one outlier can stretch.

    Returns
    -------
    ``level``, with the dimensions of the activation, and NaN wherever that is NaN.

    Examples
    --------
    >>> activation = xr.DataArray([[0.0], [0.3], [0.5], [1.0]], dims=("time", "neuron"))
    >>> discretise(activation).values.ravel()
    array([0., 1., 2., 3.], dtype=float32)
    """
    rule = Binning(bins, binning)
    array, dims = activation_input(activation)
    kernel = partial(_discretise, rule=rule)
    levels = map_to_array(kernel, {"activation": (array, dims)}, {"level": dims})
    levels = levels.transpose(*array.dims)
    return with_provenance(levels, "discretise", **asdict(rule))


def _discretise(activation: Array, rule: Binning) -> dict[str, Any]:
    life = Life.of(activation, np.ones(1, bool))
    # Adding zero times the values puts their NaN back.
    known = spread(rule.levels(life.values) + 0 * life.values, life.steps, life.neurons)
    if activation.ndim == 2:
        return {"level": known}
    levels = np.full((*activation.shape[:-1], known.shape[1]), np.nan, np.float32)
    levels.reshape(-1, known.shape[1])[: len(known)] = known
    return {"level": levels}
