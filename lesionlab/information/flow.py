"""The samples behind a measure. Every measure is I(source; target | context) of some such set."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from lesionlab.core.aliases import Array, Floats, Indices
from lesionlab.information.estimators.gaussian import gaussian_bits, gaussian_storage
from lesionlab.information.estimators.ksg import Search
from lesionlab.information.estimators.plug_in import counted_bits, counted_storage
from lesionlab.information.series.life import Life

UNSHIFTED = np.zeros(1, np.int64)


@dataclass
class Flow:
    """Aligned samples over [sample, neuron]: levels, or raw values if ``n_levels`` is None.

    Each array of the context has a column for each target, or one column for them all. Raw values
    are taken to be Gaussian, unless there is a ``search`` for their nearest neighbours.
    """

    source: Array
    target: Array
    context: tuple[Array, ...]
    n_levels: int | None
    search: Search | None = None

    def bits(self, shifts: Indices = UNSHIFTED) -> Floats:
        """The estimate over [shift, target, source], with the sources rolled by each shift."""
        if self.search:
            return self.search.bits(self.source, self.target, self.context, shifts)
        if self.n_levels is None:
            return gaussian_bits(self.source, self.target, self.context, shifts)
        return counted_bits(self.source, self.target, self.context, self.n_levels, shifts)

    def into(self, targets: slice | Indices) -> Self:
        context = tuple(part if part.shape[1] == 1 else part[:, targets] for part in self.context)
        return replace(self, target=self.target[:, targets], context=context)

    def given(self, sources: list[int]) -> Self:
        context = (*self.context, *(self.source[:, [at]] for at in sources))
        return replace(self, context=context) if sources else self

    def joined_with(self, partners: list[int]) -> "Flow":
        return Joint(**vars(self), partners=partners) if partners else self

    def degrees_of_freedom(self, n_levels: int | None) -> float:
        """Of the chi-square distribution, for that many levels or for Gaussian values."""
        if n_levels is None:
            return 1
        return (n_levels - 1) ** 2 * float(n_levels) ** len(self.context)


@dataclass
class Joint(Flow):
    """What each source and some partners tell together. All targets share one context."""

    partners: list[int] = field(default_factory=list)

    def bits(self, shifts: Indices = UNSHIFTED) -> Floats:
        if self.search:
            given = np.hstack([self.source[:, :0], *self.context])
            return self.search.joint_bits(self.source, self.partners, self.target, given, shifts)
        # By the chain rule, each adds what those before it have left.
        plain = Flow(self.source, self.target, self.context, self.n_levels)
        bits = plain.given(self.partners).bits(shifts)
        for count, partner in enumerate(self.partners):
            rest = plain.given(self.partners[:count])
            bits += replace(rest, source=self.source[:, [partner]]).bits(shifts)
        return bits


class Storage(Flow):
    """I(present; past) of each neuron, as a flow with one source for each target.

    The source is the present, the target the latest step of the past, and the context the rest.
    """

    def bits(self, shifts: Indices = UNSHIFTED) -> Floats:
        """The first shift must be zero. The others roll a shuffle of the present."""
        from lesionlab.information.series.life_kernels import draw_steps

        bits = self._own(self.source, UNSHIFTED)
        if len(shifts) > 1:
            # A series has no memory only if shuffled; rolled, it can line up with its own past.
            order = draw_steps(len(self.source), len(self.source), int(shifts.sum()))
            bits = np.concatenate([bits, self._own(self.source.take(order, axis=0), shifts[1:])])
        return bits[:, :, None]

    def _own(self, present: Array, shifts: Indices) -> Floats:
        past = (self.target, *self.context)
        if self.search:
            return self.search.storage(present, past, shifts)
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
    """A life's values as an estimator counts them. ``search`` takes the samples' times."""

    life: Life
    values: Array
    n_levels: int | None
    search: Callable[[Indices], Search | None] = lambda _: None

    def flow(self, history: int, lags: int | Indices) -> Flow:
        """From each source, at its lag, to each target given its past. No history makes it MI."""
        distinct = [lags] if isinstance(lags, int) else sorted(set(lags.tolist()))
        rows = self.life.samples(max(history, *distinct))
        source = self._back(rows, distinct[0])
        for lag in distinct[1:]:
            source = np.where(lags == lag, self._back(rows, lag), source)
        past = tuple(self._back(rows, back) for back in range(1, history + 1))
        search = self.search(self.life.steps[rows] % self.life.n_times)
        return Flow(source, self._back(rows, 0), past, self.n_levels, search)

    def storage(self, history: int) -> Storage:
        own = self.flow(history, 0)
        return Storage(own.target, own.context[0], own.context[1:], self.n_levels, own.search)

    def _back(self, rows: Indices, steps: int) -> Array:
        first, last = rows.item(0) - steps, rows.item(-1) - steps
        if last - first == len(rows) - 1:
            return self.values[first : last + 1]
        return self.values.take(rows - steps, axis=0)
