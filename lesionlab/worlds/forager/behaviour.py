"""What foragers do: single lives, and the neurons that switch between exploring and grazing."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError, check_count
from lesionlab.core.streams import derive_seed
from lesionlab.mapping import map_agents
from lesionlab.schema import described, with_provenance
from lesionlab.worlds.forager import encoding as code
from lesionlab.worlds.forager.agents import join, source_names, text, unpack
from lesionlab.worlds.forager.settings import MAX_WORLDS, ForagerSettings
from lesionlab.worlds.forager.simulation import (
    Worlds,
    activations,
    draw_worlds,
    live,
    many_worlds,
    trace,
)

_CLAMPS = ("off", "on")
_PLACES = ("outside", "inside")
_CLAMPED_TURN_RATIO = 2
_INTACT_TURN_RATIO = 1.5
# Each mode alone must still forage, but worse than the two together.
_LEAST_KEPT, _MOST_KEPT = 0.1, 0.9
_LEAST_FIRING_CHANGE = 0.1


def forager_life(agents: xr.Dataset, *, seed: int = 0) -> xr.Dataset:
    """One world, and each forager's path through it.

    This is figure 1 of Segev, Aharonov, Meilijson and Ruppin, "High-dimensional analysis of
    evolutionary autonomous agents".

    Parameters
    ----------
    agents
        A forager archive, a selection of its agents, or the result of `forager_agent`.
    seed
        Draws the world and the start, which all agents share.

    Returns
    -------
    ``resource`` and ``food_zone`` over (y, x), as the life begins. ``path_x``, ``path_y``,
    ``path_heading``, ``path_eaten`` and ``activation`` along ``time``, from the start to the state
    after the last step. The ``fitness`` of this life.

    Examples
    --------
    >>> from lesionlab.worlds.forager.agents import forager_agent
    >>> life = forager_life(forager_agent(np.ones((9, 4))))
    >>> int((life.resource == 1).sum()), life.sizes["time"]
    (30, 151)
    """
    settings, inputs = unpack(agents)
    check_count("seed", seed, minimum=0)
    longer = settings.model_copy(update={"steps": settings.steps + 1})
    world = draw_worlds(longer, derive_seed(seed, "life"), 1)
    outputs = dict.fromkeys(("path_x", "path_y", "path_heading", "path_eaten"), ("time",))
    life = map_agents(
        partial(_one_life, world=world, food=settings.food),
        inputs,
        {**outputs, "activation": ("time", "neuron"), "fitness": ()},
        coords={"time": np.arange(longer.steps), "neuron": text(source_names(settings.neurons))},
    )
    cells = world.cells.reshape(world.width, world.width)[1:-1, 1:-1]
    life["resource"] = ("y", "x"), _worth(cells)
    life["food_zone"] = ("y", "x"), (cells & code.ZONE > 0).astype(np.float32)
    return with_provenance(described(life), "forager_life", seed=seed)


def _worth(cells: Array) -> Array:
    return np.select([cells & code.POISONED > 0, cells & code.ITEM > 0], [-1, 1]).astype(np.float32)


def _one_life(weight: Array, bias: Array, *, world: Worlds, food: int) -> dict[str, Any]:
    record = trace(join(weight, bias), world)[0]
    activation = activations(record, len(bias))
    position, here = record[:, code.POSITION], activation[:, len(bias)]
    vanished = (np.diff(position) == 0) & (np.diff(here) < 0)
    eaten = _worth(world.cells[0, position]) * np.append(vanished, False) + 0.0
    return {
        "path_x": position % world.width - 1,
        "path_y": position // world.width - 1,
        "path_heading": 90 * (record[:, code.AHEAD, None] == world.headings).argmax(axis=1),
        "path_eaten": eaten,
        "activation": activation,
        "fitness": float(eaten.sum()) / food,
    }


def command_neurons(agents: xr.Dataset, *, worlds: int = 1000, seed: int = 0) -> xr.Dataset:
    """Find the interneurons that switch a forager between exploring and grazing.

    Aharonov-Barki, Beker and Ruppin (2001, Neural Computation 13, 691-716) found that clamping
    such a neuron holds the agent in one mode. Explorers go straight and grazers turn, so each
    interneuron is clamped off and on, and turns are counted outside the food zone. A neuron
    qualifies if one clamp turns at least twice as often as the other, and each keeps 10% to 90% of
    the fitness. The intact agent must also use the switch: inside the zone it turns at least 1.5
    times as often as outside, and the neuron is in its grazing state for a tenth more of the time.

    Parameters
    ----------
    agents
        A forager archive, a selection of its agents, or the result of `forager_agent`.
    worlds, seed
        The lives behind each rate, and their seed.

    Returns
    -------
    ``command_neuron``, the name of the qualifying neuron with the highest ``command_score``, or
    an empty string; ``is_command``; and the evidence: ``clamped_turn_rate`` and
    ``clamped_fitness`` by ``clamp``, and the intact ``turn_rate`` and ``firing_rate`` by ``place``.

    Examples
    --------
    >>> from lesionlab.worlds.forager.agents import forager_agent
    >>> command_neurons(forager_agent(np.zeros((10, 5))), worlds=50).command_neuron.item()
    ''
    """
    settings, inputs = unpack(agents)
    check_count("worlds", worlds, maximum=MAX_WORLDS)
    check_count("seed", seed, minimum=0)
    if settings.zone_size == settings.world_size:
        raise InputError("There is no exploring to switch from: the food zone fills the world.")
    outputs = {
        "command_neuron": (),
        "is_command": ("neuron",),
        "command_score": ("neuron",),
        "clamped_turn_rate": ("neuron", "clamp"),
        "clamped_fitness": ("neuron", "clamp"),
        "turn_rate": ("place",),
        "firing_rate": ("neuron", "place"),
    }
    labels = {"neuron": source_names(settings.neurons), "clamp": _CLAMPS, "place": _PLACES}
    kernel = partial(_find_commands, settings=settings, count=worlds, seed=seed)
    coords = {dim: text(values) for dim, values in labels.items()}
    found = map_agents(kernel, inputs, outputs, coords=coords)
    return with_provenance(found, "command_neurons", worlds=worlds, seed=seed)


def _find_commands(
    weight: Array, bias: Array, *, settings: ForagerSettings, count: int, seed: int
) -> dict[str, Any]:
    weights = join(weight, bias)
    observe = partial(_observe, settings=settings, count=count, seed=derive_seed(seed, "commands"))
    fitness, turn_rate, firing_rate = observe(weights, firing=True)
    clamped = np.full((2, settings.neurons, len(_CLAMPS)), np.nan)
    for neuron in range(len(code.MOTORS), settings.neurons):
        for state in range(len(_CLAMPS)):
            held = weights.copy()
            held[:-1, neuron], held[-1, neuron] = 0, state
            score, turning, _ = observe(held, firing=False)
            clamped[:, neuron, state] = score, turning[0]
    kept, turns = clamped
    effect, change = np.diff(turns)[:, 0], np.diff(firing_rate)[:, 0]
    qualifies = (
        (turns.max(axis=1) >= _CLAMPED_TURN_RATIO * turns.min(axis=1))
        & ((kept > _LEAST_KEPT * fitness) & (kept < _MOST_KEPT * fitness)).all(axis=1)
        & (turn_rate[1] >= _INTACT_TURN_RATIO * turn_rate[0])
        & (np.sign(effect) * change >= _LEAST_FIRING_CHANGE)
    )
    best = np.where(qualifies, effect * change, 0).argmax()
    return {
        "command_neuron": source_names(settings.neurons)[best] if qualifies.any() else "",
        "is_command": qualifies,
        "command_score": effect * change,
        "clamped_turn_rate": turns,
        "clamped_fitness": kept,
        "turn_rate": turn_rate,
        "firing_rate": firing_rate,
    }


def _observe(
    weights: Array, *, settings: ForagerSettings, count: int, seed: int, firing: bool
) -> tuple[float, Array, Array]:
    """Fitness, and by place the turn rate and, if asked, each neuron's firing rate."""
    net, steps, turns = 0, np.zeros(2), np.zeros(2)
    spikes = np.zeros((settings.neurons, 2))
    for worlds in many_worlds(settings, seed, count):
        net += live(weights[None], worlds)[0, 0]
        record = trace(weights, worlds)
        inside = worlds.cells[0, record[:, :-1, code.POSITION]] & code.ZONE > 0
        turned = np.diff(record[..., code.AHEAD]) != 0
        values = activations(record[:, 1:], settings.neurons) if firing else None
        for place, there in enumerate((~inside, inside)):
            steps[place] += np.count_nonzero(there)
            turns[place] += np.count_nonzero(there & turned)
            if values is not None:
                spikes[:, place] += values[there].sum(axis=0)[: settings.neurons]
    steps[steps == 0] = np.nan
    return net / (count * settings.food), turns / steps, spikes / steps
