"""A call of each public function that maps over agents, and the kind of input that it takes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

import lesionlab as ll


@dataclass(frozen=True)
class Workload:
    """``usual`` is a number of agents."""

    takes: str
    usual: int
    call: Callable[..., Any]


def _of_wiring(function: Callable[..., Any]) -> Callable[[xr.Dataset], Any]:
    return lambda brains: function(brains.wiring, directed=True)


def _predict(fits: xr.Dataset) -> xr.DataArray:
    lesions = 1 - xr.DataArray(np.eye(fits.sizes["element"]), dims=("configuration", "element"))
    return ll.predict(fits, lesions)


def _label_information(brains: xr.Dataset) -> xr.Dataset:
    """The first 100 steps, cut into 20 trials of two classes."""
    trials = brains.activation.isel(time=slice(100)).drop_vars("time")
    trials = trials.coarsen(time=5).construct(time=("trial", "time"))
    return ll.label_information(trials.assign_coords(stimulus=("trial", np.arange(20) % 2)))


@ll.measure(reads={"activation": ("time", "neuron")}, gives={"peak": ("neuron",)})
def _peaks(activation: Any) -> Any:
    return activation.max(axis=0)


_ON_BRAINS: dict[str, Callable[..., Any]] = {
    "discretise": ll.discretise,
    "entropy": ll.entropy,
    "active_information_storage": ll.active_information_storage,
    "mutual_information": ll.mutual_information,
    "transfer_entropy": ll.transfer_entropy,
    "local_transfer_entropy": partial(ll.local_transfer_entropy, source=0, target=1),
    "link_significance": ll.link_significance,
    "neural_complexity": ll.neural_complexity,
    "information_summary": ll.information_summary,
    "label_information": _label_information,
    "a measure of your own": _peaks,
    "networks": ll.networks,
    "topology": ll.topology,
    "graph_measures": _of_wiring(ll.graph_measures),
    "node_measures": _of_wiring(ll.node_measures),
    "triad_census": _of_wiring(ll.triad_census),
}
WORKLOADS = {name: Workload("brains", 128, call) for name, call in _ON_BRAINS.items()} | {
    "transfer_entropy, copula": Workload(
        "brains", 128, partial(ll.transfer_entropy, estimator="copula")
    ),
    "transfer_entropy, KSG": Workload("brains", 8, partial(ll.transfer_entropy, estimator="ksg")),
    "decompose": Workload("brains", 16, ll.decompose),
    "synergy_summary": Workload("brains", 8, ll.synergy_summary),
    "o_information": Workload("brains", 32, ll.o_information),
    "rich_club": Workload("brains", 64, _of_wiring(ll.rich_club)),
    "fca": Workload("tables", 64, ll.fca),
    "fca(order=2)": Workload("tables", 1, partial(ll.fca, order=2)),
    "cross_validate": Workload("tables", 64, ll.cross_validate),
    "bootstrap(resamples=20)": Workload("tables", 16, partial(ll.bootstrap, resamples=20)),
    "uncertainty(resamples=20)": Workload("tables", 16, partial(ll.uncertainty, resamples=20)),
    "dimensionality": Workload("tables", 1, ll.dimensionality),
    "learning_curve": Workload("tables", 1, partial(ll.learning_curve, sizes=[20, 40], repeats=2)),
    "shapley": Workload("tables", 64, ll.shapley),
    "shapley_interactions": Workload("tables", 64, ll.shapley_interactions),
    "lesion_effects": Workload("tables", 64, ll.lesion_effects),
    "robustness": Workload("tables", 64, ll.robustness),
    "predict": Workload("fits", 64, _predict),
    "compounds": Workload("fits", 64, ll.compounds),
    "interactions": Workload("fits", 64, ll.interactions),
    "localisation": Workload("fits", 64, ll.localisation),
    "specialisation": Workload("fits", 64, ll.specialisation),
    "compare_views": Workload("lesioned brains", 16, lambda both: ll.compare_views(both, both)),
    "lesion_foragers": Workload("foragers", 2, partial(ll.lesion_foragers, worlds=100)),
    "command_neurons": Workload("foragers", 2, ll.command_neurons),
    "forager_life": Workload("foragers", 2, ll.forager_life),
    "clamp_neurons": Workload("foragers", 2, partial(ll.clamp_neurons, states={"n6": 1})),
    "lesion_brains": Workload("ecology", 2, partial(ll.lesion_brains, budget=32, worlds=4)),
}
