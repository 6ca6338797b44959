"""Figures. Each function draws on Matplotlib axes and returns them, and never shows or saves."""

from lesionlab.plots.activity import label_information, raster
from lesionlab.plots.bars import compound_contributions, contribution_parts, contributions
from lesionlab.plots.canvas import caption
from lesionlab.plots.courses import comparison, trends
from lesionlab.plots.fits import (
    held_out_errors,
    learning_curves,
    prediction_curve,
    selection_errors,
)
from lesionlab.plots.generations import robustness, views
from lesionlab.plots.graphs import interaction_network, networks, synapse_network, weight_network
from lesionlab.plots.history import contribution_history, descent
from lesionlab.plots.matrices import matrix
from lesionlab.plots.worlds import ecology_map, fitness, forager_world, population

__all__ = [
    "caption",
    "comparison",
    "compound_contributions",
    "contribution_history",
    "contribution_parts",
    "contributions",
    "descent",
    "ecology_map",
    "fitness",
    "forager_world",
    "held_out_errors",
    "interaction_network",
    "label_information",
    "learning_curves",
    "matrix",
    "networks",
    "population",
    "prediction_curve",
    "raster",
    "robustness",
    "selection_errors",
    "synapse_network",
    "trends",
    "views",
    "weight_network",
]
