"""The figures of a store that take more than one call: which data they choose, and any refits."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.core.errors import UndefinedError
from lesionlab.lesions.fca.options import SELECTIONS
from lesionlab.plots import activity, canvas, contributions, fits, graphs, style, trends, worlds
from lesionlab.plots.stores import Store

Draw = Callable[[Store], Any]

_MOST_PANELS = 6


def trends_of(analysis: str, *names: str) -> Draw:
    return lambda store: _trends(store, store.measures(analysis, names))


def comparison_of(analysis: str, *names: str) -> Draw:
    def draw(store: Store) -> Any:
        results = store.measures(analysis, names)
        return trends.comparison(results, list(map(str, results)))

    return draw


def history_of(analysis: str) -> Draw:
    def draw(store: Store) -> Any:
        results = store.results(analysis)
        n_runs = results.sizes.get("run", 1)
        shown = {"run": slice(_MOST_PANELS), "task": slice(_MOST_PANELS if n_runs == 1 else 1)}
        results = results.isel(shown, missing_dims="ignore")
        if results.sizes["agent"] == n_runs == 1:
            return contributions.contributions(results)
        return contributions.contribution_history(results, block=store.block)

    return draw


def agents(store: Store) -> Any:
    results = store.measures("agents", ["n_neurons", "n_steps"])
    if not (varying := [name for name, one in results.items() if one.max() > one.min()]):
        raise UndefinedError("All agents have the same size of brain and length of life.")
    return _trends(store, results[varying])


def overlap(store: Store) -> Any:
    results = store.measures("topology", ["overlap", "overlap_chance"])
    excess = (results["overlap"] - results["overlap_chance"]).drop_attrs(deep=False)
    excess.attrs["long_name"] = "overlap with the wiring, less chance"
    axes = _trends(store, excess.to_dataset(name="overlap"))
    for ax in np.ravel(axes):
        ax.axhline(0, color=style.INK, linewidth=0.6)
    return axes


def views(store: Store) -> Any:
    results = store.results("views")["view_correlation"].isel(task=0, missing_dims="ignore")
    ax = trends.views(results, block=store.block)
    canvas.title(ax, style.literal(results["task"].item()) if "task" in results.coords else "")
    return ax


def driven_runs(store: Store, name: str) -> xr.Dataset:
    """A variable of each run that was under selection, or the whole archive if there is one."""
    runs = {
        run: archive[name]
        for run, archive in store.archives.items()
        if name in archive and not store.is_passive(run)
    }
    if len(runs) < 2:
        return store.archive(name)
    conditions = [store.runs[run].get("condition", "") for run in runs]
    return _stacked("run", runs).to_dataset().assign_coords(condition=("run", conditions))


def world(store: Store) -> Any:
    if store.model == "forager":
        return worlds.forager_world(ll.forager_life(store.brain("weight", "bias")))
    return worlds.ecology_map(store.archive("thing_outline"))


def networks(store: Store) -> Any:
    brain = store.brain("wiring" if "wiring" in store.archive() else "activation")
    labels = {name: brain[name] for name in ("role", "neuron_group") if name in brain}
    return graphs.networks(ll.networks(brain, **store.network_options).assign(labels))


def matrices(store: Store) -> Any:
    brain, used = store.brain("activation"), store.network_options
    shared = {name: used[name] for name in ("bins", "binning", "estimator") if name in used}
    directed = {name: used[name] for name in ("history", "lag", "input_lag") if name in used}
    shares = ll.mutual_information(brain, **shared)
    # A neuron's information about itself is its entropy, which would drown the links.
    shares = shares.where(shares["source"] != shares["target"])
    axes = canvas.panels(None, 2, columns=2, height=2.6)
    activity.matrix(shares, ax=axes[0])
    return activity.matrix(ll.transfer_entropy(brain, **shared, **directed), ax=axes[1])


def learning(store: Store) -> Any:
    table = store.small_table
    sizes = [round(table.sizes["element"] * factor) for factor in (1.5, 2, 3, 4, 6, 8)]
    errors = ll.learning_curve(table, sizes=sizes, repeats=5)
    return fits.learning_curves(errors, levels={"whole table": ll.fca(table)["nmse"].item()})


def selection(store: Store) -> Any:
    table = store.small_table
    options: dict[str, Any] = {"order": 2, "compounds": min(8, table.sizes["element"])}
    paths = {name: ll.fca(table, selection=name, **options)["path_nmse"] for name in SELECTIONS}
    levels = {"all pairs": ll.fca(table, order=2, compounds="all")["nmse"].item()}
    return fits.selection_errors(_stacked("selection", paths), levels=levels)


def orders(store: Store) -> Any:
    table = store.small_table
    by_order = {
        order: ll.fca(table, order=order, compounds=table.sizes["element"] * (order > 1))
        for order in (1, 2, 3)
    }
    axes = canvas.panels(None, 2, columns=2, height=1 + 0.25 * table.sizes["element"])
    for ax, name in zip(axes, ("net_contribution", "corrected_contribution"), strict=True):
        values = _stacked("order", {order: fit[name] for order, fit in by_order.items()})
        contributions.contributions(values, ax=ax)
    axes[0].legend().remove()
    return axes


def _trends(store: Store, results: xr.Dataset) -> Any:
    if results.sizes["agent"] < 2:
        raise UndefinedError("A trend needs at least two agents.")
    course = results if store.block is None else ll.trend(results, block=store.block)
    return trends.trends(course, list(map(str, results)))


def _stacked(dim: str, results: dict[Any, xr.DataArray]) -> xr.DataArray:
    labels = xr.Variable(dim, np.array(list(results), object))
    return xr.concat(list(results.values()), labels, join="outer")
