"""``data.lesionlab.NAME(...)``: each public function as a method, on datasets and arrays."""

from typing import TYPE_CHECKING

import lesionlab as ll
from lesionlab.core.methods import Methods, method

if TYPE_CHECKING:
    from lesionlab.plot_accessor import PlotAccessor


class Accessor(Methods):
    """The analyses."""

    active_information_storage = method(ll.active_information_storage)
    bootstrap = method(ll.bootstrap)
    clamp_neurons = method(ll.clamp_neurons)
    command_neurons = method(ll.command_neurons)
    compare = method(ll.compare)
    compare_views = method(ll.compare_views)
    compounds = method(ll.compounds)
    cross_validate = method(ll.cross_validate)
    dimensionality = method(ll.dimensionality)
    discretise = method(ll.discretise)
    ecology_snapshot = method(ll.ecology_snapshot)
    entropy = method(ll.entropy)
    fca = method(ll.fca)
    forager_life = method(ll.forager_life)
    graph_measures = method(ll.graph_measures)
    information_summary = method(ll.information_summary)
    interactions = method(ll.interactions)
    learning_curve = method(ll.learning_curve)
    lesion_brains = method(ll.lesion_brains)
    lesion_foragers = method(ll.lesion_foragers)
    link_significance = method(ll.link_significance)
    local_transfer_entropy = method(ll.local_transfer_entropy)
    localisation = method(ll.localisation)
    mutual_information = method(ll.mutual_information)
    networks = method(ll.networks)
    neural_complexity = method(ll.neural_complexity)
    node_measures = method(ll.node_measures)
    plateau = method(ll.plateau)
    predict = method(ll.predict)
    shapley = method(ll.shapley)
    shapley_interactions = method(ll.shapley_interactions)
    slopes = method(ll.slopes)
    specialisation = method(ll.specialisation)
    suggest_lesions = method(ll.suggest_lesions)
    to_igraph = method(ll.to_igraph)
    topology = method(ll.topology)
    transfer_entropy = method(ll.transfer_entropy)
    trend = method(ll.trend)
    triad_census = method(ll.triad_census)
    uncertainty = method(ll.uncertainty)

    @property
    def plot(self) -> "PlotAccessor":
        """The figures."""
        from lesionlab.plot_accessor import PlotAccessor

        return PlotAccessor(self._data)
