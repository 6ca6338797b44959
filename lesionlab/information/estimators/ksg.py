"""I(source; target | context) from nearest neighbours, by the first algorithm of Kraskov et al.

A sample's *radius* is the distance to its k-th neighbour, in the maximum norm over all variables.
The estimate comes from how many samples lie strictly within that radius when the source, the
target or both are left out. Points are arrays over [variable, sample].

Two searches give the same numbers. `scan_kernels` handles sixteen sources or surrogates at once,
but its time grows faster than the samples. `tree_kernels` handles one, and suits long series.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from lesionlab.core.aliases import Array, Floats, Indices
from lesionlab.core.errors import UndefinedError


@dataclass(frozen=True)
class Search:
    """Which samples count as neighbours.

    ``excluded[:, sample]`` is the range of samples in its Theiler window, itself included.
    """

    neighbours: int
    excluded: Array
    standardise: bool

    @classmethod
    def of(cls, times: Indices, neighbours: int, theiler: int, standardise: bool) -> Self:
        """``times`` has each sample's step, which rises until the next trial begins."""
        strides = np.diff(times, prepend=times[0])
        clock = np.cumsum(np.where(strides > 0, strides, theiler + 1))
        first = np.searchsorted(clock, clock - theiler)
        stop = np.searchsorted(clock, clock + theiler, "right")
        if len(times) - (stop - first).max() < neighbours:
            raise UndefinedError(
                f"the life is too short: each sample needs {neighbours} neighbours "
                f"more than {theiler} steps away"
            )
        return cls(neighbours, np.array([first, stop], np.int32), standardise)

    def bits(
        self, source: Array, target: Array, context: Sequence[Array], shifts: Indices
    ) -> Floats:
        """Bits over [shift, target, source], from arrays over [sample, neuron]."""
        sources, targets = Sources(self.scaled(source)), self.scaled(target)
        if not context and not shifts.any() and np.array_equal(source, target):
            columns = [self.with_each(sources, [y], [], shifts, at) for at, y in enumerate(targets)]
            half = np.stack(columns, axis=1)
            return half + half.swapaxes(1, 2)
        parts = [np.broadcast_to(self.scaled(part), targets.shape) for part in context]
        columns = [
            self.with_each(sources, [own], given, shifts)
            for own, *given in zip(targets, *parts, strict=True)
        ]
        return np.stack(columns, axis=1)

    def joint_bits(
        self, source: Array, partners: list[int], target: Array, given: Array, shifts: Indices
    ) -> Floats:
        """`bits` with some sources added to every source, and one context for all targets."""
        sources, context = self.scaled(source), self.scaled(given)
        targets = Sources(self.scaled(target))
        backwards = -shifts % len(source)  # Sources and targets trade places.
        rows = [
            self.with_each(targets, [own, *sources[partners]], [*context], backwards)
            for own in sources
        ]
        return np.stack(rows, axis=2)

    def storage(self, present: Array, past: Sequence[Array], shifts: Indices) -> Floats:
        """I(present; past) over [shift, neuron], from arrays over [sample, neuron]."""
        neurons = zip(self.scaled(present), *map(self.scaled, past), strict=True)
        return np.hstack(
            [self.with_each(Sources(now[None]), before, [], shifts) for now, *before in neurons]
        )

    def scaled(self, values: Array) -> Array:
        """An array over [sample, neuron] as points."""
        points = np.ascontiguousarray(values.T)
        if not self.standardise:
            return points
        points = points - points[:, :1]
        points -= points.mean(axis=1, keepdims=True)
        spread = points.std(axis=1, keepdims=True)
        return points / np.where(spread > 0, spread, 1)

    def with_each(
        self,
        sources: "Sources",
        target: Sequence[Array],
        context: Sequence[Array],
        shifts: Indices,
        stop: int | None = None,
    ) -> Floats:
        """Bits over [shift, source] for one target, which may have several variables.

        Sources from ``stop`` on are left at 0, as are those that are constant or in the context.
        """
        from lesionlab.information.estimators.scan_kernels import scan

        bits = np.zeros((len(shifts), len(sources.values)))
        useful = np.flatnonzero(sources.varies[:stop])
        for known in context:
            useful = useful[(sources.values != known).any(axis=1)[useful]]
        target, context = _varying(target), _varying(context)
        if not target or not len(useful):
            return bits
        points, values = np.array([*context, *target]), sources.values[useful]
        n_samples, digamma = points.shape[1], _digamma_of_one_more(points.shape[1])
        sums = np.empty((len(shifts), len(useful)))
        variables = values, sources.orders[useful], shifts, points, len(context)
        if _scan_is_faster(sums.size, n_samples):
            order = np.argsort(points[0])
            scan(*variables, order, self.neighbours, self.excluded, digamma, sums.reshape(-1))
        else:
            self._by_trees(*variables, sums)
        if not context:
            # With every sample in place of the eligible ones, a window would raise the estimate.
            sums += digamma[n_samples - (self.excluded[1] - self.excluded[0])].sum()
        bits[:, useful] = (digamma[self.neighbours - 1] + sums / n_samples) / np.log(2)
        return bits

    def _by_trees(
        self,
        sources: Array,
        by_source: Indices,
        shifts: Indices,
        points: Array,
        n_context: int,
        sums: Floats,
    ) -> None:
        """Fill ``sums`` as `scan` does."""
        from lesionlab.information.estimators.tree_kernels import find_radii

        orders = np.argsort(points).astype(np.int32)
        known = _Space(points, orders)
        given = _Space(points[:n_context], orders[:n_context])
        radii = np.empty_like(points[0])
        for shift, source in np.ndindex(sums.shape):
            rolled = np.roll(sources[source], shifts[shift])[None]
            order = ((by_source[[source]] + shifts[shift]) % len(radii)).astype(np.int32)
            find_radii(*known.joined(rolled, order).tree, self.neighbours, self.excluded, radii)
            sums[shift, source] = (
                given.digamma_sum(radii, self.excluded)
                - given.joined(rolled, order).digamma_sum(radii, self.excluded)
                - known.digamma_sum(radii, self.excluded)
            )


class Sources:
    """Sources over [source, sample], with what all targets need to know of them."""

    def __init__(self, values: Array) -> None:
        self.values, self.orders = values, np.argsort(values)
        self.varies = (values != values[:, :1]).any(axis=1)


class _Space:
    """Points and their tree. ``orders`` sorts each variable."""

    def __init__(self, points: Array, orders: Array) -> None:
        from lesionlab.information.estimators.tree_kernels import plant

        self.points, self.orders = points, orders
        if len(points):
            self.tree = plant(points, orders)

    def joined(self, points: Array, orders: Array) -> "_Space":
        return _Space(np.vstack([self.points, points]), np.vstack([self.orders, orders]))

    def digamma_sum(self, radii: Array, excluded: Array) -> float:
        """The sum of digamma(1 + eligible samples within the radius), or 0 without variables."""
        from lesionlab.information.estimators.tree_kernels import count_in_tree, discount

        if not len(self.points):
            return 0
        counts = np.empty(len(radii), np.int32)
        count_in_tree(*self.tree, radii, counts)
        discount(self.points, radii, excluded, counts)
        return _digamma_of_one_more(len(radii))[counts].sum()


def _varying(variables: Sequence[Array]) -> list[Array]:
    return [values for values in variables if (values != values[0]).any()]


def _scan_is_faster(n_estimates: int, n_samples: int) -> bool:
    """Sixteen estimates by scanning cost as much as one by trees at about 1,000 samples."""
    return n_estimates / -(-n_estimates // 16) > (n_samples / 1000) ** 0.7


@lru_cache(4)
def _digamma_of_one_more(n_samples: int) -> Floats:
    """Indexed by a count below ``n_samples``."""
    return np.cumsum(np.append(-np.euler_gamma, 1 / np.arange(1, n_samples)))
