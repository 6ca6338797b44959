"""The brains of a population, with their synapses end to end so that memory follows their size."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lesionlab.core.aliases import Array
from lesionlab.worlds.ecology.records import Brain, Records

_SYNAPSE_FIELDS = ("source", "weight", "rate")


class BrainPool:
    """Each slot's record in ``things`` says where its brain lies."""

    def __init__(self, things: Records, max_neurons: int) -> None:
        self._first_synapse = things["first_synapse"]
        self._n_neurons = things["n_neurons"]
        self.brains = Brain.blank(0, (len(things), max_neurons))
        self._used = 0

    def __getitem__(self, slot: int) -> Brain:
        return self._view(slot, self._n_neurons[slot], self._n_synapses(slot))

    def reserve(self, slot: int, n_neurons: int, max_synapses: int) -> Brain:
        """Room to grow a brain in. `keep` then returns what it did not need."""
        if self._used + max_synapses > len(self.brains.source):
            self._pack(room=self._n_synapses(np.arange(len(self._n_neurons))).sum() + max_synapses)
        self._first_synapse[slot] = self._used
        return self._view(slot, n_neurons, max_synapses)

    def keep(self, slot: int, n_neurons: int) -> Brain:
        self._n_neurons[slot] = n_neurons
        self._used += int(self._n_synapses(slot))
        return self[slot]

    def state(self) -> dict[str, Array]:
        """Copies of the arrays. This moves the brains, so save the things after it."""
        self._pack(room=len(self.brains.source) - self._used)
        occupied = self._n_neurons > 0
        return {
            name: array[: self._used].copy() if name in _SYNAPSE_FIELDS else array[occupied]
            for name, array in self.brains._asdict().items()
        }

    def restore(self, state: Mapping[str, Array]) -> None:
        """Restore the things before this."""
        for name in ("ends", "bias", "activation"):
            getattr(self.brains, name)[self._n_neurons > 0] = state[name]
        self.brains = self.brains._replace(**{name: state[name].copy() for name in _SYNAPSE_FIELDS})
        self._used = len(self.brains.source)

    def _n_synapses(self, slot: Any) -> Any:
        n_neurons = self._n_neurons[slot]
        return self.brains.ends[slot, n_neurons - 1] * (n_neurons > 0)

    def _view(self, slot: int, n_neurons: int, n_synapses: int) -> Brain:
        source, weight, rate, ends, bias, activation = self.brains
        synapses = slice(self._first_synapse[slot], self._first_synapse[slot] + n_synapses)
        neurons = slot, slice(n_neurons)
        return Brain(
            *(source[synapses], weight[synapses], rate[synapses]),
            *(ends[neurons], bias[neurons], activation[neurons]),
        )

    def _pack(self, room: int) -> None:
        """Close the gaps that the dead have left, and leave room after the last brain."""
        counts = self._n_synapses(np.arange(len(self._n_neurons))).astype(np.int64)
        starts = np.cumsum(counts) - counts
        self._used = int(counts.sum())
        kept = np.repeat(self._first_synapse - starts, counts) + np.arange(self._used)
        self._first_synapse[:] = starts
        packed = {name: getattr(self.brains, name)[kept] for name in _SYNAPSE_FIELDS}
        self.brains = self.brains._replace(
            **{name: np.pad(array, (0, int(room))) for name, array in packed.items()}
        )
