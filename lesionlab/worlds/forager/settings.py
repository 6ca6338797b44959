"""The settings of a forager run."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from lesionlab.core.errors import check_choice
from lesionlab.core.settings import Settings
from lesionlab.worlds.forager.encoding import MAX_NEURONS, MAX_WEIGHT
from lesionlab.worlds.options import SettingsSource

MAX_WORLDS = 1_000_000
_MOST_WEIGHTS = 2**29
_MOST_ANCESTORS = 2**25


class ForagerSettings(Settings):
    """The defaults are the tuned recipe. The manual's forager page explains each setting."""

    world_size: int = Field(default=30, ge=2, le=250)
    zone_size: int = Field(default=10, ge=1)
    food: int = Field(default=30, ge=1)
    poison: int = Field(default=250, ge=0)
    steps: int = Field(default=150, ge=1, le=10_000)

    neurons: int = Field(default=10, ge=4, le=MAX_NEURONS)
    bias: bool = True

    population: int = Field(default=1000, ge=2, le=100_000)
    generations: int = Field(default=3400, ge=1, le=1_000_000)
    starts: int = Field(default=4, ge=1, le=100)
    worlds: int = Field(default=4, ge=1, le=1000)
    late_worlds: int = Field(default=16, ge=1, le=1000)
    late_share: float = Field(default=0.12, ge=0, le=1)
    shared_worlds: bool = True
    selection: Literal["tournament", "proportional"] = "tournament"
    tournament: int = Field(default=8, ge=1, le=1000)
    crossover: float = Field(default=0.5, ge=0, le=1)
    mutation_rate: float = Field(default=0.015, ge=0, le=1)
    mutation_size: int = Field(default=32, ge=1, le=2 * MAX_WEIGHT)
    initial_weight: int = Field(default=32, ge=0, le=MAX_WEIGHT)

    champions: int = Field(default=20, ge=1, le=100_000)
    record: Literal["champions", "line"] = "champions"
    trials: int = Field(default=32, ge=1, le=1000)
    test_worlds: int = Field(default=5000, ge=1, le=MAX_WORLDS)
    lesion_worlds: int = Field(default=1000, ge=1, le=MAX_WORLDS)
    lesion_budget: int = Field(default=1024, ge=2, le=2**20)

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
        if self.record == "line" and self.champions * self.population > _MOST_ANCESTORS:
            raise ValueError(
                f"a line is traced through champions x population ancestors, and the limit is "
                f"{_MOST_ANCESTORS:,}; lower champions"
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
