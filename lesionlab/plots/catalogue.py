"""The figures of a store, by name. `lesionlab plot` and the report both draw from this table."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lesionlab.core.errors import UndefinedError
from lesionlab.information.summary import SUMMARY
from lesionlab.plots import activity, canvas, contributions, drawings, fits, graphs, style, worlds
from lesionlab.plots.drawings import Draw, comparison_of, driven_runs, history_of, trends_of
from lesionlab.plots.stores import Store
from lesionlab.plots.trends import PAPER_MEASURES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NORMALISED = tuple(f"normalised_{name}" for name in PAPER_MEASURES)


@dataclass(frozen=True)
class Entry:
    """``subject`` is "all" data, the analysed "agents", or one "run", "agent" or "table"."""

    section: str
    subject: str
    title: str
    caption: str
    draw: Draw

    def figure(self, store: Store) -> "Figure":
        with canvas.offscreen():
            figure = canvas.figure_of(self.draw(store))
        if subject := store.subject(self.subject):
            note = style.wrapped(subject, int(14 * figure.get_figwidth()))
            figure.suptitle(note, fontsize="small", color=style.GREY, x=0.99, ha="right")
        return figure


_BANDS = "Bands are one standard error: over a condition's runs, or over agents if it has one."
_PAIRED = "Thin lines are runs. Each p-value is that of the paired sign-flip test over all windows."
_PANELS = "Panels show up to six tasks of one run, or the first task of up to six runs."
_REFITTED = "It was fitted for this figure."

FIGURES = {
    "fitness": Entry(
        "Evolution", "all", "Fitness",
        "The population in each generation's own worlds and, of one run, the champions in fresh "
        "ones. Long runs are averaged into 400 points.",
        lambda store: worlds.fitness(driven_runs(store, "population_fitness")),
    ),
    "population": Entry(
        "Evolution", "all", "Population",
        "Agents alive at each step. A passive twin has the population of its driven run.",
        lambda store: worlds.population(driven_runs(store, "population")),
    ),
    "agents": Entry(
        "Evolution", "agents", "Agents",
        f"The size of brains and the length of lives, which the run's end cuts short. {_BANDS}",
        drawings.agents,
    ),
    "world": Entry(
        "Evolution", "run", "The world",
        "One life of a late champion, or the last snapshot of an ecology.", drawings.world,
    ),
    "contributions": Entry(
        "Lesions", "agents", "Contributions over evolution",
        f"Each element's share of the contributions to performance. {_PANELS}",
        history_of("fca"),
    ),
    "last-contributions": Entry(
        "Lesions", "table", "Contributions", "The sizes of all contributions sum to 1.",
        lambda store: contributions.contributions(store.fit),
    ),
    "prediction": Entry(
        "Lesions", "table", "The prediction function",
        "Each point is one configuration of lesions, and the curve is f.",
        lambda store: fits.prediction_curve(store.fit, store.table),
    ),
    "shapley": Entry(
        "Lesions", "agents", "Shapley values over evolution",
        f"Each element's mean effect on performance, over all orders of lesioning. {_PANELS}",
        history_of("shapley"),
    ),
    "compounds": Entry(
        "Lesions", "table", "Compounds",
        "If the results hold no compounds, the eight best pairs were fitted for this figure.",
        lambda store: contributions.compound_contributions(store.paired_fit),
    ),
    "interactions": Entry(
        "Lesions", "table", "Interactions",
        "The largest pairs of that fit as links, whether or not they are significant.",
        lambda store: graphs.interaction_network(store.paired_fit),
    ),
    "synapses": Entry(
        "Lesions", "table", "Synapses", "The synapses with the largest contributions.",
        lambda store: graphs.synapse_network(store.fit),
    ),
    "orders": Entry(
        "Lesions", "table", "Contributions by order",
        "Compounds credited to their members: as far as they move performance (net), and by the "
        f"paper's equation 9 (corrected). There are as many as elements. {_REFITTED}",
        drawings.orders,
    ),
    "selection": Entry(
        "Lesions", "table", "Ways to select pairs",
        f"The error on the fitted rows as pairs are added. {_REFITTED}", drawings.selection,
    ),
    "learning": Entry(
        "Lesions", "table", "Adaptive against random lesioning",
        f"Each design picks rows of the finished table, five times over. {_REFITTED}",
        drawings.learning,
    ),
    "views": Entry(
        "Lesions", "agents", "What predicts a lesion's effect",
        "How well each view ranks the elements. Bars are means over the agents of all runs, "
        "and later agents lie lower in a row.",
        drawings.views,
    ),
    "trends": Entry(
        "Topology", "agents", "Topology over evolution", _BANDS,
        trends_of("topology", *PAPER_MEASURES),
    ),
    "density": Entry(
        "Topology", "agents", "Density",
        "Rising density alone raises clustering, and lowers modularity and distance. Where links "
        f"match the wiring in number, transfer entropy's line hides the structural one. {_BANDS}",
        trends_of("topology", "density", "reachable_fraction"),
    ),
    "normalised": Entry(
        "Topology", "agents", "Topology against null graphs",
        "Each measure over that of null graphs; for assortativity, less that of null graphs.",
        trends_of("topology", *NORMALISED),
    ),
    "overlap": Entry(
        "Topology", "agents", "Functional links that are wired",
        "The share of inferred links that are synapses, less the share expected by chance.",
        drawings.overlap,
    ),
    "comparison": Entry(
        "Topology", "agents", "Selection against drift", _PAIRED,
        comparison_of("topology", *PAPER_MEASURES),
    ),
    "normalised-comparison": Entry(
        "Topology", "agents", "Selection against drift, normalised", _PAIRED,
        comparison_of("topology", *NORMALISED),
    ),
    "networks": Entry(
        "Topology", "agent", "One brain's networks",
        "Its wiring, and the links inferred from its activity.", drawings.networks,
    ),
    "weights": Entry(
        "Topology", "agent", "The largest weights", "Self-connections are left out.",
        lambda store: graphs.weight_network(store.brain("weight"), top=12),
    ),
    "information": Entry(
        "Information", "agents", "Information over evolution", _BANDS,
        trends_of("information", *SUMMARY),
    ),
    "raster": Entry(
        "Information", "agent", "One life", "The activation of each neuron at each step.",
        lambda store: activity.raster(store.brain("activation")),
    ),
    "matrices": Entry(
        "Information", "agent", "Information between neurons",
        "Estimates without correction for bias.", drawings.matrices,
    ),
}  # fmt: skip


def supported_figures(
    store: Store, names: Sequence[str] = tuple(FIGURES)
) -> Iterator[tuple[str, "Figure"]]:
    """Draw each figure that the store has the data for."""
    for name in names:
        with suppress(UndefinedError):
            yield name, FIGURES[name].figure(store)


def main_figures(store: Store) -> list[str]:
    """All names, with those first that best stand for the store."""
    first = ["contributions", "trends"] if store.model == "forager" else ["trends", "contributions"]
    return list(dict.fromkeys([*first, *FIGURES]))
