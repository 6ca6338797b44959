"""The samples behind a measure. Every measure is I(source; target | context) of some such set."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats, Indices, Mask
from lesionlab.core.errors import check_choice, check_count
from lesionlab.information.counting import counted_bits, counted_storage
from lesionlab.information.gaussian import gaussian_bits, gaussian_storage
from lesionlab.information.inputs import Data
from lesionlab.information.levels import MAX_LEVELS, Binning
from lesionlab.information.life import Life

UNSHIFTED = np.zeros(1, np.int64)
MAX_HISTORY = 64
MAX_LAG = 10**9
# Their neurons respond to the inputs of the same step, and to other neurons a step later.
POLYWORLD_MODELS = ("polyworld", "ecology")


@dataclass
class Flow:
    """Aligned samples over [sample, neuron]: levels, or raw values if ``n_levels`` is None.

    Each array of the context has a column for each target, or one column for them all.
    """

    source: NDArray[Any]
    target: NDArray[Any]
    context: tuple[NDArray[Any], ...]
    n_levels: int | None

    def bits(self, shifts: Indices = UNSHIFTED) -> Floats:
        """The estimate over [shift, target, source], with the sources rolled by each shift."""
        if self.n_levels is None:
            return gaussian_bits(self.source, self.target, self.context, shifts)
        return counted_bits(self.source, self.target, self.context, self.n_levels, shifts)

    def into(self, targets: slice | Indices) -> Self:
        context = tuple(part if part.shape[1] == 1 else part[:, targets] for part in self.context)
        return replace(self, target=self.target[:, targets], context=context)

    def given(self, sources: list[int]) -> Self:
        context = (*self.context, *(self.source[:, [at]] for at in sources))
        return replace(self, context=context) if sources else self

    def degrees_of_freedom(self, n_levels: int | None) -> float:
        """Of the chi-square distribution, for that many levels or for Gaussian values."""
        if n_levels is None:
            return 1
        return (n_levels - 1) ** 2 * float(n_levels) ** len(self.context)


class Storage(Flow):
    """I(present; past) of each neuron, as a flow with one source for each target.

    The source is the present, the target the latest step of the past, and the context the rest.
    """

    def bits(self, shifts: Indices = UNSHIFTED) -> Floats:
        """The first shift must be zero. The others roll a shuffle of the present."""
        from lesionlab.information.life_kernels import draw_steps

        bits = self._own(self.source, UNSHIFTED)
        if len(shifts) > 1:
            # A series has no memory only if shuffled; rolled, it can line up with its own past.
            order = draw_steps(len(self.source), len(self.source), int(shifts.sum()))
            bits = np.concatenate([bits, self._own(self.source.take(order, axis=0), shifts[1:])])
        return bits[:, :, None]

    def _own(self, present: NDArray[Any], shifts: Indices) -> Floats:
        past = (self.target, *self.context)
        if self.n_levels is None:
            return gaussian_storage(present, past, shifts)
        return counted_storage(present, past, self.n_levels, shifts)

    def into(self, targets: slice | Indices) -> Self:
        return replace(super().into(targets), source=self.source[:, targets])

    def degrees_of_freedom(self, n_levels: int | None) -> float:
        if n_levels is None:
            return len(self.context) + 1
        return (n_levels - 1) * (float(n_levels) ** (len(self.context) + 1) - 1)


@dataclass
class Series:
    """A life's values as an estimator counts them."""

    life: Life
    values: NDArray[Any]
    n_levels: int | None

    def flow(self, history: int, lags: int | Indices) -> Flow:
        """From each source, at its lag, to each target given its past. No history makes it MI."""
        distinct = [lags] if isinstance(lags, int) else sorted(set(lags.tolist()))
        rows = self.life.samples(max(history, *distinct))
        source = self._back(rows, distinct[0])
        for lag in distinct[1:]:
            source = np.where(lags == lag, self._back(rows, lag), source)
        past = tuple(self._back(rows, back) for back in range(1, history + 1))
        return Flow(source, self._back(rows, 0), past, self.n_levels)

    def storage(self, history: int) -> Storage:
        own = self.flow(history, 0)
        return Storage(own.target, own.context[0], own.context[1:], self.n_levels)

    def _back(self, rows: Indices, steps: int) -> NDArray[Any]:
        first, last = rows.item(0) - steps, rows.item(-1) - steps
        if last - first == len(rows) - 1:
            return self.values[first : last + 1]
        return self.values.take(rows - steps, axis=0)


@dataclass(frozen=True)
class Estimator(Binning):
    """The options that all measures share, checked once."""

    estimator: str = "discrete"
    history: int = 1
    lag: int = 1
    input_lag: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("estimator", self.estimator, ("discrete", "gaussian"))
        check_count("history", self.history, maximum=MAX_HISTORY)
        check_count("lag", self.lag, minimum=0, maximum=MAX_LAG)
        if self.input_lag is not None:
            check_count("input_lag", self.input_lag, minimum=0, maximum=MAX_LAG)

    def finer(self) -> Self:
        """The same with each bin split in two, if the bins were given as a number."""
        if self.n_levels is None or isinstance(self.bins, tuple) or 2 * self.n_levels > MAX_LEVELS:
            return self
        return replace(self, bins=2 * self.n_levels)

    def suited_to(self, data: Data) -> Self:
        """With the lag of inputs that the data's model calls for, unless one was given."""
        is_early = getattr(data, "attrs", {}).get("model") in POLYWORLD_MODELS
        if self.input_lag is None and is_early and "role" in getattr(data, "variables", ()):
            return replace(self, input_lag=max(self.lag - 1, 0))
        return self

    def series(self, life: Life) -> Series:
        return Series(life, *self.encoded(life.values))

    def encoded(self, values: NDArray[Any]) -> tuple[NDArray[Any], int | None]:
        """The values as this estimator counts them, and the number of levels among them."""
        from lesionlab.information.life_kernels import close_gaps

        if self.estimator == "gaussian":
            return values.astype(np.float64), None
        levels = np.ascontiguousarray(self.levels(values))
        return levels, close_gaps(levels.reshape(-1), self.n_levels or MAX_LEVELS)

    def transfer(self, series: Series, is_input: Mask) -> Flow:
        """The flow of transfer entropy. ``is_input`` is padded."""
        lags: int | Indices = int(self.lag)
        if self.input_lag is not None:
            lags = np.where(is_input[series.life.neurons], self.input_lag, self.lag)
        return series.flow(int(self.history), lags)
