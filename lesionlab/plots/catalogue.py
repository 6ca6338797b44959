"""The figures of a store, by name. `lesionlab plot` and the report both draw from this table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from lesionlab.core.errors import UndefinedError
from lesionlab.graphs.networks import networks
from lesionlab.information.measures import mutual_information, transfer_entropy
from lesionlab.information.summary import SUMMARY
from lesionlab.lesions.adaptive import learning_curve
from lesionlab.lesions.fca import fca
from lesionlab.lesions.options import SELECTIONS
from lesionlab.plots import activity, canvas, contributions, fits, graphs, style, trends, worlds
from lesionlab.plots.stores import Store
from lesionlab.trends.averages import trend
from lesionlab.trends.comparison import twins_of
from lesionlab.worlds.forager.behaviour import forager_life

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Draw = Callable[[Store, int | None], Any]

NORMALISED = tuple(f"normalised_{name}" for name in trends.PAPER_MEASURES)
_MOST_RUNS = 6


@dataclass(frozen=True)
class Entry:
    """``subject`` is "all" data, the analysed "agents", or one "run", "agent" or "table"."""

    section: str
    subject: str
    title: str
    caption: str
    draw: Draw

    def figure(self, store: Store, block: int | None = None) -> "Figure":
        with canvas.offscreen():
            figure = canvas.figure_of(self.draw(store, block))
        if subject := store.subject(self.subject):
            note = style.wrapped(subject, int(14 * figure.get_figwidth()))
            figure.suptitle(note, fontsize="small", color=style.GREY, x=0.99, ha="right")
        return figure


def _trends(analysis: str, *names: str) -> Draw:
    def draw(store: Store, block: int | None) -> Any:
        results = store.measures(analysis, names)
        if results.sizes["agent"] < 2:
            raise UndefinedError("A trend needs at least two agents.")
        course = results if block is None else trend(results, block=block)
        return trends.trends(course, list(map(str, results)))

    return draw


def _comparison(analysis: str, *names: str) -> Draw:
    def draw(store: Store, _: int | None) -> Any:
        results = store.measures(analysis, names)
        if not twins_of(results):
            raise UndefinedError("Analyse driven runs together with their passive twins first.")
        return trends.comparison(results, list(map(str, results)))

    return draw


def _history(analysis: str) -> Draw:
    def draw(store: Store, block: int | None) -> Any:
        results = store.results(analysis)
        if results.sizes["agent"] == 1 and "run" not in results.dims:
            return contributions.contributions(results)
        if results.sizes.get("run", 1) > 1:
            results = results.isel(run=slice(_MOST_RUNS), task=[0], missing_dims="ignore")
        return contributions.contribution_history(results, block=block)

    return draw


def _overlap(store: Store, block: int | None) -> Any:
    results = store.measures("topology", ["overlap", "overlap_chance"])
    excess = (results["overlap"] - results["overlap_chance"]).drop_attrs(deep=False)
    named = excess.assign_attrs(long_name="overlap with the wiring, less chance")
    ax = trends.trends(named if block is None else trend(named, block=block))
    ax.axhline(0, color=style.INK, linewidth=0.6)
    return ax


def _views(store: Store, block: int | None) -> Any:
    results = store.results("views")["view_correlation"].isel(task=0, missing_dims="ignore")
    ax = trends.views(results, block=block)
    canvas.title(ax, style.literal(results["task"].item()) if "task" in results.coords else "")
    return ax


def _all_runs(store: Store, name: str) -> xr.Dataset:
    archive = store.archive(name)
    runs = {run: data[[name]] for run, data in store.archives.items() if name in data}
    runs = {
        run: data for run, data in runs.items() if store.runs[run].get("condition") != "passive"
    }
    if len(runs) < 2:
        return archive
    labels = xr.Variable("run", np.array(list(runs)[:8], object))
    return xr.concat(list(runs.values())[:8], labels, join="outer")


def _world(store: Store, _: int | None) -> Any:
    if store.model == "forager":
        return worlds.forager_world(forager_life(store.brain("weight", "bias")))
    return worlds.ecology_map(store.archive("thing_outline"))


def _networks(store: Store, _: int | None) -> Any:
    brain = store.brain("activation" if "wiring" not in store.archive() else "wiring")
    found = networks(brain, **store.network_options)
    return graphs.networks(
        found.assign({n: brain[n] for n in ("role", "neuron_group") if n in brain})
    )


def _matrices(store: Store, _: int | None) -> Any:
    brain, used = store.brain("activation"), store.network_options
    shared = {name: used[name] for name in ("bins", "binning", "estimator") if name in used}
    directed = {name: used[name] for name in ("history", "lag", "input_lag") if name in used}
    shares = mutual_information(brain, **shared)
    # A neuron's information about itself is its entropy, which would drown the links.
    shares = shares.where(shares["source"] != shares["target"])
    axes = canvas.panels(None, 2, columns=2, height=2.6)
    activity.matrix(shares, ax=axes[0])
    return activity.matrix(transfer_entropy(brain, **shared, **directed), ax=axes[1])


def _stacked(dim: str, results: dict[Any, xr.DataArray]) -> xr.DataArray:
    labels = xr.Variable(dim, np.array(list(results), object))
    return xr.concat(list(results.values()), labels, join="outer")


def _learning(store: Store, _: int | None) -> Any:
    table = store.small_table
    sizes = [round(table.sizes["element"] * factor) for factor in (1.5, 2, 3, 4, 6, 8)]
    errors = learning_curve(table, sizes=sizes, repeats=5)
    return fits.learning_curves(errors, levels={"whole table": fca(table)["nmse"].item()})


def _selection(store: Store, _: int | None) -> Any:
    table = store.small_table
    options: dict[str, Any] = {"order": 2, "compounds": min(8, table.sizes["element"])}
    paths = {name: fca(table, selection=name, **options)["path_nmse"] for name in SELECTIONS}
    levels = {"all pairs": fca(table, order=2, compounds="all")["nmse"].item()}
    return fits.selection_errors(_stacked("selection", paths), levels=levels)


def _orders(store: Store, _: int | None) -> Any:
    table = store.small_table
    by_order = {
        order: fca(table, order=order, compounds=table.sizes["element"] * (order > 1))
        for order in (1, 2, 3)
    }
    axes = canvas.panels(None, 2, columns=2, height=1 + 0.25 * table.sizes["element"])
    for ax, name in zip(axes, ("net_contribution", "corrected_contribution"), strict=True):
        values = _stacked("order", {order: fit[name] for order, fit in by_order.items()})
        contributions.contributions(values, ax=ax)
    axes[0].legend().remove()
    return axes


def _one(draw: Callable[[Store], Any]) -> Draw:
    return lambda store, _: draw(store)


_BANDS = "Bands are one standard error: over agents for one run, and over runs for several."
_PAIRED = "Thin lines are runs. Each p-value is that of the paired sign-flip test over all windows."
_REFITTED = "It was fitted for this figure."

FIGURES = {
    "fitness": Entry(
        "Evolution", "all", "Fitness",
        "The population in each generation's own worlds, and the champions in fresh ones.",
        _one(lambda store: worlds.fitness(_all_runs(store, "population_fitness"))),
    ),
    "population": Entry(
        "Evolution", "all", "Population",
        "Agents alive at each step. A passive twin has the population of its driven run.",
        _one(lambda store: worlds.population(_all_runs(store, "population"))),
    ),
    "agents": Entry(
        "Evolution", "agents", "Agents", f"The size of brains and the length of lives. {_BANDS}",
        lambda store, block: _trends("agents", *_varying(store))(store, block),
    ),
    "world": Entry(
        "Evolution", "run", "The world",
        "One life of the last champion, or the last snapshot of an ecology.", _world,
    ),
    "contributions": Entry(
        "Lesions", "agents", "Contributions over evolution",
        "What each element adds to performance. Of several runs, the first six and the first task.",
        _history("fca"),
    ),
    "last-contributions": Entry(
        "Lesions", "table", "Contributions", "The sizes of all contributions sum to 1.",
        _one(lambda store: contributions.contributions(store.fit)),
    ),
    "prediction": Entry(
        "Lesions", "table", "The prediction function",
        "Each point is one configuration of lesions, and the curve is f.",
        _one(lambda store: fits.prediction_curve(store.fit, store.table)),
    ),
    "shapley": Entry(
        "Lesions", "agents", "Shapley values over evolution",
        "Each element's mean effect on performance, over all orders of lesioning.",
        _history("shapley"),
    ),
    "compounds": Entry(
        "Lesions", "table", "Compounds",
        "If the results hold no compounds, the eight best pairs were fitted for this figure.",
        _one(lambda store: contributions.compound_contributions(store.paired_fit)),
    ),
    "interactions": Entry(
        "Lesions", "table", "Interactions",
        "The largest pairs of that fit as links, whether or not they are significant.",
        _one(lambda store: graphs.interaction_network(store.paired_fit)),
    ),
    "synapses": Entry(
        "Lesions", "table", "Synapses", "The synapses with the largest contributions.",
        _one(lambda store: graphs.synapse_network(store.fit)),
    ),
    "orders": Entry(
        "Lesions", "table", "Contributions by order",
        "Compounds credited to their members: as far as they move performance (net), and by the "
        f"paper's equation 9 (corrected). There are as many as elements. {_REFITTED}",
        _orders,
    ),
    "selection": Entry(
        "Lesions", "table", "Ways to select pairs",
        f"The error on the fitted rows as pairs are added. {_REFITTED}", _selection,
    ),
    "learning": Entry(
        "Lesions", "table", "Adaptive against random lesioning",
        f"Each design picks rows of the finished table, five times over. {_REFITTED}", _learning,
    ),
    "views": Entry(
        "Lesions", "agents", "What predicts a lesion's effect",
        "How well each view ranks the elements. Bars are means; later agents lie lower in a row.",
        _views,
    ),
    "trends": Entry(
        "Topology", "agents", "Topology over evolution", _BANDS,
        _trends("topology", *trends.PAPER_MEASURES),
    ),
    "density": Entry(
        "Topology", "agents", "Density",
        "Rising density alone raises clustering, and lowers modularity and distance. Where links "
        "match the wiring in number, the line of transfer entropy hides the structural one.",
        _trends("topology", "density", "reachable_fraction"),
    ),
    "normalised": Entry(
        "Topology", "agents", "Topology against null graphs",
        "Each measure over that of null graphs; for assortativity, less that of null graphs.",
        _trends("topology", *NORMALISED),
    ),
    "overlap": Entry(
        "Topology", "agents", "Functional links that are wired",
        "The share of inferred links that are synapses, less the share expected by chance.",
        _overlap,
    ),
    "comparison": Entry(
        "Topology", "agents", "Selection against drift", _PAIRED,
        _comparison("topology", *trends.PAPER_MEASURES),
    ),
    "normalised-comparison": Entry(
        "Topology", "agents", "Selection against drift, normalised", _PAIRED,
        _comparison("topology", *NORMALISED),
    ),
    "networks": Entry(
        "Topology", "agent", "One brain's networks",
        "Its wiring, and the links inferred from its activity.", _networks,
    ),
    "weights": Entry(
        "Topology", "agent", "The largest weights", "Self-connections are left out.",
        _one(lambda store: graphs.weight_network(store.brain("weight"), top=12)),
    ),
    "information": Entry(
        "Information", "agents", "Information over evolution", _BANDS,
        _trends("information", *SUMMARY),
    ),
    "raster": Entry(
        "Information", "agent", "One life", "The activation of each neuron at each step.",
        _one(lambda store: activity.raster(store.brain("activation"))),
    ),
    "matrices": Entry(
        "Information", "agent", "Information between neurons",
        "Estimates without correction for bias.", _matrices,
    ),
}  # fmt: skip


def _varying(store: Store) -> list[str]:
    results = store.measures("agents", ["n_neurons", "n_steps"])
    if not (names := [str(name) for name, one in results.items() if one.max() > one.min()]):
        raise UndefinedError("All agents have the same size of brain and length of life.")
    return names


def supported_figures(
    store: Store, block: int | None = None, names: Sequence[str] = tuple(FIGURES)
) -> Iterator[tuple[str, "Figure"]]:
    """Draw each figure that the store has the data for."""
    for name in names:
        try:
            yield name, FIGURES[name].figure(store, block)
        except UndefinedError:
            continue


def main_figures(store: Store) -> list[str]:
    """All names, with those first that best stand for the store."""
    first = ["contributions", "trends"] if store.model == "forager" else ["trends", "contributions"]
    return list(dict.fromkeys([*first, *FIGURES]))
