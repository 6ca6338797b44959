"""A life made ready for tests of links, once for all of its networks."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from lesionlab.core.aliases import Array, Floats, Indices
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.information.links.time_course import TimeCourse
from lesionlab.information.series.inputs import Inputs, activation_input
from lesionlab.information.series.life import Life
from lesionlab.inputs import Data, as_dataset

_TAIL = 0.01


def stimulus_input(data: Data) -> Inputs:
    """``stimulus`` for each trial, if the data has both."""
    data = as_dataset(data, "activation")
    if "stimulus" not in data:
        return {}
    if "time" in data["stimulus"].dims:
        raise InputError(
            "'stimulus' must give one class for each trial, and cannot vary over 'time'. "
            "Rename a stimulus that does, or record it as an input neuron."
        )
    if "trial" not in data["stimulus"].dims or "trial" not in activation_input(data)[1]:
        return {}
    return {"stimulus": (data["stimulus"], ["trial"])}


@dataclass
class Prepared:
    """A life whose trials stand class by class, in an order that only their content decides.

    Attributes
    ----------
    trial, time
        Of each row of the life, counted from 0.
    classes
        Of each trial, rising from 0.
    ordered
        Each neuron's values at the complete steps, sorted, over [neuron, step].
    values
        Over [row, neuron], less the median, and clipped so that no artefact dominates a fit.
    shared
        What one network has computed and another can use.
    """

    life: Life
    trial: Indices
    time: Indices
    classes: Indices
    ordered: Array = field(init=False)
    values: Floats = field(init=False)
    shared: dict[Any, Any] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        complete = self.life.samples(0)
        has_gaps = len(complete) < len(self.time)
        self.ordered = (self.life.values[complete] if has_gaps else self.life.values).T.copy()
        self.ordered.sort()
        tail = int(np.ceil(_TAIL * (len(complete) - 1)))
        low, middle, high = self.ordered.T[[tail, len(complete) // 2, -1 - tail]].astype(float)
        span = np.where(high > low, high - low, np.inf)
        self.values = self.life.values - middle
        np.maximum(self.values, low - span - middle, out=self.values)
        np.minimum(self.values, high + span - middle, out=self.values)

    @classmethod
    def of(cls, life: Life, stimulus: Array | None = None) -> Self:
        """``stimulus`` holds a label of any type for each padded trial."""
        trial, time = np.divmod(life.steps, life.n_times)
        time -= time.min()
        if not life.has_trials:
            return cls(life, trial - trial[0], time, np.zeros(1, np.intp))
        order, classes = _ordered_trials(life, np.unique(trial), stimulus)
        place = np.empty(order.max() + 1, np.intp)
        place[order] = np.arange(len(order))
        rows = np.argsort(place[trial], kind="stable")
        return cls(life.of_rows(rows), place[trial[rows]], time[rows], classes)

    @property
    def median(self) -> Array:
        return self.ordered[:, self.ordered.shape[1] // 2]

    @property
    def octiles(self) -> Floats:
        """Of ``values``, over [edge, neuron]."""
        edges = self.ordered.T[np.arange(1, 8) * self.ordered.shape[1] // 8]
        return np.subtract(edges, self.median, dtype=float, order="C")

    @property
    def run_length(self) -> int:
        """The mean number of steps without a break."""
        return self.ordered.shape[1] // int(np.count_nonzero(self.life.age == 0))

    def course(self, rows: Indices) -> TimeCourse:
        """The basis of time courses over some rows."""
        return TimeCourse.of(self.classes[self.trial[rows]], self.time[rows])


def _ordered_trials(life: Life, trials: Indices, stimulus: Array | None) -> tuple[Indices, Indices]:
    """The recorded trials in order, and their classes, to which the labels' names mean nothing."""
    keys = life.trial_keys()[trials].tolist()
    labels = [""] * len(trials) if stimulus is None else list(map(str, stimulus[trials].tolist()))
    members: dict[str, list[tuple[int, int]]] = {}
    for key, trial, label in sorted(zip(keys, trials.tolist(), labels, strict=True)):
        members.setdefault(label, []).append((key, trial))
    groups = list(members.values())
    if all(len(group) > 1 and group[0][0] == group[-1][0] for group in groups):
        raise UndefinedError(
            "the trials of each class are identical, so every surrogate would equal the data; "
            "select one trial of each"
        )
    order = np.array([trial for group in groups for _, trial in group])
    return order, np.repeat(np.arange(len(groups)), [len(group) for group in groups])
