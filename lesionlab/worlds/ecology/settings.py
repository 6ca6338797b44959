"""The ecology's settings. The defaults are those of the runs that Lizier et al. studied."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from lesionlab.core.settings import Settings

Fraction = Annotated[float, Field(ge=0, le=1)]


def _check_rising(settings: Settings, lower: str, upper: str, *, strictly: bool = False) -> None:
    low, high = getattr(settings, lower), getattr(settings, upper)
    if low > high or (strictly and low == high):
        relation = "below" if strictly else "at most"
        raise ValueError(f"{lower} ({low}) must be {relation} {upper} ({high})")


class Wall(Settings):
    """A wall at ``x``, from ``bottom`` to ``top``, in fractions of the world's side."""

    x: Fraction
    bottom: Fraction = 0.1
    top: Fraction = 1.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_rising(self, "bottom", "top", strictly=True)
        return self


class Patch(Settings):
    """A rectangle, in fractions of the world's side, that takes a ``share`` of the new food."""

    left: Fraction = 0.0
    right: Fraction = 1.0
    bottom: Fraction = 0.0
    top: Fraction = 1.0
    share: float = Field(default=1.0, gt=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_rising(self, "left", "right")
        _check_rising(self, "bottom", "top")
        return self


class EcologySettings(Settings):
    """Everything but the seed that decides a run. The manual's ecology page explains each."""

    steps: int = Field(default=30_000, ge=1, le=10_000_000)
    record_every: int = Field(default=1, ge=1)
    snapshot_every: int = Field(default=1000, ge=1)

    founders: int = Field(default=180, ge=2)
    min_population: int = Field(default=90, ge=2)
    max_population: int = Field(default=300, le=10_000)
    depletion_steps: float = Field(default=125.0, gt=0)

    world_size: float = Field(default=100.0, ge=10, le=10_000)
    walls: tuple[Wall, ...] = Field(default=(Wall(x=0.3333), Wall(x=0.6667)), max_length=100)
    patches: tuple[Patch, ...] = Field(
        default=(Patch(bottom=0.9, share=0.2), Patch(top=0.4, share=0.8)), min_length=1
    )
    food_pieces: int = Field(default=90, ge=0, le=10_000)
    min_food_energy: float = Field(default=200.0, gt=0)
    max_food_energy: float = Field(default=1000.0, le=100_000)

    min_lifespan: int = Field(default=500, ge=1)
    max_lifespan: int = Field(default=1000, le=100_000)
    mate_wait: int = Field(default=25, ge=1, le=100_000)
    mate_energy: Fraction = 0.5
    damage_rate: float = Field(default=2.5, ge=0)
    min_mutation_rate: Fraction = 0.01
    max_mutation_rate: Fraction = 0.05

    max_colour_neurons: int = Field(default=16, ge=1, le=64)
    max_internal_groups: int = Field(default=5, ge=0, le=20)
    max_group_neurons: int = Field(default=16, ge=1, le=32)
    max_learning_rate: Fraction = 0.1
    logistic_slope: float = Field(default=0.5, gt=0)
    gestation_steps: int = Field(default=25, ge=0, le=10_000)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_rising(self, "min_population", "founders")
        _check_rising(self, "founders", "max_population")
        for quantity in ("food_energy", "lifespan", "mutation_rate"):
            _check_rising(self, f"min_{quantity}", f"max_{quantity}")
        return self
