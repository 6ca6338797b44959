"""The ecology, a step at a time: the kernels move it, and this class sees to births and deaths."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from lesionlab.brains.lives import Life
from lesionlab.core.aliases import Array
from lesionlab.core.streams import derive_seed
from lesionlab.worlds.ecology import world_kernel
from lesionlab.worlds.ecology.body_kernel import grow_food
from lesionlab.worlds.ecology.brain_pool import BrainPool
from lesionlab.worlds.ecology.creation import Creator, heuristic_fitness
from lesionlab.worlds.ecology.genome import Genetics, Genome
from lesionlab.worlds.ecology.growth_kernel import grow
from lesionlab.worlds.ecology.recorder import TAPE_STEPS, Recorder
from lesionlab.worlds.ecology.records import (
    FATES,
    LOCKSTEP,
    MATING,
    N_OUTPUTS,
    SURVIVED,
    Rule,
    empty_habitat,
)
from lesionlab.worlds.ecology.settings import EcologySettings

State = dict[str, Array]


class Turnover(NamedTuple):
    """How many were born or created in a step, and how many died."""

    births: int
    deaths: int


class World:
    """A world that is empty until it is populated or restored.

    Agents' ids count from 1 in order of birth. Every random draw is keyed on an id or a step, so
    the state holds no generator.
    """

    def __init__(self, settings: EcologySettings, seed: int) -> None:
        self.settings, self.seed = settings, seed
        self.genetics = Genetics(settings)
        self.rule = Rule(settings.logistic_slope)
        # The dead keep their slots until the step's children, whom they may have sired, are born.
        self.habitat = empty_habitat(settings, 2 * settings.max_population)
        self.things = self.habitat.things
        self.pool = BrainPool(self.things, self.genetics.max_neurons)
        self.recorder = Recorder(len(self.things), self.genetics.max_neurons)
        self.creator = Creator(self.genetics)
        self.genomes = np.zeros((len(self.things), self.genetics.n_genes), np.uint8)
        self.living = np.empty(0, np.int64)
        self.step = self.n_born = self.n_recorded_deaths = 0
        self._matings = np.zeros(settings.max_population, MATING)
        self._food_key, self._noise_key = derive_seed(seed, "food"), derive_seed(seed, "noise")

    def populate(self) -> None:
        grow_food(self.habitat, self._food_key)
        for _ in range(self.settings.founders):
            self._add_agent(self.genetics.seed_genome(), "founder", self._next_stream("founder"))

    def advance(self, schedule: Turnover | None = None) -> Turnover:
        """Take a step. With a schedule it is passive: chance picks who dies and who breeds."""
        self.step += 1
        n_before, born_before = len(self.living), self.n_born
        self._control_population(passive=schedule is not None)
        habitat, living, brains = self.habitat, self.living, self.pool.brains
        tape, row = self.recorder.tape, (self.step - 1) % TAPE_STEPS
        occupied = self.things[: living.max() + 1]
        world_kernel.see_and_think(occupied, living, brains, self.rule, self._noise_key, tape, row)
        population = world_kernel.act_and_age(habitat, living, brains)
        n_matings = world_kernel.interact(habitat, living, population, self._matings)
        if schedule is not None:
            self._follow(schedule)
        for energy, mother, father in self._matings[:n_matings].tolist():
            self._add_child(mother, father, "mating", energy)
        self._remove_dead()
        while schedule is None and len(self.living) < self.settings.min_population:
            rng = self._next_stream("created")
            self._add_agent(self.creator.next_genome(rng), "created", rng)
        grow_food(habitat, self._food_key)
        self.recorder.after_step(self.step)
        births = self.n_born - born_before
        return Turnover(births, n_before + births - len(self.living))

    def finish(self) -> None:
        """End the lives of the survivors."""
        self.things["fate"][self.living] = SURVIVED
        self._remove_dead()

    def state(self) -> State:
        """All that `restore` needs to go on. The lives in progress are not in it."""
        return self.pool.state() | {
            "things": self.things.copy(),
            "laws": self.habitat.laws.copy(),
            "living": self.living.copy(),
            "genomes": self.genomes[self.living],
            "best_fitness": self.creator.fitness.copy(),
            "best_genomes": self.creator.genomes.copy(),
            "n_created": self.creator.n_created.copy(),
            "counters": np.array([self.step, self.n_born, self.n_recorded_deaths]),
        }

    def restore(self, state: Mapping[str, Array]) -> None:
        """Go on from a state. Only agents born from now on reach the recorder."""
        self.things[:], self.habitat.laws[:] = state["things"], state["laws"]
        self.pool.restore(state)
        self.living = state["living"].copy()
        self.genomes[self.living] = state["genomes"]
        self.creator.fitness[:] = state["best_fitness"]
        self.creator.genomes[:] = state["best_genomes"]
        self.creator.n_created[:] = state["n_created"]
        self.step, self.n_born, self.n_recorded_deaths = state["counters"].tolist()
        self.things["recorded"] = 0

    @property
    def next_recorded_agent(self) -> int:
        return self.n_born + 1 + -self.n_born % self.settings.record_every

    def oldest_recorded_agent(self) -> float:
        """The lowest id among the living that the settings ask to record."""
        agents = self.things["agent"][self.living]
        return min(agents[self._is_sampled(agents)], default=math.inf)

    def _control_population(self, *, passive: bool) -> None:
        """Life is dear above the founders' number and cheap below it."""
        laws, settings = self.habitat.laws[0], self.settings
        excess = len(self.living) - settings.founders
        if passive:
            laws["driven"] = laws["effort"] = 0
        elif excess > 0:
            laws["effort"] = laws["harm"] = 1
            headroom = settings.max_population - settings.founders
            laws["crowding"] = excess / headroom / settings.depletion_steps
        elif excess < 0:
            relief = -excess / (0.9 * (settings.founders - settings.min_population))
            laws["effort"] = laws["harm"] = max(1 - relief, 0)
            laws["crowding"] = 0

    def _follow(self, schedule: Turnover) -> None:
        if not any(schedule):
            return
        rng = np.random.default_rng(derive_seed(self.seed, "lockstep", self.step))
        shuffled = rng.permutation(self.living)
        victims, spared = shuffled[: schedule.deaths], shuffled[schedule.deaths :]
        self.things["fate"][victims] = LOCKSTEP
        candidates = spared if len(spared) >= 2 else shuffled
        for _ in range(schedule.births):
            mother, father = rng.choice(candidates, 2, replace=False)
            self._add_child(mother, father, "lockstep")

    def _next_stream(self, cause: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self.seed, cause, self.n_born + 1))

    def _add_child(self, mother: int, father: int, cause: str, energy: float | None = None) -> None:
        """A child of a mating lies between its parents, and has the energy that they gave."""
        rng = self._next_stream(cause)
        genome = self.genetics.child_genome(self.genomes[mother], self.genomes[father], rng)
        one, other = self.things[mother], self.things[father]
        pose = None
        if energy is None:
            energy = one["share"] * one["energy"] + other["share"] * other["energy"]
        else:
            forward = one["forward_y"] + other["forward_y"], one["forward_x"] + other["forward_x"]
            pose = (one["x"] + other["x"]) / 2, (one["y"] + other["y"]) / 2, math.atan2(*forward)
        self._add_agent(genome, cause, rng, (one["agent"], other["agent"]), energy, pose)

    def _add_agent(
        self,
        genome: Genome,
        cause: str,
        rng: np.random.Generator,
        parents: tuple[float, float] = (np.nan, np.nan),
        energy: float = np.inf,
        pose: tuple[float, float, float] | None = None,
    ) -> None:
        settings = self.settings
        slot = int(self.things["kind"].argmin())
        self.living = np.append(self.living, slot)
        self.genomes[slot] = genome
        self.n_born += 1
        body = self.things[slot]
        self.genetics.embody(body, genome)
        body["agent"] = self.n_born
        body["energy"] = body["reserve"] = min(energy, body["capacity"])
        body["mate_ready"] = 0 if cause == "founder" else settings.mate_wait
        side = settings.world_size
        body["x"], body["y"], body["heading"] = pose or rng.random(3) * (side, side, math.tau)

        plan = self.genetics.plan(self.genomes[slot])
        body["n_red"], body["n_green"], body["n_blue"] = colours = plan.counts[2:5, 0].tolist()
        body["n_inputs"] = n_inputs = 2 + sum(colours)
        n_neurons = int(plan.counts.sum())
        max_synapses = (n_neurons + n_inputs + N_OUTPUTS) * (n_neurons - n_inputs)
        growth_key, gestation_key = rng.integers(2**63, size=2).tolist()
        room = self.pool.reserve(slot, n_neurons, max_synapses)
        grow(plan, settings.max_learning_rate, growth_key, room)
        brain = self.pool.keep(slot, n_neurons)
        incept = brain.weight.copy()
        world_kernel.gestate(body, brain, self.rule, settings.gestation_steps, gestation_key)

        if self._is_sampled(self.n_born):
            body["recorded"] = 1
            life = Life(self.n_born, self.step, birth_cause=cause, parents=parents)
            life.genome, life.neuron_group = genome.copy(), plan.neuron_groups
            self.recorder.begin(slot, life, n_inputs, brain, incept)

    def _is_sampled(self, agent: Any) -> Any:
        return (agent - 1) % self.settings.record_every == 0

    def _remove_dead(self) -> None:
        dead = self.things["fate"][self.living] > 0
        for slot in self.living[dead].tolist():
            body = self.things[slot]
            fitness = heuristic_fitness(body)
            self.creator.remember(fitness, self.genomes[slot])
            self.n_recorded_deaths += self._is_sampled(int(body["agent"]))
            if body["recorded"]:
                self.recorder.end(slot, self.step, FATES[body["fate"]], fitness, self.pool[slot])
            self.things[slot] = 0
        self.living = self.living[~dead]
