"""What can be lesioned in an agent, and the elements that a user makes of it."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array, Indices, Mask
from lesionlab.core.errors import InputError, UndefinedError

ElementChoice = str | Sequence[Hashable] | Mapping[str, Hashable | Sequence[Hashable]] | None

ARROW = "->"
SYNAPSE_KINDS = ("synapses", "recurrent-synapses")
KINDS = ("neurons", *SYNAPSE_KINDS, "groups", "pathways")
MAX_SYNAPSES = 2000

# A neuron or a group, as its sources and None; or the synapses from sources to targets.
Piece = tuple[Sequence[int], Sequence[int] | None]


@dataclass(frozen=True)
class Parts:
    """A brain's neurons and synapses or, without ``wiring``, any parts that have labels."""

    labels: Sequence[Any]
    wiring: Mask | None = None
    groups: Mapping[str, Sequence[int]] = field(default_factory=dict)
    inputs: Sequence[int] = ()
    kinds: Mapping[str, Sequence[str]] = field(default_factory=dict)  # In place of the usual ones.
    own_labels: bool = False  # Whether other agents have other labels at these positions.

    @classmethod
    def of_brain(cls, agent: xr.Dataset) -> Self:
        """From whichever variables of the data model the agent has."""
        dim = next((dim for dim in ("source", "neuron") if agent.sizes.get(dim)), None)
        if dim is None:
            raise UndefinedError("it has no neurons to lesion")
        n = agent.sizes[dim]
        values = {name: variable.values for name, variable in agent.variables.items()}
        labels = values.get("neuron_id", values.get(dim, np.arange(n)))
        if labels.dtype.kind == "f" and (labels == np.rint(labels)).all():
            labels = labels.astype(np.int64)  # Padding had made them floats.
        wiring = np.zeros((n, n), bool)
        if name := next((name for name in ("wiring", "weight") if name in values), None):
            links = agent.variables[name].transpose(..., "source", "target").values
            wiring = (np.abs(links.reshape(-1, n, n)) > 0).any(axis=0)
        group = values.get("neuron_group", np.array([]))
        return cls(
            labels.tolist(),
            wiring,
            {name: np.flatnonzero(group == name).tolist() for name in group if name},
            np.flatnonzero(values.get("role", np.array([])) == "input").tolist(),
            own_labels="neuron_id" in values or np.array_equal(labels, np.arange(n)),
        )

    def of_kind(self, kind: Hashable) -> Sequence[tuple[Any, list[Piece]]]:
        """The elements of one of `KINDS`, or else the one element of this name."""
        if kind in self.kinds:
            return [(name, self.find(name)) for name in self.kinds[str(kind)]]
        if kind is None or (kind == "neurons" and self.wiring is not None):
            return [(label, [([at], None)]) for at, label in enumerate(self.labels)]
        if self.wiring is None or kind not in KINDS:
            return [(kind, self.find(kind))]
        if kind == "groups":
            return [(name, [(members, None)]) for name, members in self.groups.items()]
        if kind == "pathways":
            targets = [name for name, of in self.groups.items() if set(of).difference(self.inputs)]
            names = map(ARROW.join, product(self.groups, targets))
            return [(name, self.find(name)) for name in names]
        pairs = np.argwhere(self.wiring).tolist()
        if self.own_labels and len(pairs) > MAX_SYNAPSES:
            raise UndefinedError(f"it has over {MAX_SYNAPSES:,} synapses; lesion its pathways")
        return [
            (f"{self.labels[source]}{ARROW}{self.labels[target]}", [([source], [target])])
            for source, target in pairs
            if kind == "synapses" or source not in self.inputs
        ]

    def find(self, name: Hashable) -> list[Piece]:
        """What a name stands for; nothing, if it is unknown."""
        if (members := self._known.get(str(name))) is not None:
            return [(members, None)]
        sources, _, targets = (self._known.get(end.strip()) for end in str(name).partition(ARROW))
        if sources is None or targets is None or self.wiring is None:
            return []
        return [] if targets and set(targets) <= set(self.inputs) else [(sources, targets)]

    @cached_property
    def _known(self) -> dict[str, Sequence[int]]:
        return {**self.groups, **{str(label): [at] for at, label in enumerate(self.labels)}}

    def cells(self, sources: Sequence[int], targets: Sequence[int] | None) -> list[int]:
        """The flat positions of a piece in a mask. A neuron is its whole row."""
        if self.wiring is None:
            return list(sources)
        n = len(self.labels)
        if targets is None:
            return [source * n + target for source in sources for target in range(n)]
        return [s * n + t for s in sources for t in targets if self.wiring[s, t]]


class Elements:
    """One agent's elements. Those that it lacks have names, but no cells in a mask."""

    def __init__(self, parts: Parts, choice: ElementChoice) -> None:
        if isinstance(choice, Mapping):
            wanted = {str(name): listed(members) for name, members in choice.items()}
            if empty := [name for name, members in wanted.items() if not members]:
                raise InputError(f"The group {empty[0]!r} is empty.")
            entries = [member for members in wanted.values() for member in members]
        else:
            entries = listed(choice)
        if not all(isinstance(entry, Hashable) for entry in entries):
            raise InputError("Give groups as a mapping, such as {'eyes': [0, 1], 'legs': [2, 3]}.")
        found = {entry: parts.of_kind(entry) for entry in entries}
        if isinstance(choice, Mapping):
            elements = [
                (name, [piece for each in members for _, of in found[each] for piece in of])
                for name, members in wanted.items()
            ]
        else:
            elements = [element for entry in entries for element in found[entry]]
        self.parts, self.names = parts, [name for name, _ in elements]
        if not entries or len(set(map(str, self.names))) < len(self.names):
            raise InputError("Name at least one element, and each only once.")
        self.unknown = {entry for entry, named in found.items() if named and not named[0][1]}
        one_by_one = len(entries) == 1 and entries[0] in (None, "neurons", *SYNAPSE_KINDS)
        self.numbered = parts.own_labels and one_by_one and not isinstance(choice, Mapping)
        self._pieces = [pieces for _, pieces in elements]
        self._cells = [
            np.array([cell for piece in pieces for cell in parts.cells(*piece)], np.intp)
            for pieces in self._pieces
        ]
        self.present: Indices = np.flatnonzero([len(cells) for cells in self._cells])
        self.has_links = any(ends is not None for of in self._pieces for _, ends in of)
        self.shape = (len(parts.labels),) if parts.wiring is None else parts.wiring.shape

    def masks(self, intact: Array) -> Array:
        """The model's masks, for states over (configuration, present element)."""
        if self._owners is not None:
            states = np.column_stack([intact, np.ones(len(intact))])
            return states.take(self._owners, axis=1).reshape(-1, *self.shape)
        kept = np.ones((math.prod(self.shape), len(intact)))
        for at, states in zip(self.present, intact.T, strict=True):
            kept[self._cells[at]] *= states
        return np.ascontiguousarray(kept.T).reshape(-1, *self.shape)

    @cached_property
    def _owners(self) -> Indices | None:
        """Each cell's place among the present elements, or -1; nothing if elements share cells."""
        cells = np.concatenate(self._cells)
        if len(np.unique(cells)) < len(cells):
            return None
        owners = np.full(math.prod(self.shape), -1)
        sizes = [len(self._cells[at]) for at in self.present]
        owners[cells] = np.repeat(np.arange(len(sizes)), sizes)
        return owners

    def descriptions(self) -> dict[str, Array]:
        """The schema's variables over (present element, neuron).

        An element has ends if it is all the synapses from some neurons to some others.
        """
        if self.parts.wiring is None:
            return {}
        member, source, target = np.zeros((3, len(self.present), self.shape[0]), np.float32)
        for row, at in enumerate(self.present):
            sources = list({each for ends, _ in self._pieces[at] for each in ends})
            targets = list({each for _, ends in self._pieces[at] for each in ends or ()})
            member[row, sources + targets] = 1
            if set(self.parts.cells(sources, targets)) == set(self._cells[at]):
                source[row, sources] = target[row, targets] = 1
        return {"element_member": member, "element_source": source, "element_target": target}


def listed(names: Any) -> list[Any]:
    """One name or several, as a list."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [names]
    if isinstance(names, set | frozenset):
        return sorted(names, key=str)
    return np.ravel(np.asarray(names)).tolist() if hasattr(names, "dtype") else list(names)
