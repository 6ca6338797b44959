"""The worlds that agents live in, and the course of a run."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Floats
from lesionlab.inputs import require
from lesionlab.plots import canvas, style
from lesionlab.plots.canvas import Data
from lesionlab.trends.measures import positions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 400


def forager_world(life: xr.Dataset, *, ax: "Axes | None" = None) -> "Axes":
    """The grid world with one forager's path (Segev et al., fig. 1).

    Parameters
    ----------
    life
        One agent's result of `forager_life`.
    ax
        Where to draw.

    Returns
    -------
    The axes.
    """
    names = ["resource", "food_zone", "path_x", "path_y", "path_eaten"]
    require(life, *names)
    life = canvas.narrowed(life[names], ["time", "y", "x"]).transpose("time", "y", "x")
    ax = canvas.panel(ax, width=5.9, height=4.2)
    zone = life["food_zone"].where(life["food_zone"] == 1)
    ax.imshow(zone, cmap=style.SIGNED, vmin=-5, vmax=5, origin="lower")
    x, y, eaten = (life[name].values for name in names[2:])
    for kind, value, marker, colour in (
        ("food", 1, "o", style.POSITIVE),
        ("poison", -1, "x", style.NEGATIVE),
    ):
        rows, columns = np.nonzero(life["resource"].values == value)
        ax.plot(columns, rows, marker, color=colour, ms=4, label=kind)
    ax.plot(x, y, color=style.INK, linewidth=1, label="path")
    ax.plot(x[0], y[0], "^", color=style.INK, ms=7, label="start")
    meals = np.abs(eaten) == 1
    label = f"eaten: {(eaten == 1).sum()} food,\n{(eaten == -1).sum()} poison"
    ax.plot(x[meals], y[meals], "o", mfc="none", mec=style.INK, ms=8, label=label)
    ax.plot([], [], "s", color=ax.images[-1].to_rgba(np.array(1.0)), ms=9, label="food zone")
    ax.set(xlabel="x (cells)", ylabel="y (cells)")
    ax.spines[:].set_visible(True)
    canvas.legend(ax)
    canvas.note(ax, "The line is one life of the agent, and rings mark what it ate.")
    return ax


def ecology_map(run: xr.Dataset, *, step: int | None = None, ax: "Axes | None" = None) -> "Axes":
    """The ecology from above: its walls, food and agents.

    Parameters
    ----------
    run
        An ecology's archive, or a result of `ecology_snapshot`.
    step
        The archive's snapshot to show. By default it is the last.
    ax
        Where to draw.

    Returns
    -------
    The axes.
    """
    from matplotlib.collections import PolyCollection

    from lesionlab.worlds.ecology.snapshots import ecology_snapshot

    require(run, "thing_kind", "thing_outline")
    world = ecology_snapshot(run, step=step) if "snapshot" in run.dims else run
    world = canvas.narrowed(world[["thing_kind", "thing_outline"]], ["thing", "corner", "axis"])
    ax = canvas.panel(ax, width=5.9, height=4.4)
    keys = []
    for kind, fill, edge, width in (
        ("food", style.POSITIVE, "none", 0),
        ("agent", style.SERIES_COLOURS[4], style.SERIES_COLOURS[4], 0.5),
        ("wall", "none", style.INK, 1.5),
    ):
        outlines = world["thing_outline"].values[world["thing_kind"].values == kind]
        shapes = [corners[~np.isnan(corners[:, 0])] for corners in outlines]
        ax.add_collection(PolyCollection(shapes, fc=fill, ec=edge, linewidths=width))
        if kind == "wall":
            keys.append(canvas.key(kind, color=edge, linewidth=width))
        else:
            marker = "s" if kind == "food" else ">"
            keys.append(canvas.key(f"{kind} ({len(shapes)})", color=fill, marker=marker, ls=""))
    ax.margins(0.01)
    ax.autoscale_view()
    ax.set(xlabel="x (world units)", ylabel="y (world units)", aspect="equal")
    ax.spines[:].set_visible(True)
    if "snapshot" in world.coords:
        canvas.title(ax, f"step {style.number(world['snapshot'].item())}")
    canvas.note(ax, "The ecology from above, at one step.")
    canvas.legend(ax, keys)
    return ax


def fitness(
    run: Data, *, marks: Mapping[float, str] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The population's fitness over generations, and that of the recorded champions.

    Parameters
    ----------
    run
        An archive with ``population_fitness``. Several runs show a median each. Long runs are
        averaged into at most 400 points.
    marks
        Generations to mark, with their labels, as in ``{500: "harder task"}``. Restarts, where a
        whole later generation has no ``parents``, are marked anyway.
    ax
        Where to draw.

    Returns
    -------
    The axes.
    """
    (scores,) = require(run, "population_fitness")
    scores = canvas.narrowed(scores, ["generation", "individual", "run"])
    scores = canvas.without_padding(scores, "generation")
    ax = canvas.panel(ax, width=canvas.PAGE_WIDTH)
    ax.set(xlabel="generation", ylabel="fitness")
    ax.locator_params(axis="x", integer=True)
    _mark(ax, {**dict.fromkeys(restarts(run), "restart"), **(marks or {})})
    if scores.sizes["generation"] > _MOST_POINTS:
        canvas.note(ax, f"Generations are averaged into {_MOST_POINTS} points.")
    if scores.sizes.get("run", 1) > 1:
        ax.set_ylabel("median fitness")
        canvas.note(ax, "Each line is the median of one run's population.")
        return _run_lines(ax, scores.median("individual"), "generation")
    values = scores.transpose("generation", ...).values.reshape(scores.sizes["generation"], -1)
    quantile = np.nanquantile if np.isnan(values).any() else np.quantile  # which is faster
    rows = [scores["generation"], *quantile(values, [0.1, 0.5, 0.9, 1], axis=1)]
    generation, low, median, high, best = _thinned(np.array(rows))
    canvas.line(ax, generation, best, color=style.GREY, linewidth=0.8, label="best")
    canvas.line(ax, generation, median, color=style.SERIES_COLOURS[0], label="median")
    canvas.band(ax, generation, low, high, style.SERIES_COLOURS[0], label="middle 80%")
    canvas.note(ax, "Lines and band show the scores by which the population was selected.")
    if isinstance(run, xr.Dataset) and {"fitness", "birth"} <= set(run.variables):
        birth, own = (np.ravel(run[name]) for name in ("birth", "fitness"))
        if np.unique(birth).size == birth.size <= _MOST_POINTS:
            ax.plot(birth, own, "o", ms=4, mfc="white", mec=style.INK, label="recorded agents")
            canvas.note(ax, "Circles are the archived fitness of the recorded agents.")
    canvas.legend(ax)
    return ax


def restarts(run: Data) -> list[float]:
    """The later generations of one run in which several agents were recorded, all founders."""
    if not isinstance(run, xr.Dataset) or not {"parents", "birth"} <= set(run.variables):
        return []
    founder = run["parents"].isnull().all("parent").squeeze()
    if founder.dims != ("agent",):
        return []
    facts = run.reset_coords()[[name for name in ("birth", "genome_id") if name in run]].squeeze()
    agents = facts.assign(founder=founder.variable).to_dataframe().sort_values("birth")
    if "genome_id" in agents:  # A founder that lives on as an elite starts nothing.
        agents["founder"] &= ~agents["genome_id"].duplicated()
    generations = agents.groupby("birth")["founder"].agg(["all", "size"])[1:]
    if generations["all"].all():  # Parents were not recorded.
        return []
    return generations.index[generations["all"] & (generations["size"] > 1)].tolist()


def _mark(ax: "Axes", marks: Mapping[float, str]) -> None:
    for label, places in positions(marks.values()).items():
        times = np.array(list(marks))[places]
        for time in times:
            ax.axvline(time, color=style.INK, linewidth=0.8, linestyle=":")
        corner: style.Look = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points"}
        turned: style.Look = {"rotation": 90, "ha": "right", "va": "bottom", "fontsize": "x-small"}
        ax.annotate(style.literal(label), (times[0], 0), (-2, 3), **corner, **turned)
        when = style.listed(map(style.number, times))
        canvas.note(ax, f"The dotted line at generation {when} marks: {label}.")


def population(run: Data, *, ax: "Axes | None" = None) -> "Axes":
    """The number of agents alive at each step.

    Parameters
    ----------
    run
        An archive with ``population``, or several, which get a line each.
    ax
        Where to draw.

    Returns
    -------
    The axes.
    """
    (counts,) = require(run, "population")
    counts = canvas.without_padding(canvas.narrowed(counts, ["step", "run"]))
    ax = _run_lines(canvas.panel(ax, width=canvas.PAGE_WIDTH, height=2.6), counts, "step")
    ax.set(xlabel="time (steps)", ylabel="agents alive", ylim=(0, None))
    return ax


def _run_lines(ax: "Axes", values: xr.DataArray, along: str) -> "Axes":
    """A colour for each run or, if they are replicates or too many, for each condition."""
    runs = canvas.series(values, along)
    n_conditions = len(set(np.ravel(values.coords.get("condition", ""))))
    named = len(runs) <= len(style.SERIES_COLOURS) and n_conditions in (1, len(runs))
    groups = positions(
        name if named else str(np.asarray(one.coords.get("condition", ""))) for name, one in runs
    )
    keys = []
    for (name, members), look in zip(groups.items(), style.series_styles(groups), strict=True):
        label = name if named else f"{name or 'all'}, {style.count(len(members), 'run')}"
        keys.append(canvas.key(style.literal(label), color=look["color"]))
        for _, one in (runs[at] for at in members):
            points = _thinned(np.array([one[along], one])[:, one.notnull().values])
            canvas.line(ax, *points, color=look["color"], linewidth=1 if len(runs) <= 12 else 0.5)
    if len(runs) > 1:
        canvas.legend(ax, keys)
    return ax


def _thinned(rows: Floats) -> Floats:
    """The means of stretches of columns."""
    edges = np.unique(np.linspace(0, rows.shape[1], _MOST_POINTS + 1).astype(int))
    return np.add.reduceat(rows, edges[:-1], axis=1) / np.diff(edges)
