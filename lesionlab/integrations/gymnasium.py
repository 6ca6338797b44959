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
from lesionlab.lesions.experiments.model import LesionModel

# Gymnasium's own array forms of environments, whose whole state is `state` and has no noise.
_VECTORISED = ("gymnasium.envs.classic_control.cartpole:CartPoleVectorEnv",)
_VECTORISED_COPIES = 8192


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
        masks, episodes = np.divmod(np.arange(len(first) * self.episodes), self.episodes)
        returns = np.empty(len(masks))
        with closing(self._open()) as worlds:
            for start in range(0, len(masks), worlds.most):
                part = slice(start, start + worlds.most)
                network = Network(agent, kept[first[masks[part]]])
                seeds = seed * self.episodes + episodes[part]
                returns[part] = self._play(network, worlds, worlds.reset(seeds))
        scores = returns.reshape(len(first), -1)[same.ravel()]
        return xr.DataArray(scores, dims=("configuration", "repeat"))

    def _open(self) -> "_Separate":
        if callable(self.environment):
            return _Separate(self.environment, self.copies)
        try:
            make = partial(gym.make, self.environment, disable_env_checker=True)
            worlds = _Separate(make, self.copies)
        except gym.error.Error as error:
            raise InputError(f"Gymnasium cannot make {self.environment}: {error}") from None
        if worlds.first.spec.vector_entry_point in _VECTORISED:
            return _Vectorised(lambda: worlds.first, _VECTORISED_COPIES)
        return worlds

    def _play(self, network: Network, worlds: "_Separate", seen: Array) -> Array:
        """Each copy's return. Copies that have finished are dropped once they are many."""
        limits = [self.steps, getattr(worlds.first.spec, "max_episode_steps", None)]
        if not any(limits):
            raise InputError("This environment has no time limit. Give one as steps=.")
        returns, playing = np.zeros(len(seen)), np.arange(len(seen))
        alive = np.ones(len(seen), bool)
        for _ in range(min(filter(None, limits))):
            inputs = seen if self.observe is None else np.asarray(self.observe(seen))
            if inputs.shape != (len(seen), len(network.inputs)):
                raise InputError(
                    f"The brain has {len(network.inputs)} inputs, but it is given "
                    f"{inputs.shape[-1]}. Say how it reads an observation with observe=."
                )
            actions = self._actions(network.step(inputs), worlds.first.action_space)
            seen, rewards, ended = worlds.step(actions, alive)
            returns[playing] += rewards * alive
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


class _Separate:
    """One environment for each copy of the brain."""

    def __init__(self, make: Callable[[], Any], most: int) -> None:
        self._make, self.most, self.first = make, most, make()
        self._all = [self.first]

    def reset(self, seeds: Indices) -> Array:
        self._all += [self._make() for _ in seeds[len(self._all) :]]
        self._playing = self._all[: len(seeds)]
        pairs = zip(self._playing, seeds.tolist(), strict=True)
        self._seen = self._flat([world.reset(seed=seed)[0] for world, seed in pairs])
        return self._seen.copy()

    def step(self, actions: Array, alive: Mask) -> tuple[Array, Array, Mask]:
        rewards, ended = np.zeros(len(alive)), ~alive
        each = actions.tolist() if actions.ndim == 1 else actions
        results = [self._playing[at].step(each[at]) for at in np.flatnonzero(alive).tolist()]
        seen, rewards[alive], terminated, truncated, _ = zip(*results, strict=True)
        self._seen[alive], ended[alive] = self._flat(seen), np.logical_or(terminated, truncated)
        return self._seen.copy(), rewards, ended

    def keep(self, copies: Indices) -> None:
        self._playing, self._seen = [self._playing[at] for at in copies], self._seen[copies]

    def close(self) -> None:
        for world in self._all:
            world.close()

    def _flat(self, seen: Any) -> Array:
        space = self.first.observation_space
        if not isinstance(space, gym.spaces.Box):
            seen = [gym.spaces.flatten(space, each) for each in seen]
        return np.array(seen).reshape(len(seen), -1)


class _Vectorised(_Separate):
    """All copies in one environment's arrays, each started as a separate one would be."""

    def reset(self, seeds: Indices) -> Array:
        distinct, which = np.unique(seeds, return_inverse=True)
        starts = [
            (self.first.reset(seed=seed)[0], self.first.unwrapped.state)
            for seed in distinct.tolist()
        ]
        seen, states = (np.array(each)[which] for each in zip(*starts, strict=True))
        self._start(states.T)
        return seen

    def step(self, actions: Array, alive: Mask) -> tuple[Array, Array, Mask]:
        return self._arrays.step(actions)[:3]  # type: ignore[no-any-return]

    def keep(self, copies: Indices) -> None:
        self._start(self._arrays.state[:, copies])

    def _start(self, state: Array) -> None:
        self._arrays: Any = gym.make_vec(self.first.spec.id, state.shape[1], "vector_entry_point")
        self._arrays.reset(seed=0)
        self._arrays.state = state


def _synapses_that_matter(network: Network) -> Mask:
    """Those on a path to an output."""
    needed = np.isin(np.arange(len(network.wiring)), network.outputs)
    while (more := network.wiring[:, needed].any(axis=1) & ~needed).any():
        needed |= more
    return network.wiring & needed
