"""What can be lesioned. Every element is a set of synapses."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lesionlab.core.errors import InputError
from lesionlab.worlds.forager.agents import neuron_groups, neuron_names, source_names
from lesionlab.worlds.forager.encoding import SENSORS
from lesionlab.worlds.forager.simulation import Array

ElementChoice = str | Sequence[str] | Mapping[str, str | Sequence[str]]

ARROW = "->"
KINDS = ("neurons", "synapses", "recurrent-synapses", "groups")


@dataclass(frozen=True)
class Elements:
    names: tuple[str, ...]
    synapses: tuple[Array, ...]  # each one's flat indices into (source, neuron) weights
    members: Array  # (element, source): its neurons, or both ends of its synapses
    wired: tuple[bool, ...]  # whether it was named by synapses

    def descriptions(self) -> dict[str, Array]:
        """The schema's variables over (element, neuron).

        An element has ends if it is all the synapses from some neurons to some others.
        """
        ends = np.zeros((2, *self.members.shape), np.float32)
        for index in np.flatnonzero(self.wired):
            sources, targets = np.divmod(self.synapses[index], ends.shape[-1] - len(SENSORS))
            if len(set(sources)) * len(set(targets)) == len(sources):
                ends[0, index, sources] = ends[1, index, targets] = 1
        linked = {"element_source": ends[0], "element_target": ends[1]} if any(self.wired) else {}
        return {"element_member": self.members} | linked


def choose_elements(choice: ElementChoice, neurons: int) -> Elements:
    """Resolve one of `KINDS`, a list of parts, or named groups of parts.

    A part is a neuron or a sensor, which stands for all that it sends, or a synapse: ``n5->n2``.
    """
    groups = _named_groups(choice, neurons)
    index = {name: position for position, name in enumerate(source_names(neurons))}
    members = np.zeros((len(groups), len(index)), np.float32)
    synapses = []
    for member, (name, parts) in zip(members, groups.items(), strict=True):
        flat: set[int] = set()
        for part in parts:
            ends = [index.get(end.strip(), -1) for end in part.split(ARROW)]
            if min(ends) < 0 or len(ends) > 2 or max(ends[1:], default=0) >= neurons:
                raise InputError(
                    f"{part!r} is no part of this brain. Elements are {', '.join(KINDS)}, or made "
                    f"of {', '.join(index)} and synapses into neurons, such as 'n4{ARROW}n1'."
                )
            member[ends] = 1
            flat.update(ends[0] * neurons + target for target in ends[1:] or range(neurons))
        if not flat:
            raise InputError(f"The group {name!r} is empty.")
        synapses.append(np.array(sorted(flat)))
    wired = tuple(any(ARROW in part for part in parts) for parts in groups.values())
    return Elements(tuple(groups), tuple(synapses), members, wired)


def _named_groups(choice: ElementChoice, neurons: int) -> dict[str, list[str]]:
    if isinstance(choice, Mapping):
        pairs = [(str(name), _listed(parts)) for name, parts in choice.items()]
    elif isinstance(choice, str) and choice == "groups":
        of = dict(zip(source_names(neurons), neuron_groups(neurons), strict=True))
        pairs = [(group, [n for n in of if of[n] == group]) for group in dict.fromkeys(of.values())]
    else:
        targets = neuron_names(neurons)
        synapses = [f"{a}{ARROW}{b}" for a in source_names(neurons) for b in targets]
        kinds = dict(zip(KINDS, (targets, synapses, synapses[: neurons**2]), strict=False))
        parts = [part for name in _listed(choice) for part in kinds.get(name, [name])]
        pairs = [(part, [part]) for part in parts]
    if not pairs or len(dict(pairs)) < len(pairs):
        raise InputError("Name at least one element, and each only once.")
    return dict(pairs)


def _listed(parts: object) -> list[str]:
    several = isinstance(parts, Iterable) and not isinstance(parts, str)
    return [*map(str, parts)] if several else [str(parts)]  # type: ignore[call-overload]
