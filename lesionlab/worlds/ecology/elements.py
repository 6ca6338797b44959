"""What can be lesioned in an ecology's brain: groups, neurons, pathways and synapses."""

from collections.abc import Sequence

import numpy as np

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.worlds.ecology.subject import Lesion, Species, Subject
from lesionlab.worlds.options import (
    ARROW,
    listed,
)

KINDS = ("groups", "pathways", "neurons", "synapses")
MAX_SYNAPSES = 2000


def element_names(choice: str | Sequence[str], species: Species) -> tuple[str, ...] | None:
    """The labels that all agents share, or None for neurons and synapses, which are numbered."""
    if isinstance(choice, str) and choice in ("neurons", "synapses"):
        return None
    targets = species.groups[len(species.inputs) :]
    pathways = tuple(f"{source}{ARROW}{target}" for source in species.groups for target in targets)
    kinds = {"groups": species.groups, "pathways": pathways}
    names = tuple(name for entry in listed(choice) for name in kinds.get(entry, [entry]))
    if not names or len(set(names)) < len(names) or set(names) - {*species.groups, *pathways}:
        raise InputError(
            f"elements must be one of {', '.join(KINDS)}, or distinct groups and pathways, such as "
            f"'green' and 'green{ARROW}turn', not {choice!r}. "
            f"The groups are {', '.join(species.groups)}."
        )
    return names


def are_links(choice: str | Sequence[str], names: Sequence[str] | None) -> bool:
    """Whether any element stands for synapses rather than for neurons."""
    return choice == "synapses" if names is None else any(ARROW in name for name in names)


class Elements:
    """One agent's elements. Each is the synapses from its sources to its targets.

    An element with no targets is its source neurons: all that they send, to the body too.
    """

    def __init__(
        self, subject: Subject, choice: str | Sequence[str], names: Sequence[str] | None
    ) -> None:
        identity = np.eye(subject.n_neurons, dtype=bool)
        if names is not None:
            ends = [name.partition(ARROW) for name in names]
            self.sources = np.array([subject.groups == source for source, _, _ in ends])
            is_link = np.array([bool(arrow) for _, arrow, _ in ends])
            self.targets = (
                np.array([subject.groups == end for _, _, end in ends]) & is_link[:, None]
            )
        elif choice == "neurons":
            self.sources, self.targets = identity, np.zeros_like(identity)
            is_link = np.zeros(len(identity), bool)
        else:
            pairs = np.unique([subject.source, subject.target], axis=1)
            if pairs.shape[1] > MAX_SYNAPSES:
                raise UndefinedError(f"it has over {MAX_SYNAPSES:,} synapses; lesion its pathways")
            self.sources, self.targets = identity[pairs[0]], identity[pairs[1]]
            is_link = np.ones(len(self.sources), bool)
        reached = self.targets[:, subject.target] | ~is_link[:, None]
        synapses = self.sources[:, subject.source] & reached
        neurons = self.sources & ~is_link[:, None]
        self.present = synapses.any(axis=1) | neurons.any(axis=1)
        if not self.present.any():
            raise UndefinedError("it has none of the elements")
        # Eight to a byte, because a brain can have thousands of elements and of synapses.
        self._parts = np.packbits(np.hstack([synapses, neurons])[self.present], axis=1)
        self._n_synapses, self._n_neurons = len(subject.source), subject.n_neurons

    def lesion(self, intact: Array) -> Lesion:
        """The lesion that a mask over the present elements describes."""
        packed = np.bitwise_or.reduce(self._parts[intact == 0], axis=0)
        parts = np.unpackbits(packed, count=self._n_synapses + self._n_neurons).view(bool)
        return Lesion(parts[: self._n_synapses], parts[self._n_synapses :])

    def descriptions(self) -> dict[str, Array]:
        """The schema's variables over (element, neuron), with NaN for absent elements."""
        is_link = self.targets.any(axis=1, keepdims=True)
        members = {
            "element_member": self.sources | self.targets,
            "element_source": self.sources & is_link,
            "element_target": self.targets,
        }
        return {name: np.where(self.present[:, None], of, np.nan) for name, of in members.items()}
