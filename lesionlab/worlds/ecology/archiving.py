"""Run a world into an archive, so that a stopped run can resume.

A checkpoint holds no lives in progress, which would make it large. It is an earlier state of the
world, from before the birth of every agent that is still unwritten. A resumed run repeats the steps
since then, and passes over what the archive already holds.
"""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from lesionlab.archive.writing.writer import ArchiveWriter
from lesionlab.brains.lives import lives_dataset
from lesionlab.core.progress import progress_bar
from lesionlab.worlds.ecology.snapshots import take_snapshot
from lesionlab.worlds.ecology.world import State, Turnover, World

BLOCK_SIZE = 64
_STEPS_BETWEEN_CHECKPOINTS = 1000


def run_into(writer: ArchiveWriter, world: World, schedule: Sequence[Turnover] | None) -> None:
    """Take an empty world through all its steps, passively if there is a schedule."""
    checkpoint = writer.checkpoint
    if checkpoint is None:
        world.populate()
    else:
        world.restore(checkpoint)
    scribe, n_steps = _Scribe(writer, world), world.settings.steps
    with progress_bar("evolving", total=n_steps, unit="steps", done=world.step) as progress:
        scribe.write_snapshot()
        while world.step < n_steps:
            scribe.after_step(world.advance(None if schedule is None else schedule[world.step]))
            progress.update()
    world.finish()
    scribe.write_lives(whole_blocks=False)
    scribe.write_census()


class _Scribe:
    def __init__(self, writer: ArchiveWriter, world: World) -> None:
        self._writer, self._world = writer, world
        self._n_lives = writer.sizes.get("agent", 0)
        self._last_step = writer.sizes.get("step", 0)
        self._last_snapshot = (writer.sizes.get("snapshot", 0) - 1) * world.settings.snapshot_every
        self._census: list[tuple[int, ...]] = []
        # By the id of the first recorded agent born after each.
        self._states: dict[int, State] = {}

    def after_step(self, turnover: Turnover) -> None:
        world = self._world
        if world.step > self._last_step:
            self._census.append((world.step, len(world.living), *turnover))
        self.write_snapshot()
        due = world.step % _STEPS_BETWEEN_CHECKPOINTS == 0 and world.step < world.settings.steps
        # When few agents are recorded, waiting for a whole block would hold checkpoints back.
        self.write_lives(whole_blocks=not due)
        if due:
            self._states[world.next_recorded_agent] = world.state()
            self.write_census(self._latest_safe_state())

    def write_snapshot(self) -> None:
        step, settings = self._world.step, self._world.settings
        due = step % settings.snapshot_every == 0 or step == settings.steps
        if due and step > self._last_snapshot:
            self._writer.append(take_snapshot(self._world.things, step))

    def write_lives(self, *, whole_blocks: bool) -> None:
        ended = self._world.recorder.ended
        del ended[: max(0, len(ended) - (self._world.n_recorded_deaths - self._n_lives))]
        while ended:
            room = BLOCK_SIZE - self._n_lives % BLOCK_SIZE
            if whole_blocks and len(ended) < room:
                break
            self._writer.append(lives_dataset(ended[:room]))
            self._n_lives += len(ended[:room])
            del ended[:room]

    def write_census(self, checkpoint: State | None = None) -> None:
        census = None
        if self._census:
            step, *counts = np.array(self._census).T
            names = ("population", "births", "deaths")
            variables = zip(names, np.array(counts, np.float32), strict=True)
            census = xr.Dataset({name: ("step", row) for name, row in variables}, {"step": step})
        self._writer.append(census, checkpoint=checkpoint)
        self._census = []

    def _latest_safe_state(self) -> State | None:
        oldest = self._world.oldest_recorded_agent()
        safe = [self._states.pop(agent) for agent in list(self._states) if agent <= oldest]
        return safe[-1] if safe else None
