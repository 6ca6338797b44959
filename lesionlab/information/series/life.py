"""One agent's recording without its padding."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Array, Floats, Indices, Mask
from lesionlab.core.errors import UndefinedError


class Life(NamedTuple):
    """The steps and neurons that hold any value, with trials laid end to end.

    ``steps`` and ``neurons`` are their positions in the padded array. ``age`` counts the complete
    steps that lead up to each one without a break, and is -1 where some neuron lacks a value.
    ``n_times`` is the padded length of a trial.
    """

    values: Array
    steps: Indices
    neurons: Indices
    age: Indices
    n_times: int

    @classmethod
    def of(cls, activation: Array, follows: Mask) -> Self:
        from lesionlab.information.series.life_kernels import survey

        if not activation.size:
            raise UndefinedError("no activation was recorded")
        values = as_floats(activation).reshape(-1, activation.shape[-1])
        finite, steps, neurons, age = survey(values, follows.copy())
        if not finite:
            raise UndefinedError("the activation holds an infinite value")
        if not len(steps):
            raise UndefinedError("no activation was recorded")
        if len(steps) * len(neurons) < values.size:
            values = cut(values, steps, neurons)
        return cls(values, steps, neurons, age, len(follows))

    def of_columns(self, columns: Indices) -> "Life":
        """The life of some neurons, in the given order."""
        values = as_floats(self.values.take(columns, axis=1))
        return self._replace(values=values, neurons=self.neurons[columns])

    def of_rows(self, rows: slice | Indices) -> "Life":
        values = as_floats(self.values[rows])
        return Life(values, self.steps[rows], self.neurons, self.age[rows], self.n_times)

    def until(self, row: int) -> "Life":
        return self.of_rows(slice(row))

    @property
    def has_trials(self) -> bool:
        """Whether there is more than one trial."""
        return self.steps.item(0) // self.n_times != self.steps.item(-1) // self.n_times

    def trial_keys(self) -> NDArray[np.uint64]:
        """A hash of each padded trial's content, whatever the order of trials and of neurons."""
        from lesionlab.information.series.life_kernels import hash_trials

        trial, time = np.divmod(self.steps, self.n_times)
        hashes = np.zeros((trial.max() + 1, len(self.neurons)), np.uint64)
        keys = np.zeros(len(hashes), np.uint64)
        hash_trials(self.values, trial, time - time.min(), hashes, keys)
        return keys

    def columns_of(self, positions: list[int]) -> list[int]:
        """The columns of ``values`` for some positions in the padded array."""
        recorded = self.neurons.tolist()
        if not set(positions).issubset(recorded):
            raise UndefinedError("a neuron that the options name was not recorded")
        return [recorded.index(position) for position in positions]

    def samples(self, reach: int) -> Indices:
        """The rows of ``values`` from which a sample can look ``reach`` steps back."""
        rows = (self.age >= reach).nonzero()[0]
        if len(rows) < 2:
            raise UndefinedError(
                f"the life is too short: two samples take {reach + 2} steps without a gap"
            )
        return rows


def cut(values: Array, rows: Indices, columns: Indices) -> Array:
    """The given rows and columns, whose positions rise."""
    return as_floats(values[_as_slice(rows)][:, _as_slice(columns)])


def _as_slice(positions: Indices) -> slice | Indices:
    return slice(len(positions)) if positions[-1] == len(positions) - 1 else positions


def as_floats(values: Array) -> Array:
    """Contiguous, read-only floats, so that kernels compile for few types."""
    dtype = np.float32 if values.dtype.char in "f?bBhHe" else np.float64
    values = np.ascontiguousarray(values, dtype).view()
    values.setflags(write=False)
    return values


def by_content(values: Array) -> Floats:
    """A key for each column, by which lots can fall to neurons whatever their order."""
    return np.einsum("i,ij->j", np.sqrt(np.arange(len(values)) + 1), values)


def spread(values: Array, *positions: Indices) -> Array:
    """Put ``values`` back at their rising ``positions`` along each axis, with NaN between."""
    shape = tuple([at.item(-1) + 1 for at in positions])
    if shape == values.shape:
        return values
    padded = np.full(shape, np.nan)
    padded[np.ix_(*positions)] = values
    return padded
