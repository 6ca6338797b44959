"""The figures of a store, by name. `lesionlab plot` and the report both draw from this table."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import lesionlab as ll
from lesionlab import plots
from lesionlab.core.errors import UndefinedError
from lesionlab.plots import canvas, drawings, style
from lesionlab.plots.courses import MAIN_MEASURES
from lesionlab.plots.drawings import Draw, first_task, history_of, of_pairs, trends_of
from lesionlab.plots.stores import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Where the report puts the trends of each built-in analysis, and those of users' measures.
SECTIONS = {
    "agents": "Evolution",
    "robustness": "Lesions",
    "topology": "Topology",
    "information": "Information",
    "synergy": "Information",
}
OWN_SECTION = "Other measures"


@dataclass(frozen=True)
class Entry:
    """``lead`` opens the caption. The drawing itself says what its marks mean."""

    section: str
    subject: Literal["all", "agents", "run", "agent", "table"]
    title: str
    lead: str
    draw: Draw

    def figure(self, store: Store) -> "Figure":
        with canvas.offscreen():
            figure = canvas.figure_of(self.draw(store))
        if subject := self.shown(store):
            note = style.wrapped(subject, int(14 * figure.get_figwidth()))
            figure.suptitle(note, fontsize="small", color=style.GREY, x=0.99, ha="right")
        return figure

    def shown(self, store: Store) -> str:
        """What stands for the store, if the figure does not show it all."""
        examples = store.examples
        if self.subject == "agent":
            return examples.named(examples.brain(), examples.run)
        if self.subject == "table" and (not store.is_table or "task" in examples.fit.coords):
            return examples.named(examples.fit, examples.lesioned_runs[0])
        if self.subject == "run" and len(store.runs) > 1:
            return f"the run {examples.run}"
        return f"one agent in {store.every}" if self.subject == "agents" and store.every > 1 else ""


FIGURES = {
    "fitness": Entry("Evolution", "all", "Fitness", "", drawings.fitness),
    "population": Entry(
        "Evolution", "all", "Population", "The agents alive at each step.",
        lambda store: plots.population(drawings.driven_runs(store, "population")),
    ),
    "agents": Entry(
        "Evolution", "agents", "The recorded agents",
        "What the archive itself records of each agent.", trends_of("agents"),
    ),
    "world": Entry("Evolution", "run", "The world", "", drawings.world),
    "contributions": Entry(
        "Lesions", "agents", "Contributions",
        "Each element's share in performance, from a fit to the lesions. A negative share "
        "means that the element harms.",
        history_of("fca"),
    ),
    "descent": Entry(
        "Lesions", "agents", "Along the line of descent",
        "The last agent and its ancestors: each element's contribution, and what its lesion costs.",
        drawings.descent,
    ),
    "errors": Entry(
        "Lesions", "agents", "How well the fits predict",
        "Each fit's error on lesions that it has not seen, beside that of a curve through the "
        "size of the lesion alone.",
        drawings.errors,
    ),
    "last-contributions": Entry(
        "Lesions", "table", "Contributions in the last agent",
        "Each element's share in performance.", drawings.last_contributions,
    ),
    "prediction": Entry(
        "Lesions", "table", "The prediction function",
        "The fit predicts performance by a rising curve f of the summed contributions.",
        lambda store: plots.prediction_curve(store.examples.fit, store.examples.table),
    ),
    "effects": Entry(
        "Lesions", "table", "Single lesions",
        "What each lesion costs while all else is intact. An element that another can stand in "
        "for costs little here, whatever its contribution.",
        lambda store: plots.contributions(store.examples.lesioned("lesion_effects")),
    ),
    "shapley": Entry(
        "Lesions", "agents", "Shapley values",
        "Each element's mean effect on performance, over all orders of lesioning.",
        history_of("shapley"),
    ),
    "robustness": Entry(
        "Lesions", "agents", "Performance as lesions grow",
        "The mean score of all lesions of each size.",
        first_task(plots.robustness, "robustness"),
    ),
    "robustness-trend": Entry(
        "Lesions", "agents", "Robustness over evolution",
        "The area under an agent's curve of performance against lesions. It is 0.5 if losses add "
        "up, more if elements stand in for each other, and less if they need each other.",
        trends_of("robustness"),
    ),
    "compounds": Entry(
        "Lesions", "table", "Elements and compounds",
        "A compound is a set of elements that counts only while all of them are intact.",
        of_pairs(plots.compound_contributions),
    ),
    "net": Entry(
        "Lesions", "table", "What makes up each net contribution", "",
        of_pairs(plots.contribution_parts),
    ),
    "interactions": Entry(
        "Lesions", "table", "Pairs as a network", "", of_pairs(plots.interaction_network)
    ),
    "synapses": Entry(
        "Lesions", "table", "Synapses", "",
        lambda store: plots.synapse_network(store.examples.fit),
    ),
    "orders": Entry(
        "Lesions", "table", "Contributions by order",
        "Compounds are credited to their members as far as they move performance (a), or by "
        "equation 9 of Segev et al. (b).",
        drawings.orders,
    ),
    "selection": Entry(
        "Lesions", "table", "Ways to select pairs",
        "The error on lesions that a fit has not seen.", drawings.selection,
    ),
    "learning": Entry(
        "Lesions", "table", "Adaptive against random lesioning",
        "Each design picks rows of the finished table to fit.", drawings.learning,
    ),
    "views": Entry(
        "Lesions", "agents", "What predicts a lesion's effect",
        "How well weights, centrality and information rank the elements as their contributions do.",
        lambda store: first_task(lambda one: plots.views(one, block=store.block), "views")(store),
    ),
    "trends": Entry(
        "Topology", "agents", "Topology over evolution",
        "Measures of the shape of each network.",
        trends_of("topology", *MAIN_MEASURES),
    ),
    "density": Entry(
        "Topology", "agents", "Density",
        "The share of pairs of neurons that a link joins, and that a path joins. Rising density "
        "alone raises clustering and efficiency, and lowers modularity.",
        trends_of("topology", "density", "reachable_fraction"),
    ),
    "normalised": Entry(
        "Topology", "agents", "Topology beyond null graphs",
        "A null graph is a randomly rewired copy. An excess is the measure less that of its nulls.",
        lambda store: trends_of("topology", *drawings.above_nulls(store))(store),
    ),
    "overlap": Entry(
        "Topology", "agents", "Functional links that are wired",
        "The share of inferred links that are synapses, less the share expected by chance.",
        drawings.overlap,
    ),
    "comparison": Entry(
        "Topology", "agents", "Conditions compared", "",
        lambda store: drawings.comparison(store, list(MAIN_MEASURES)),
    ),
    "normalised-comparison": Entry(
        "Topology", "agents", "Conditions compared, beyond null graphs", "",
        lambda store: drawings.comparison(store, drawings.above_nulls(store)),
    ),
    "networks": Entry("Topology", "agent", "One brain's networks", "", drawings.networks),
    "weights": Entry(
        "Topology", "agent", "The largest weights", "Self-connections are left out.",
        lambda store: plots.weight_network(store.examples.brain("weight"), top=12),
    ),
    "information": Entry(
        "Information", "agents", "Information over evolution",
        "Each agent's mean over its neurons, or over their pairs.", trends_of("information"),
    ),
    "synergy": Entry(
        "Information", "agents", "Redundancy and synergy over evolution",
        "Means over triplets of neurons, less chance.", trends_of("synergy"),
    ),
    "raster": Entry(
        "Information", "agent", "One life", "The activation of each neuron at each step.",
        lambda store: plots.raster(store.examples.brain("activation")),
    ),
    "labels": Entry(
        "Information", "agent", "What neurons tell about the stimulus",
        "Information is counted across trials, and its test allows for all steps and neurons.",
        lambda store: plots.label_information(
            ll.label_information(store.examples.brain("activation", "stimulus"))
        ),
    ),
    "matrices": Entry(
        "Information", "agent", "Information between neurons",
        "Mutual information (a) and transfer entropy (b) from each row to each column, corrected "
        "for bias but not tested.",
        drawings.matrices,
    ),
}  # fmt: skip


def own_figure(analysis: str) -> str:
    """The name of the figure of a user's measure."""
    return f"{analysis}-measure" if analysis in FIGURES else analysis


def figures_of(store: Store) -> dict[str, Entry]:
    """`FIGURES`, and a trend for each of the users' measures."""
    return FIGURES | {
        own_figure(name): Entry(OWN_SECTION, "agents", f"The measure {name}", "", trends_of(name))
        for name in store.following.own_analyses
    }


def supported_figures(store: Store, names: Sequence[str] = ()) -> Iterator[tuple[str, "Figure"]]:
    """Draw each figure, of these or of all, that the store has the data for."""
    figures = figures_of(store)
    for name in names or figures:
        with suppress(UndefinedError):
            yield name, figures[name].figure(store)


def main_figures(store: Store) -> list[str]:
    """All names, with those first that best stand for the store."""
    first = ["trends", "contributions"]
    if store.is_results:
        lesioned = "fca" in store.analyses and not json.loads(store.attrs["lesion_stores"])
    else:
        lesioned = "performance" in store.examples.archive()
    own = map(own_figure, store.following.own_analyses)
    return list(dict.fromkeys([*(first[::-1] if lesioned else first), *own, *figures_of(store)]))
