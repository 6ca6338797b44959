"""The figures of a store that take more than one call: which data they choose, and any refits."""

import json
from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab import plots
from lesionlab.core.errors import UndefinedError
from lesionlab.lesions.fca.options import SELECTIONS
from lesionlab.plots import canvas, style
from lesionlab.plots.courses import MAIN_MEASURES, condition_name, readable_trend
from lesionlab.plots.following import EXCESS
from lesionlab.plots.history import shown_values
from lesionlab.plots.stores import Store

Draw = Callable[[Store], Any]

_MOST_PANELS, _MOST_LINES = 6, 4


def trends_of(analysis: str, *names: str) -> Draw:
    """These measures, or all that the analysis has."""

    def draw(store: Store) -> Any:
        course = store.following.course(analysis)
        shown = [name for name in names if name in course] or store.following.tested(analysis)
        return plots.trends(course, shown, by=store.by)

    return draw


def above_nulls(store: Store) -> list[str]:
    results = store.following.measures("topology")
    for names in (EXCESS, [f"normalised_{name}" for name in MAIN_MEASURES]):
        if names[0] in results:
            return list(names)
    raise UndefinedError("The graphs were not set against null graphs. Analyse with --nulls 10.")


def comparison(store: Store, names: list[str]) -> Any:
    following = store.following
    results, by = following.measures("topology"), following.compared_by
    tests = following.differences if names[0] in following.differences else None
    return plots.comparison(results, names, by=by, tests=tests)


def overlap(store: Store) -> Any:
    results = store.following.measures("topology")
    if "overlap" not in results or not results["overlap"].count():
        raise UndefinedError("It takes agents with both wiring and links inferred from activity.")
    excess = (results["overlap"] - results["overlap_chance"]).drop_attrs(deep=False)
    excess = excess.rename("excess_overlap").assign_attrs(long_name="share wired, less chance")
    return plots.trends(readable_trend(excess, store.block), by=store.by)


def history_of(analysis: str) -> Draw:
    def draw(store: Store) -> Any:
        results = store.results(analysis)
        if results.sizes["agent"] == results.sizes.get("run", 1) == 1:
            if analysis == "fca" and "uncertainty" in store.analyses:
                results = store.results("uncertainty")
            return plots.contributions(results.isel(agent=0))
        all_runs = _runs_with_agents(store, results)
        runs = store.examples.runs(all_runs, _MOST_PANELS)
        n_tasks = _MOST_PANELS if len(runs) == 1 else 1
        shown = _of_runs(store, results, runs).isel(task=slice(n_tasks), missing_dims="ignore")
        axes = plots.contribution_history(shown, block=store.block)
        _say_which(axes, runs, all_runs)
        if results.sizes.get("task", 0) > n_tasks:
            _note(axes, f"It shows the first {n_tasks} of {results.sizes['task']} tasks.")
        return axes

    return draw


def descent(store: Store) -> Any:
    if not (lines := store.examples.lines):
        raise UndefinedError("The lesioned agents are not a line of descent.")
    runs = store.examples.runs(list(lines), _MOST_LINES)
    both = []
    for analysis in ("fca", "lesion_effects"):
        results = _of_runs(store, store.results(analysis), runs).isel(task=0, missing_dims="ignore")
        on_line = np.array([np.isin(results["agent"], lines[run]) for run in runs])
        if "run" in results.dims:
            both.append(results.assign_coords(present=(("run", "agent"), on_line)))
        else:
            both.append(results.isel(agent=on_line[0]))
    axes = plots.descent(*both)
    _say_which(axes, runs, list(lines))
    return axes


def _runs_with_agents(store: Store, results: xr.Dataset) -> list[str]:
    if "run" not in results.dims:
        return list(store.runs)
    return list(results["run"].values[results["present"].any("agent").values])


def _of_runs(store: Store, results: xr.Dataset, runs: list[str]) -> xr.Dataset:
    if "run" not in results.dims:
        return results
    return results.sel(run=runs).assign_coords(condition=("run", _conditions(store, runs)))


def _conditions(store: Store, runs: list[str]) -> list[str]:
    by = store.by or "condition"
    return [condition_name(by, label) for label in store.coordinates[by].sel(run=runs).values]


def _say_which(axes: Any, runs: list[str], all_runs: list[str]) -> None:
    if len(runs) < len(all_runs):
        _note(axes, f"It shows {len(runs)} of {len(all_runs)} runs, from each condition in turn.")


def _note(axes: Any, sentence: str) -> None:
    canvas.note(np.ravel(axes)[0], sentence)


def first_task(draw: Callable[[xr.Dataset], Any], analysis: str) -> Draw:
    def drawn(store: Store) -> Any:
        results = store.results(analysis).isel(task=0, missing_dims="ignore")
        axes = draw(results)
        if "task" in results.coords:
            _note(axes, f"The task is {results['task'].item()}.")
        return axes

    return drawn


def errors(store: Store) -> Any:
    fits = store.results("fca")
    if "baseline_nmse" not in fits:
        raise UndefinedError("These fits are from an older lesionlab. Analyse again to get errors.")
    if fits["cv_nmse"].size == 1 and fits["contribution"].count():
        raise UndefinedError("The one fit's errors head the figure of its contributions.")
    if store.is_table:
        return plots.held_out_errors(fits)
    return first_task(plots.held_out_errors, "fca")(store)


def last_contributions(store: Store) -> Any:
    if store.is_table:
        raise UndefinedError("One table has one fit, which the figure 'contributions' shows.")
    return plots.contributions(store.examples.fit)


def of_pairs(draw: Callable[[xr.Dataset], Any]) -> Draw:
    def drawn(store: Store) -> Any:
        fit = store.examples.paired_fit
        axes = draw(fit)
        if "slot" not in store.examples.fit.dims:
            pairs = style.count(int(fit["compound_contribution"].count()), "pair")
            _note(axes, f"The best {pairs} were fitted for this figure, significant or not.")
        return axes

    return drawn


def fitness(store: Store) -> Any:
    runs = driven_runs(store, "population_fitness")
    return plots.fitness(runs, marks=_change_of_scoring(runs))


def _change_of_scoring(run: xr.Dataset) -> dict[float, str]:
    """More lives make the best score less lucky, and its drop would look like a restart."""
    try:
        settings = json.loads(run.attrs["settings"])
        first = settings["generations"] * (1 - settings["late_share"])
        early, late = settings["worlds"], settings["late_worlds"]
    except (KeyError, TypeError, ValueError):
        return {}
    changes = early != late and 0 < settings["late_share"] < 1
    return {first: f"scored on {late} lives, not {early}"} if changes else {}


def driven_runs(store: Store, name: str) -> xr.Dataset:
    """A variable of each run that was under selection, or the whole archive if there is one."""
    runs = {
        run: archive[name]
        for run, archive in store.archives.items()
        if name in archive and not store.is_passive(run)
    }
    if len(runs) < 2:
        return store.examples.archive(name)
    conditions = _conditions(store, list(runs))
    return _stacked("run", runs).to_dataset().assign_coords(condition=("run", conditions))


def world(store: Store) -> Any:
    examples = store.examples
    if "thing_outline" in examples.archive():
        return plots.ecology_map(examples.archive("thing_outline"))
    if store.runs[examples.run].get("model") != "forager":
        raise UndefinedError("The archive holds no picture of its world.")
    brain = examples.brain("weight", "bias")
    ax = plots.forager_world(ll.forager_life(brain))
    canvas.note(ax, f"It is {examples.named(brain, examples.run)}.")
    return ax


def _network_options(store: Store, function: Callable[..., Any]) -> dict[str, Any]:
    """Those of the function's options that the stored networks were made with."""
    used = store.arguments("networks") or store.arguments("topology")
    return {name: used[name] for name in signature(function).parameters if name in used}


def networks(store: Store) -> Any:
    brain = store.examples.brain("wiring" if "wiring" in store.examples.archive() else "activation")
    options = _network_options(store, ll.networks)
    if options.get("stretch") == "matched":  # One life has no others to be matched with.
        del options["stretch"]
    labels = {name: brain[name] for name in ("role", "neuron_group") if name in brain}
    return plots.networks(ll.networks(brain, **options).assign(labels))


def matrices(store: Store) -> Any:
    brain, used = store.examples.brain("activation"), _network_options(store, ll.transfer_entropy)
    shared: dict[str, Any] = {
        name: used[name] for name in ("bins", "binning", "estimator") if name in used
    }
    directed: dict[str, Any] = shared | {
        name: used[name] for name in ("history", "lag") if name in used
    }
    directed["input_lag"] = "stored" if used.get("input_lag") is None else used["input_lag"]
    left, right = canvas.panels(None, 2, columns=2, height=3.2)
    plots.matrix(ll.mutual_information(brain, corrected=True, **shared), agent=brain, ax=left)
    plots.matrix(ll.transfer_entropy(brain, corrected=True, **directed), agent=brain, ax=right)
    if "role" in brain and (brain["role"] == "input").any():
        canvas.note(right, "No link can end at an input, so inputs have no columns.")
    return right


def learning(store: Store) -> Any:
    table, fit = store.examples.small_table, store.examples.fit
    canvas.without_padding(shown_values(fit))
    sizes = [round(table.sizes["element"] * factor) for factor in (1.5, 2, 3, 4, 6, 8)]
    if sizes[-1] > table["performance"].count() / 2:
        raise UndefinedError("The table is too small to leave most rows out of each fit.")
    errors = ll.learning_curve(table, sizes=sizes, repeats=5)
    names = {"whole table, held out": "cv_nmse", "lesion size alone": "baseline_nmse"}
    levels = {label: float(fit[name].mean()) for label, name in names.items() if name in fit}
    return plots.learning_curves(errors, levels=levels)


def selection(store: Store) -> Any:
    table = store.examples.small_table
    # As one agent of a batch, a fit without contributions still gives its errors.
    batch = table.drop_vars("agent", errors="ignore")
    batch["performance"] = batch["performance"].expand_dims(agent=1)
    pairs = min(8, table.sizes["element"])
    fits = {"no pairs": ll.fca(batch)}
    fits |= {name: ll.fca(batch, order=2, compounds=pairs, selection=name) for name in SELECTIONS}
    fits["all pairs"] = ll.fca(batch, order=2, compounds="all")
    names = ["cv_nmse", "baseline_nmse", "contribution"]
    ax = plots.held_out_errors(_stacked("selection", {k: fit[names] for k, fit in fits.items()}))
    canvas.note(ax, f"Each way chose {pairs} pairs.")
    return ax


def orders(store: Store) -> Any:
    table = store.examples.small_table
    n_elements = table.sizes["element"]
    fits = {1: ll.fca(table)} | {n: ll.fca(table, order=n, compounds=n_elements) for n in (2, 3)}
    axes = canvas.panels(None, 2, columns=2, height=1 + 0.25 * n_elements)
    rows = np.argsort(-fits[1]["contribution"].values)
    for ax, name in zip(axes, ("net_contribution", "corrected_contribution"), strict=True):
        values = _stacked("order", {order: fit[name] for order, fit in fits.items()})
        plots.contributions(values.isel(element=rows), sort=False, ax=ax)
        ax.set_xlabel(style.axis_label(values))
    axes[0].legend([], []).remove()
    limits = np.array([ax.get_xlim() for ax in axes])
    for ax in axes:
        ax.set_xlim(limits.min(), limits.max())
    canvas.note(ax, f"The fits of order 2 and 3 have {n_elements} compounds each.")
    return axes


def _stacked(dim: str, results: dict[Any, Any]) -> Any:
    labels = xr.Variable(dim, np.array(list(results), object))
    return xr.concat(list(results.values()), labels, join="outer")
