"""Pictures of the world: where its walls, food and agents were at a step."""

import numpy as np
import xarray as xr

from lesionlab.brains.lives import COLOURS
from lesionlab.core.errors import InputError, check_count
from lesionlab.inputs import require
from lesionlab.schema import described
from lesionlab.worlds.ecology.records import AGENT, KINDS, OUTLINES, Records

_NAMES = ("thing_kind", "thing_agent", "thing_outline", "thing_colour")


def take_snapshot(things: Records, step: int) -> xr.Dataset:
    """One row along ``snapshot``."""
    things = things[things["kind"] > 0]
    forward = np.stack([things["forward_x"], things["forward_y"]], axis=-1)[:, None]
    rightward = forward[..., ::-1] * (1, -1)
    corners = OUTLINES[things["kind"]] * np.stack([things["width"], things["length"]], -1)[:, None]
    centre = np.stack([things["x"], things["y"]], axis=-1)[:, None]
    outline = centre + corners[..., :1] * rightward + corners[..., 1:] * forward
    colour = (things["colour"][:, None] >> (16, 8, 0) & 255) / 255
    variables = {
        "thing_kind": ("thing", np.array(KINDS, object)[things["kind"]]),
        "thing_agent": ("thing", np.where(things["kind"] == AGENT, things["agent"], np.nan)),
        "thing_outline": (("thing", "corner", "axis"), outline.astype(np.float32)),
        "thing_colour": (("thing", "channel"), colour.astype(np.float32)),
    }
    labels = {"axis": np.array(["x", "y"], object), "channel": np.array(COLOURS, object)}
    return described(xr.Dataset(variables, labels).expand_dims(snapshot=[step]))


def ecology_snapshot(run: xr.Dataset, *, step: int | None = None) -> xr.Dataset:
    """The walls, food and agents of a simulated ecology at one step, in memory.

    Parameters
    ----------
    run
        An archive that ``evolve("ecology", ...)`` wrote.
    step
        One of ``run.snapshot``; by default the last. The setting ``snapshot_every`` spaces them.

    Returns
    -------
    ``thing_kind``, ``thing_agent``, ``thing_outline`` and ``thing_colour`` along ``thing``.

    Examples
    --------
    >>> from lesionlab.worlds.ecology.evolution import evolve_ecology
    >>> run = evolve_ecology("run.zarr", steps=2, record_every=90)
    >>> ecology_snapshot(run, step=0).thing_kind.to_series().value_counts().to_dict()
    {'agent': 180, 'food': 90, 'wall': 2}
    """
    require(run, *_NAMES)
    if "run" in run.dims:
        raise InputError("A snapshot shows one run. Select it, as in runs.isel(run=0).")
    if step is not None:
        check_count("step", step, minimum=0)
    run = run[list(_NAMES)]
    run = run if "snapshot" in run.dims else run.expand_dims("snapshot")
    steps = run["snapshot"].to_numpy().tolist()
    if step is not None and step not in steps:
        nearest = min(steps, key=lambda taken: abs(taken - step))
        raise InputError(f"There is no snapshot of step {step}. The nearest is of step {nearest}.")
    snapshot = run.sel(snapshot=steps[-1] if step is None else step).compute()
    return snapshot.isel(thing=snapshot["thing_kind"].to_numpy() != "")
