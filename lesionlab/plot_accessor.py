"""``data.lesionlab.plot.NAME(...)``: each figure as a method, on datasets and arrays."""

from lesionlab.core.methods import Methods, method
from lesionlab.plots import activity, contributions, fits, graphs, trends, worlds


class PlotAccessor(Methods):
    """The figures. Each takes ``ax`` or ``axes``, returns them, and never shows or saves."""

    comparison = method(trends.comparison)
    compound_contributions = method(contributions.compound_contributions)
    contribution_history = method(contributions.contribution_history)
    ecology_map = method(worlds.ecology_map)
    fitness = method(worlds.fitness)
    forager_world = method(worlds.forager_world)
    interaction_network = method(graphs.interaction_network)
    learning_curves = method(fits.learning_curves)
    matrix = method(activity.matrix)
    networks = method(graphs.networks)
    population = method(worlds.population)
    prediction_curve = method(fits.prediction_curve)
    raster = method(activity.raster)
    selection_errors = method(fits.selection_errors)
    synapse_network = method(graphs.synapse_network)
    views = method(trends.views)
    weight_network = method(graphs.weight_network)
    # Last, since these two hide the modules of the same names.
    contributions = method(contributions.contributions)
    trends = method(trends.trends)
