"""Many episodes of one Gymnasium environment, which step together."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from lesionlab.core.aliases import Array, Indices, Mask

# Gymnasium's own array forms of environments, whose whole state is `state` and has no noise.
VECTORISED = ("gymnasium.envs.classic_control.cartpole:CartPoleVectorEnv",)


class UnrepeatableError(Exception):
    """The environment has noise that its seed does not fix."""


@dataclass(eq=False)
class _Episode:
    world: Any
    seed: int
    seen: Any
    actions: list[Any] = field(default_factory=list)


class Separate:
    """Ordinary environments. Copies share one for as long as they have done the same."""

    def __init__(self, first: Any, make: Callable[[], Any], most: int) -> None:
        self.first, self._make, self.most = first, make, most
        self._all, self.shares = [first], True

    def reset(self, seeds: Indices) -> Array:
        self._idle = list(self._all)
        if self.shares:
            started = {seed: self._begin(seed) for seed in set(seeds.tolist())}
            self._episodes = [started[seed] for seed in seeds.tolist()]
        else:
            self._episodes = [self._begin(seed) for seed in seeds.tolist()]
        return self._flat([episode.seen for episode in self._episodes])

    def step(self, actions: Array, alive: Mask) -> tuple[Array, Array, Mask]:
        """Observations, rewards and ends. Those of copies that are not alive mean nothing."""
        each: Any = actions.tolist() if actions.ndim == 1 else actions
        keys = each if actions.ndim == 1 else list(map(bytes, actions))
        branches: dict[tuple[_Episode, Any], list[int]] = {}
        for at in np.flatnonzero(alive).tolist():
            branches.setdefault((self._episodes[at], keys[at]), []).append(at)
        moves: dict[_Episode, Any] = {}
        branch = [0] * len(alive)
        for number, ((shared, _), copies) in enumerate(branches.items()):
            episode = self._repeated(shared) if shared in moves else shared
            moves[episode] = each[copies[0]]
            for at in copies:
                self._episodes[at], branch[at] = episode, number
        rewards, ended = [], []
        for episode, action in moves.items():
            episode.actions.append(action)
            episode.seen, reward, terminated, truncated, _ = episode.world.step(action)
            rewards.append(float(reward))
            ended.append(terminated or truncated)
            if ended[-1]:
                self._idle.append(episode.world)
        seen, rows = self._flat([episode.seen for episode in moves]), np.array(branch)
        return seen[rows], np.array(rewards)[rows], np.array(ended, bool)[rows]

    def keep(self, copies: Indices) -> None:
        self._episodes = [self._episodes[at] for at in copies]

    def close(self) -> None:
        for world in self._all:
            world.close()

    def _begin(self, seed: int) -> _Episode:
        if not self._idle:
            self._all.append(self._make())
            self._idle.append(self._all[-1])
        world = self._idle.pop()
        return _Episode(world, seed, world.reset(seed=seed)[0])

    def _repeated(self, original: _Episode) -> _Episode:
        """The episode so far in another environment. Few environments can be copied outright."""
        episode = self._begin(original.seed)
        episode.actions = list(original.actions)
        for action in episode.actions:
            episode.seen, _, terminated, truncated, _ = episode.world.step(action)
            if terminated or truncated:
                raise UnrepeatableError
        if not np.array_equal(*self._flat([episode.seen, original.seen])):
            raise UnrepeatableError
        return episode

    def _flat(self, seen: list[Any]) -> Array:
        space = self.first.observation_space
        if not isinstance(space, gym.spaces.Box):
            seen = [gym.spaces.flatten(space, each) for each in seen]
        return np.array(seen).reshape(len(seen), -1)


class Vectorised:
    """All copies in the arrays of one environment, each started as a separate one would be."""

    most, shares = 8192, False

    def __init__(self, first: Any) -> None:
        self.first, self.close = first, first.close

    def reset(self, seeds: Indices) -> Array:
        distinct, which = np.unique(seeds, return_inverse=True)
        world = self.first
        starts = [(world.reset(seed=seed)[0], world.unwrapped.state) for seed in distinct.tolist()]
        seen, states = (np.array(each)[which] for each in zip(*starts, strict=True))
        self._start(states.T)
        return seen

    def step(self, actions: Array, alive: Mask) -> tuple[Array, Array, Mask]:
        seen, rewards, terminated, *_ = self._arrays.step(actions)
        return seen, rewards, terminated

    def keep(self, copies: Indices) -> None:
        self._start(self._arrays.state[:, copies])

    def _start(self, state: Array) -> None:
        self._arrays: Any = gym.make_vec(self.first.spec.id, state.shape[1], "vector_entry_point")
        self._arrays.reset(seed=0)
        self._arrays.state = state
