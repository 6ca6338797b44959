"""Put one agent's files together, and keep whatever can be read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from lesionlab.brains.lives import (
    COLOURS,
    INTERNAL,
    Life,
    lives_dataset,
    neuron_roles,
    summed_by_pair,
)
from lesionlab.brains.worldfile import input_groups, output_groups
from lesionlab.readers.polyworld import brain_files
from lesionlab.readers.polyworld.brain_files import Header
from lesionlab.schema.recordings import STAGES

Content = TypeVar("Content")


@dataclass(frozen=True)
class Entry:
    """One agent: its files by kind, and what the logs say of it."""

    agent: int
    files: Mapping[str, Sequence[str]]
    facts: Mapping[str, Any]


@dataclass(frozen=True)
class Run:
    """What holds for every agent. ``n_outputs`` serves those whose own headers do not say."""

    folder: Path
    settings: Mapping[str, Any]
    finished: bool
    n_outputs: int

    def read_block(self, entries: Sequence[Entry]) -> xr.Dataset:
        readers = [_AgentReader(self, entry) for entry in entries]
        lives = [reader.read() for reader in readers]
        return lives_dataset(lives, skipped=["; ".join(reader.skipped) for reader in readers])


class _AgentReader:
    def __init__(self, run: Run, entry: Entry) -> None:
        self.run = run
        self.files = entry.files
        self.life = Life(entry.agent, **entry.facts)
        self.headers: list[Header] = []
        self.skipped: list[str] = []

    def read(self) -> Life:
        self._read_function()
        self._read_structure()
        self._name_neurons()
        genome = self._first_readable("genome", brain_files.read_genome)
        if genome is not None:
            self.life.genome = genome
        return self.life

    def _first_readable(self, kind: str, read: Callable[[str], Content]) -> Content | None:
        for name in self.files.get(kind, ()):
            try:
                return read(f"{self.run.folder}/{name}")
            except (ValueError, OSError) as error:
                self.skipped.append(f"{name}: {getattr(error, 'strerror', error)}")
        return None

    def _accept(self, header: Header) -> None:
        """Files that are misnamed, or come from another run, must not be mixed in."""
        if header.agent != self.life.agent:
            raise ValueError(f"its header names agent {header.agent}")
        if self.headers and header.n_neurons != self.headers[0].n_neurons:
            raise ValueError(f"it has {header.n_neurons} neurons, unlike the agent's other files")
        self.headers.append(header)

    def _read_function(self) -> None:
        life = self.life

        def read(path: str) -> brain_files.Function:
            function = brain_files.read_function(path)
            self._accept(function.header)
            if np.isnan(life.birth) and function.header.birth is not None:
                life.birth = function.header.birth
            if len(function.activation) >= len(life.activation):
                life.activation = function.activation
            if function.loss:
                # Raising sends the search on to the next copy, which may be whole.
                raise ValueError(f"{function.loss}, so rows after {len(life.activation)} are lost")
            return function

        function = self._first_readable("brainFunction", read)
        if function is None:
            return
        if function.fitness is not None:
            life.fitness = function.fitness
        elif self.run.finished:
            life.death_cause = "survived"
        ended = function.fitness is not None or self.run.finished
        if np.isnan(life.death) and ended and function.header.n_neurons:
            life.death = life.birth + len(function.activation)

    def _read_structure(self) -> None:
        def checked(kind: str, read: Callable[[str], Any]) -> Any:
            def read_and_accept(path: str) -> Any:
                header, *content = read(path)
                self._accept(header)
                return content

            return self._first_readable(kind, read_and_accept)

        life = self.life
        weights: dict[str, Any] = {}
        synapses: dict[str, Any] = {}
        for stage in ("birth", "incept", "death"):
            # Anatomy files from before the stages were named were written at death.
            kind = f"brainAnatomy_{stage}"
            kind = "brainAnatomy" if stage == "death" and kind not in self.files else kind
            if anatomy := checked(kind, brain_files.read_anatomy):
                weights[stage], life.bias = anatomy
            # Each stage lists the same synapses, so one list is enough beside the anatomies.
            if (not synapses or not anatomy) and (
                listed := checked(f"synapses_{stage}", brain_files.read_synapses)
            ):
                synapses[stage] = listed[0]
        if not weights and not synapses:
            return
        n_neurons = self.headers[0].n_neurons
        life.wiring = np.zeros((n_neurons, n_neurons), bool)
        life.weight = np.full((len(STAGES), n_neurons, n_neurons), np.nan, np.float32)
        for stage, (source, target, weight, _) in synapses.items():
            life.wiring |= summed_by_pair(source, target, None, n_neurons) > 0
            if stage not in weights:
                weights[stage] = summed_by_pair(source, target, weight, n_neurons)
        for stage, matrix in weights.items():
            # An inhibitory synapse too weak to print shows as -0.0000.
            life.wiring |= (matrix != 0) | np.signbit(matrix)
            life.weight[STAGES.index(stage)] = matrix
        if "birth" in synapses:
            columns = synapses["birth"]
            life.synapse_source, life.synapse_target = columns[:2]
            life.synapse_weight, life.synapse_rate = columns[2:]

    def _name_neurons(self) -> None:
        def stated(name: str) -> Any:
            values = (getattr(header, name) for header in self.headers)
            return next((value for value in values if value not in (None, ())), None)

        if not self.headers:
            return
        life, n_neurons, n_inputs = self.life, stated("n_neurons"), stated("n_inputs")
        if n_inputs is None:
            life.role = life.neuron_group = [""] * n_neurons
            return
        n_outputs = stated("n_outputs")
        if n_outputs is None:
            n_outputs = min(self.run.n_outputs, n_neurons - n_inputs)
        life.role = neuron_roles(n_neurons, n_inputs, n_outputs)
        life.neuron_group = [
            *self._input_names(n_inputs, stated("colours") or ()),
            *self._output_names(n_outputs),
            *[INTERNAL] * (n_neurons - n_inputs - n_outputs),
        ]

    def _input_names(self, n_inputs: int, colours: Sequence[range]) -> list[str]:
        if any(neurons.stop > n_inputs for neurons in colours):
            colours = ()
        n_single = colours[0].start if colours else 2
        singles = self._by_position(input_groups(self.run.settings)[: -len(COLOURS)], n_single, 2)
        names = (singles + [""] * n_inputs)[:n_inputs]
        for colour, neurons in zip(COLOURS, colours, strict=False):
            names[neurons.start : neurons.stop] = [colour] * len(neurons)
        return names

    def _output_names(self, n_outputs: int) -> list[str]:
        return self._by_position(output_groups(self.run.settings), n_outputs, 5)

    def _by_position(self, expected: Sequence[str], count: int, n_fixed: int) -> list[str]:
        """The expected names if the count fits, else only those that no setting can move."""
        if count == len(expected):
            return list(expected)
        # Sheets brains lose their unconnected neurons, so no position is certain.
        known = [] if self.run.settings.get("BrainArchitecture") == "Sheets" else expected[:n_fixed]
        return [*known, *[""] * count][:count]
