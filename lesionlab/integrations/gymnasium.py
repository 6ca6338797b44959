"""Lesion stored brains in a Gymnasium environment."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import xarray as xr

from lesionlab.brains.network import Network
from lesionlab.core.aliases import Array, Indices, Mask
from lesionlab.core.errors import InputError, check_count
from lesionlab.integrations.gymnasium_copies import (
    VECTORISED,
    Separate,
    UnrepeatableError,
    Vectorised,
)
from lesionlab.lesions.experiments.model import LesionModel

Copies = Separate | Vectorised


@dataclass(frozen=True)
class GymnasiumModel(LesionModel):
    """A `LesionModel` that scores stored brains by their mean return in an environment.

    All configurations run side by side and start from the same seeds. A lesioned neuron or synapse
    sends 0. Brains need ``weight``, ``role`` and ``activation_function``, as the NEAT adapter
    stores them.

    Parameters
    ----------
    environment
        Its id, or a function that makes it, with any wrappers.
    episodes
        Episodes behind each score, which are its repeats. Episode ``n`` is reset with the seed
        ``seed * episodes + n``.
    steps
        The most steps of an episode, if fewer than the environment's own limit.
    action
        Turns outputs over (copy, output) into an action for each copy. By default a discrete
        action is the largest output, and a continuous one is the outputs, clipped to their bounds.
    observe
        Turns flat observations over (copy, feature) into the brain's inputs, if they differ.
    copies
        The most separate environments that are open at once.

    Examples
    --------
    >>> import lesionlab as ll
    >>> weight = np.zeros((5, 5))
    >>> weight[2:4, 4] = 1  # The pole's angle and its rate of turning drive the output.
    >>> brain = xr.Dataset({
    ...     "weight": (("source", "target"), weight),
    ...     "role": ("neuron", ["input"] * 4 + ["output"]),
    ...     "activation_function": ("neuron", [""] * 4 + ["identity"]),
    ...     "input_lag": ("neuron", [0] * 5),
    ... })
    >>> model = GymnasiumModel("CartPole-v1", steps=100, action=lambda out: out[:, 0] > 0)
    >>> (ll.lesion(brain, model=model, elements=[3]).performance == 100).values
    array([False,  True])
    """

    environment: str | Callable[[], Any]
    _: KW_ONLY
    episodes: int = 10
    steps: int | None = None
    action: Callable[[Array], Any] | None = None
    observe: Callable[[Array], Any] | None = None
    copies: int = 256

    def __post_init__(self) -> None:
        check_count("episodes", self.episodes)
        check_count("copies", self.copies)
        if self.steps is not None:
            check_count("steps", self.steps)
        if not (isinstance(self.environment, str) or callable(self.environment)):
            raise InputError("Give the environment's id, or a function that makes one.")

    def scorer(self, agent: xr.Dataset, seed: int) -> Callable[[Array], xr.DataArray]:
        """See `LesionModel`."""
        return partial(self._scores, agent, _synapses_that_matter(Network(agent)), seed)

    def _scores(self, agent: xr.Dataset, matters: Mask, seed: int, kept: Array) -> xr.DataArray:
        # Lesions that leave the same working brain are run once.
        outputs = kept[:, agent["role"].values == "output"].max(axis=2)
        working = np.hstack([kept[:, matters], outputs])
        _, first, same = np.unique(working, axis=0, return_index=True, return_inverse=True)
        episodes, masks = np.divmod(np.arange(self.episodes * len(first)), len(first))
        returns, seeds = np.empty(len(masks)), seed * self.episodes + episodes
        with closing(self._open()) as worlds:
            for start in range(0, len(masks), worlds.most):
                part = slice(start, start + worlds.most)
                play = partial(self._play, agent, kept[first[masks[part]]], worlds, seeds[part])
                try:
                    returns[part] = play()
                except UnrepeatableError:
                    worlds.shares = False
                    returns[part] = play()
        scores = returns.reshape(self.episodes, -1).T[same.ravel()]
        return xr.DataArray(scores, dims=("configuration", "repeat"))

    def _open(self) -> Copies:
        if callable(self.environment):
            return Separate(self.environment(), self.environment, self.copies)
        make = partial(gym.make, self.environment, disable_env_checker=True)
        try:
            first: Any = make()
        except gym.error.Error as error:
            raise InputError(f"Gymnasium cannot make {self.environment}: {error}") from None
        if first.spec.vector_entry_point in VECTORISED:
            return Vectorised(first)
        return Separate(first, make, self.copies)

    def _play(self, agent: xr.Dataset, kept: Array, worlds: Copies, seeds: Indices) -> Array:
        """Each copy's return. Copies that have finished are dropped once they are many."""
        limits = [self.steps, getattr(worlds.first.spec, "max_episode_steps", None)]
        if not any(limits):
            raise InputError("This environment has no time limit. Give one as steps=.")
        network, seen = Network(agent, kept), worlds.reset(seeds)
        returns, playing = np.zeros(len(seen)), np.arange(len(seen))
        alive = np.ones(len(seen), bool)
        space = worlds.first.action_space
        for _ in range(min(filter(None, limits))):
            inputs = seen if self.observe is None else np.asarray(self.observe(seen))
            if inputs.shape != (len(seen), len(network.inputs)):
                raise InputError(
                    f"The brain has {len(network.inputs)} inputs, but it is given "
                    f"{inputs.shape[-1]}. Say how it reads an observation with observe=."
                )
            actions = self._actions(network.step(inputs), space)
            seen, rewards, ended = worlds.step(actions, alive)
            returns[playing] += np.where(alive, rewards, 0)
            alive &= ~ended
            if not (count := np.count_nonzero(alive)):
                break
            if count <= len(alive) // 2:
                left = np.flatnonzero(alive)
                network.keep(left)
                worlds.keep(left)
                playing, seen, alive = playing[left], seen[left], alive[left]
        return returns

    def _actions(self, outputs: Array, space: Any) -> Array:
        if self.action is not None:
            actions = self.action(outputs)
        elif isinstance(space, gym.spaces.Discrete) and outputs.shape[1] == space.n:
            actions = outputs.argmax(axis=1) + space.start
        elif isinstance(space, gym.spaces.Box) and outputs.shape[1] == space.low.size:
            actions = outputs.clip(space.low.ravel(), space.high.ravel())
        else:
            actions = ()
        if np.size(actions) != len(outputs) * math.prod(space.shape or ()):
            raise InputError(
                f"Say how {outputs.shape[1]} output(s) choose an action in {space}, for all copies "
                "at once, as in action=lambda outputs: outputs[:, 0] > 0.5."
            )
        return np.asarray(actions, space.dtype).reshape(len(outputs), *space.shape or ())


def _synapses_that_matter(network: Network) -> Mask:
    """Those on a path to an output."""
    needed = np.isin(np.arange(len(network.wiring)), network.outputs)
    while (more := network.wiring[:, needed].any(axis=1) & ~needed).any():
        needed |= more
    return network.wiring & needed
