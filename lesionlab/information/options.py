"""The options that all measures share, and the samples that they make of a life."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from lesionlab.core.aliases import Array, Indices, Mask
from lesionlab.core.errors import check_choice, check_count
from lesionlab.information.flow import Flow, Series
from lesionlab.information.series.inputs import Data
from lesionlab.information.series.levels import MAX_LEVELS, Binning
from lesionlab.information.series.life import Life
from lesionlab.schema.models import POLYWORLD_MODELS, comes_from

MAX_HISTORY = 64
MAX_LAG = 10**9


@dataclass(frozen=True)
class Estimator(Binning):
    """Checked once; see `transfer_entropy`."""

    estimator: str = "discrete"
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
        """With the lag of inputs that the data's model calls for, unless one was given."""
        is_open = self.input_lag is None and "role" in getattr(data, "variables", ())
        # Those models' neurons respond to inputs at once, and to other neurons a step later.
        if is_open and comes_from(data, POLYWORLD_MODELS, deciding="input_lag"):
            return replace(self, input_lag=max(self.lag - 1, 0))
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

    def transfer(self, series: Series, is_input: Mask | None) -> Flow:
        """The flow of transfer entropy. ``is_input`` is padded, and only ``input_lag`` needs it."""
        lags: int | Indices = int(self.lag)
        if self.input_lag is not None and is_input is not None:
            lags = np.where(is_input[series.life.neurons], self.input_lag, self.lag)
        return series.flow(int(self.history), lags)
