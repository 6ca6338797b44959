"""What can be lesioned. Every element is a set of synapses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError
from lesionlab.worlds.forager.agents import neuron_groups, neuron_names, source_names
from lesionlab.worlds.forager.encoding import SENSORS
from lesionlab.worlds.options import ARROW, check_distinct, listed

ElementChoice = str | Sequence[str] | Mapping[str, str | Sequence[str]]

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

    A part is a neuron or a sensor, which stands for all that it sends, a ``neuron_group``, or a
    synapse: ``n5->n2``.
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
                    f"of {', '.join(index)}, their groups and synapses into neurons, such as "
                    f"'n4{ARROW}n1'."
                )
            member[ends] = 1
            flat.update(ends[0] * neurons + target for target in ends[1:] or range(neurons))
        if not flat:
            raise InputError(f"The group {name!r} is empty.")
        synapses.append(np.array(sorted(flat)))
    wired = tuple(any(ARROW in part for part in parts) for parts in groups.values())
    return Elements(tuple(groups), tuple(synapses), members, wired)


def _named_groups(choice: ElementChoice, neurons: int) -> dict[str, list[str]]:
    """Each element's neurons, sensors and synapses."""
    sources, targets = source_names(neurons), neuron_names(neurons)
    groups: dict[str, list[str]] = {}
    for source, group in zip(sources, neuron_groups(neurons), strict=True):
        groups.setdefault(group, []).append(source)
    if isinstance(choice, Mapping):
        pairs = [(str(name), listed(parts)) for name, parts in choice.items()]
    else:
        synapses = [f"{source}{ARROW}{target}" for source in sources for target in targets]
        kinds = dict(
            zip(KINDS, (targets, synapses, synapses[: neurons**2], [*groups]), strict=True)
        )
        pairs = [(part, [part]) for name in listed(choice) for part in kinds.get(name, [name])]
    check_distinct("element", [name for name, _ in pairs])
    return {name: [n for part in parts for n in groups.get(part, [part])] for name, parts in pairs}
