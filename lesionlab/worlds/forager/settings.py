"""The settings of a forager run."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from lesionlab.core.errors import check_choice
from lesionlab.core.settings import Settings
from lesionlab.worlds.forager.encoding import MAX_NEURONS, MAX_WEIGHT

MAX_WORLDS = 1_000_000
_MOST_WEIGHTS = 2**29

SettingsSource = Mapping[str, Any] | str | PathLike[str] | None


class ForagerSettings(Settings):
    """World, brain, genetic algorithm and what is recorded. The defaults are the tuned recipe."""

    world_size: int = Field(30, ge=2, le=250, description="Cells along a side, inside the walls.")
    zone_size: int = Field(10, ge=1, description="Cells along a side of the food zone.")
    food: int = Field(30, ge=1, description="Food items, all in the zone.")
    poison: int = Field(250, ge=0, description="Poison items, anywhere.")
    steps: int = Field(150, ge=1, le=10_000, description="Steps of a life.")

    neurons: int = Field(10, ge=4, le=MAX_NEURONS, description="Neurons, with the four motors.")
    bias: bool = Field(True, description="Whether each neuron has an evolved bias.")

    population: int = Field(1000, ge=2, le=100_000, description="Individuals in a generation.")
    generations: int = Field(3400, ge=1, le=1_000_000, description="Generations of each start.")
    starts: int = Field(4, ge=1, le=100, description="Independent starts; the best is archived.")
    worlds: int = Field(4, ge=1, le=1000, description="Lives on which an individual is scored.")
    late_worlds: int = Field(16, ge=1, le=1000, description="The same, in the late generations.")
    late_share: float = Field(0.12, ge=0, le=1, description="Share of generations that are late.")
    shared_worlds: bool = Field(True, description="Whether all individuals meet the same worlds.")
    selection: Literal["tournament", "proportional"] = Field(
        "tournament", description="How a parent is chosen."
    )
    tournament: int = Field(8, ge=1, le=1000, description="Individuals drawn for a tournament.")
    crossover: float = Field(0.5, ge=0, le=1, description="Chance that a child has two parents.")
    mutation_rate: float = Field(0.015, ge=0, le=1, description="Chance that a weight mutates.")
    mutation_size: int = Field(32, ge=1, le=2 * MAX_WEIGHT, description="Largest mutation.")
    initial_weight: int = Field(32, ge=0, le=MAX_WEIGHT, description="Largest founder's weight.")

    champions: int = Field(20, ge=1, le=100_000, description="Generations whose best is archived.")
    trials: int = Field(32, ge=1, le=1000, description="Recorded lives of each champion.")
    test_worlds: int = Field(5000, ge=1, le=MAX_WORLDS, description="Lives behind `fitness`.")
    lesion_worlds: int = Field(
        1000, ge=1, le=MAX_WORLDS, description="Lives behind each `performance`."
    )
    lesion_budget: int = Field(
        1024, ge=2, le=2**20, description="Lesion configurations: all if they fit, else random."
    )

    @model_validator(mode="after")
    def _check_room(self) -> Self:
        if self.zone_size > self.world_size:
            raise ValueError(f"zone_size ({self.zone_size}) exceeds world_size ({self.world_size})")
        if self.food > self.zone_size**2:
            raise ValueError(f"{self.food} food items do not fit the zone; raise zone_size")
        if self.food + self.poison > self.world_size**2:
            raise ValueError("the food and poison do not fit the world; lower poison")
        weights = self.starts * self.population * self.neurons * (self.neurons + 6)
        if weights > _MOST_WEIGHTS:
            raise ValueError(
                f"the starts would hold {weights:,} weights, and the limit is {_MOST_WEIGHTS:,}; "
                "lower population, starts or neurons"
            )
        return self


PRESETS: dict[str, dict[str, Any]] = {
    "tuned": {},
    # The paper gives the sizes. It does not state its operators, so those are guesses.
    "paper": {
        "population": 100,
        "generations": 30_000,
        "starts": 1,
        "worlds": 1,
        "late_share": 0.0,
        "shared_worlds": False,
        "bias": False,
        "selection": "proportional",
        "crossover": 0.35,
        "mutation_rate": 0.02,
        "mutation_size": 19,
    },
}


def gather_settings(preset: str, *sources: SettingsSource) -> ForagerSettings:
    check_choice("preset", preset, PRESETS)
    return ForagerSettings.gather(PRESETS[preset], *sources)
