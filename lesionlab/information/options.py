"""The options that all measures share, and the samples that they make of a life."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from lesionlab.core.aliases import Array, Indices, Mask
from lesionlab.core.errors import UndefinedError, check_choice, check_count
from lesionlab.information.flow import Flow, Series
from lesionlab.information.series.inputs import Data
from lesionlab.information.series.levels import MAX_LEVELS, Binning
from lesionlab.information.series.life import Life

EstimatorName = Literal["discrete", "gaussian", "copula", "ksg"]

MAX_HISTORY = 64
MAX_LAG = 10**9


@dataclass(frozen=True)
class Estimator(Binning):
    """Checked once; see `transfer_entropy`."""

    estimator: EstimatorName = "discrete"
    history: int = 1
    lag: int = 1
    input_lag: int | None = None
    corrected: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("estimator", self.estimator, ("discrete", "gaussian"))
        check_choice("corrected", self.corrected, (True, False))
        check_count("history", self.history, maximum=MAX_HISTORY)
        check_count("lag", self.lag, minimum=0, maximum=MAX_LAG)
        if self.input_lag is not None:
            check_count("input_lag", self.input_lag, minimum=0, maximum=MAX_LAG)

    def recorded(self, *unused: str) -> dict[str, Any]:
        """The options as provenance, less those that a function does not have."""
        return {name: value for name, value in asdict(self).items() if name not in unused}

    def finer(self) -> Self:
        """The same with each bin split in two, if the bins were given as a number."""
        if self.n_levels is None or isinstance(self.bins, tuple) or 2 * self.n_levels > MAX_LEVELS:
            return self
        return replace(self, bins=2 * self.n_levels)

    def suited_to(self, data: Data) -> Self:
        """Unchanged: the data's own lags reach `transfer` through `lag_input`."""
        return self

    def series(self, life: Life) -> Series:
        return Series(life, *self.encoded(life.values))

    def encoded(self, values: Array) -> tuple[Array, int | None]:
        """The values as this estimator counts them, and the number of levels among them."""
        from lesionlab.information.series.life_kernels import close_gaps

        if self.estimator == "gaussian":
            return values.astype(np.float64), None
        levels = np.ascontiguousarray(self.levels(values))
        return levels, close_gaps(levels.reshape(-1), self.n_levels or MAX_LEVELS)

    def source_lags(
        self, neurons: Indices, is_input: Mask | None, input_lag: Array | None = None
    ) -> Indices:
        """How many steps back each of some neurons is read, from padded roles and stored lags.

        A neuron that acts after one step is read at ``lag``, and others as much sooner or later
        as they act. The option ``input_lag`` overrules that for inputs.
        """
        lags = np.full(len(neurons), self.lag)
        if input_lag is not None:
            own = np.nan_to_num(input_lag[neurons].astype(float), nan=1)
            if not ((own >= 0) & (own <= MAX_LAG) & (own == np.rint(own))).all():
                raise UndefinedError("the variable input_lag must hold whole numbers of at least 0")
            lags = np.maximum(lags - 1 + own.astype(np.intp), 0)
        if self.input_lag is not None and is_input is not None:
            lags[is_input[neurons]] = self.input_lag
        return lags

    def transfer(
        self, series: Series, is_input: Mask | None, input_lag: Array | None = None
    ) -> Flow:
        """The flow of transfer entropy, with each source read as `source_lags` says."""
        lags = self.source_lags(series.life.neurons, is_input, input_lag)
        return series.flow(int(self.history), lags)
