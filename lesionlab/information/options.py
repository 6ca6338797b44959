"""The options that all measures share, and the samples that they make of a life."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from lesionlab.core.aliases import Array, Indices, Mask
from lesionlab.core.errors import InputError, UndefinedError, check_choice, check_count
from lesionlab.information.estimators.ksg import Search
from lesionlab.information.flow import Flow, Series
from lesionlab.information.series.inputs import Inputs, lag_input, role_input
from lesionlab.information.series.levels import MAX_LEVELS, Binning
from lesionlab.information.series.life import Life
from lesionlab.information.series.ranks import (
    distinct_scores,
    in_own_order,
    jittered,
    normal_scores,
)
from lesionlab.inputs import Data

EstimatorName = Literal["discrete", "gaussian", "copula", "ksg"]
InputLag = int | Literal["stored"] | None
Scale = Literal["normal-scores", "standard"] | None

MAX_HISTORY = 64
MAX_LAG = 10**9
MAX_NEIGHBOURS = 1000
_KSG_DEFAULTS = {"neighbours": 4, "theiler": 0, "scale": "normal-scores"}


@dataclass(frozen=True)
class Estimator(Binning):
    """Checked once; see `transfer_entropy`."""

    estimator: EstimatorName = "discrete"
    history: int = 1
    lag: int = 1
    input_lag: InputLag = None
    corrected: bool = False
    neighbours: int = 4
    theiler: int = 0
    scale: Scale = "normal-scores"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("estimator", self.estimator, get_args(EstimatorName))
        check_choice("corrected", self.corrected, (True, False))
        check_count("history", self.history, maximum=MAX_HISTORY)
        check_count("lag", self.lag, minimum=0, maximum=MAX_LAG)
        if self.input_lag not in (None, "stored"):
            check_count("input_lag", self.input_lag, minimum=0, maximum=MAX_LAG)
        if self.estimator == "ksg":
            check_count("neighbours", self.neighbours, maximum=MAX_NEIGHBOURS)
            check_count("theiler", self.theiler, minimum=0, maximum=MAX_LAG)
            check_choice("scale", self.scale, ("normal-scores", "standard", None))
        elif any(getattr(self, name) != usual for name, usual in _KSG_DEFAULTS.items()):
            raise InputError("neighbours, theiler and scale belong to estimator='ksg'.")

    def recorded(self, *unused: str) -> dict[str, Any]:
        """The options as provenance, less those that a function does not have."""
        if self.estimator != "ksg":
            unused = (*unused, *_KSG_DEFAULTS)
        return {name: value for name, value in vars(self).items() if name not in unused}

    def prepared(self, activation: Array, follows: Mask, seed: int = 0) -> Series:
        """One agent's series. Whatever is drawn by lot will not depend on the order of trials."""
        life = Life.of(activation, follows)
        is_drawn = self.corrected or self.estimator == "ksg"
        return self.series(in_own_order(life) if is_drawn else life, seed)

    def series(self, life: Life, seed: int = 0) -> Series:
        return Series(life, *self.encoded(life.values, seed), self.search)

    def encoded(self, values: Array, seed: int = 0) -> tuple[Array, int | None]:
        """The values as this estimator counts them, and the number of levels among them."""
        from lesionlab.information.series.life_kernels import close_gaps

        if self.estimator == "discrete":
            levels = np.ascontiguousarray(self.levels(values))
            return levels, close_gaps(levels.reshape(-1), self.n_levels or MAX_LEVELS)
        complete = ~np.isnan(values).any(axis=1)
        if self.estimator == "gaussian" or not complete.any():
            return values.astype(np.float64), None
        if self.estimator == "copula":
            known = normal_scores(values[complete])
        elif self.scale == "normal-scores":
            known = distinct_scores(values[complete], seed)
        else:
            known = jittered(values[complete], seed)
        scaled = np.full(values.shape, np.nan, known.dtype)
        scaled[complete] = known
        return scaled, None

    def search(self, times: Indices) -> Search | None:
        """How KSG finds neighbours among samples at these steps of their trials."""
        if self.estimator != "ksg":
            return None
        return Search.of(times, int(self.neighbours), int(self.theiler), self.scale == "standard")

    def lag_inputs(self, data: Data) -> Inputs:
        """What `source_lags` needs in a measure that reads every source at ``lag`` by default."""
        if self.input_lag is None:
            return {}
        return lag_input(data) if self.input_lag == "stored" else role_input(data, required=True)

    def source_lags(
        self, neurons: Indices, is_input: Mask | None, input_lag: Array | None = None
    ) -> Indices:
        """How many steps back each of some neurons is read, from padded roles and stored lags.

        A neuron that acts after one step is read at ``lag``, and others as much sooner or later
        as they act. The option ``input_lag`` overrules that for inputs.
        """
        lags = np.full(len(neurons), self.lag)
        if input_lag is not None:
            own = input_lag[neurons].astype(float)
            own[own != own] = 1
            if not ((own >= 0) & (own <= MAX_LAG) & (own == np.rint(own))).all():
                raise UndefinedError("the variable input_lag must hold whole numbers of at least 0")
            lags = np.maximum(lags - 1 + own.astype(np.intp), 0)
        if self.input_lag not in (None, "stored") and is_input is not None:
            lags[is_input[neurons]] = self.input_lag
        return lags

    def transfer(
        self, series: Series, is_input: Mask | None, input_lag: Array | None = None
    ) -> Flow:
        """The flow of transfer entropy, with each source read as `source_lags` says."""
        lags = self.source_lags(series.life.neurons, is_input, input_lag)
        return series.flow(int(self.history), lags)
