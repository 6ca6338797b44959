"""The arrays that Python and the kernels share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Floats, Singles
from lesionlab.worlds.ecology.settings import EcologySettings, Patch

Records = NDArray[np.void]
Record = Any

VACANT, AGENT, FOOD, WALL = range(4)
KINDS = ("", "agent", "food", "wall")

ALIVE, STARVATION, OLD_AGE, FIGHT, LOCKSTEP, SURVIVED = range(6)
FATES = ("", "starvation", "old age", "fight", "lockstep", "survived")

N_OUTPUTS = 7
N_PIXELS = 22

# The corners of each kind, clockwise, as (rightward, forward) in units of width and length.
N_CORNERS = np.array([0, 6, 4, 2])
OUTLINES = np.full((len(KINDS), 6, 2), np.nan)
OUTLINES[AGENT, :3] = (-0.28125, 0.375), (-0.25, 0.5), (0.25, 0.5)
OUTLINES[AGENT, 3:] = (0.28125, 0.375), (0.5, -0.5), (-0.5, -0.5)
OUTLINES[FOOD, :4] = (-0.5, 0.5), (0.5, 0.5), (0.5, -0.5), (-0.5, -0.5)
OUTLINES[WALL, :2] = (0, 0.5), (0, -0.5)
N_NOSE_EDGES = 3

# Polyworld's retina looks slightly upward, so each kind vanishes beyond its depth.
SIGHT = np.array([0, 25.1, 125.7, 150])
FOOD_COLOUR, WALL_COLOUR = 0x339933, 0x594026


def _record(floats: str, integers: str = "") -> np.dtype[np.void]:
    fields = [(name, "f8") for name in floats.split()] + [(name, "i8") for name in integers.split()]
    return np.dtype(fields, align=True)


# A wall, a piece of food or an agent. Colours are 0xRRGGBB, and a vacant slot is all zeros.
THING = _record(
    "x y radius sight forward_x forward_y width length heading focus eating mating fighting "
    "energy reserve capacity strength size top_speed share identity eaten travelled",
    "kind colour nose agent fate age lifespan mate_ready matings "
    "n_red n_green n_blue n_inputs n_neurons first_synapse recorded",
)

# ``effort`` scales what behaviour costs, ``harm`` what wounds cost, and ``crowding`` is the share
# of its capacity that each agent loses in a step. ``driven`` is 0 in a passive run.
LAWS = _record(
    "world_size min_food_energy max_food_energy mate_energy damage_rate effort harm crowding",
    "n_walls n_food min_population max_population mate_wait driven",
)

# ``up_to`` is the summed share of this patch and those before it.
PATCH = _record("left right bottom top up_to")

MATING = _record("energy", "mother father")


class Rule(NamedTuple):
    """The constants of neural dynamics."""

    slope: float
    max_weight: float = 8.0
    decay: float = 0.99
    learning: bool = True


class Brain(NamedTuple):
    """Synapses are sorted by target, and those of neuron ``i`` end at ``ends[i]``.

    A whole population has the same form, with its synapses end to end and a row of each of the
    other arrays for each slot.
    """

    source: NDArray[np.uint16]
    weight: Singles
    rate: Singles
    ends: NDArray[np.uint32]
    bias: Floats
    activation: Floats

    @classmethod
    def blank(cls, n_synapses: int, neurons: int | tuple[int, int]) -> "Brain":
        return cls(
            np.zeros(n_synapses, np.uint16),
            np.zeros(n_synapses, np.float32),
            np.zeros(n_synapses, np.float32),
            np.zeros(neurons, np.uint32),
            np.zeros(neurons),
            np.zeros(neurons),
        )


class Habitat(NamedTuple):
    """``things`` holds the walls, then the food, then slots for agents. ``laws`` has one row."""

    things: Records
    laws: Records
    patches: Records


def empty_habitat(settings: EcologySettings, n_slots: int) -> Habitat:
    """A world with its walls, and with room for its food and for ``n_slots`` agents."""
    laws = np.zeros(1, LAWS)
    for name in set(LAWS.names or ()) & set(EcologySettings.model_fields):
        laws[name] = getattr(settings, name)
    laws["n_walls"], laws["n_food"] = len(settings.walls), settings.food_pieces
    laws["effort"] = laws["harm"] = laws["driven"] = 1
    things = np.zeros(len(settings.walls) + settings.food_pieces + n_slots, THING)
    for thing, wall in zip(things, settings.walls, strict=False):
        length = (wall.top - wall.bottom) * settings.world_size
        thing["x"] = wall.x * settings.world_size
        thing["y"] = wall.bottom * settings.world_size + length / 2
        thing["length"], thing["radius"], thing["forward_y"] = length, length / 2, 1
        thing["kind"], thing["sight"] = WALL, SIGHT[WALL]
        thing["colour"] = thing["nose"] = WALL_COLOUR
    food = things[len(settings.walls) :][: settings.food_pieces]
    food["kind"], food["sight"], food["forward_y"] = FOOD, SIGHT[FOOD], 1
    food["colour"] = food["nose"] = FOOD_COLOUR
    return Habitat(things, laws, _patch_records(settings.patches, settings.world_size))


def _patch_records(patches: Sequence[Patch], world_size: float) -> Records:
    records = np.zeros(len(patches), PATCH)
    for side in ("left", "right", "bottom", "top"):
        records[side] = [getattr(patch, side) * world_size for patch in patches]
    shares = np.cumsum([patch.share for patch in patches])
    records["up_to"] = shares / shares[-1]
    return records
