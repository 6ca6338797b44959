"""Regenerate the figures and numbers of Segev et al. (2003) from nothing.

Run with ``python -m scripts.papers.segev FOLDER``. The paper studies one agent. This evolves five,
writes every measure for each to ``numbers.csv``, and draws the first one's figures. It takes about
seven CPU minutes, and keeps the archives that it finds in the folder.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from scipy.stats import spearmanr

import lesionlab as ll
from lesionlab.plots.files import save_figure

SELECTIONS = ("score", "greedy", "highest", "linear-cere", "cere", "random")
PAIRS = 8
SIGNIFICANT = 0.03

Numbers = Iterator[tuple[str, Any]]


@dataclass(frozen=True)
class Scale:
    seeds: int
    worlds: int
    repeats: int
    recipe: str
    sizes: tuple[int, ...]
    compounds: int
    settings: dict[str, Any]


FULL = Scale(5, 5000, 10, "paper", (20, 30, 40, 60, 100, 200), 100, {})
QUICK = Scale(
    1, 100, 2, "default", (40, 200), 10, {"generations": 150, "population": 200, "starts": 1}
)


def joined(parts: dict[Any, Any], dim: str) -> Any:
    labels = pd.Index(list(parts), name=dim, dtype=object)
    return xr.concat(parts.values(), labels, join="outer", coords="minimal", compat="override")


@dataclass
class Study:
    """The paper's analyses of one agent. Each is run when it is first needed."""

    agent: xr.Dataset
    scale: Scale

    def published(self, **options: Any) -> xr.Dataset:
        """A fit by the paper's own solver, protocol and selection."""
        return ll.fca(self.agent, recipe=self.scale.recipe, selection="linear-cere", **options)

    @cached_property
    def basic(self) -> xr.Dataset:
        return self.published()

    @cached_property
    def by_order(self) -> dict[int, xr.Dataset]:
        return {order: self.published(order=order, compounds=PAIRS) for order in (2, 3)}

    @cached_property
    def by_selection(self) -> dict[str, xr.Dataset]:
        options = {"order": 2, "compounds": PAIRS}
        return {name: ll.fca(self.agent, selection=name, **options) for name in SELECTIONS}

    @cached_property
    def all_pairs(self) -> xr.Dataset:
        return ll.fca(self.agent, order=2, compounds="all")

    @cached_property
    def significant(self) -> list[str]:
        contribution = ll.fca(self.agent).contribution
        return contribution.element[abs(contribution) > SIGNIFICANT].values.tolist()

    @cached_property
    def learning(self) -> xr.Dataset:
        return ll.learning_curve(self.agent, sizes=self.scale.sizes, repeats=self.scale.repeats)

    @cached_property
    def synapses(self) -> xr.Dataset:
        worlds = self.scale.worlds // 5
        return ll.fca(ll.lesion_foragers(self.agent, elements="recurrent-synapses", worlds=worlds))

    @cached_property
    def from_samples(self) -> xr.Dataset:
        """Eight pairs from 200 random rows, by ``selection`` and ``repeat``."""
        rng = np.random.default_rng(0)
        table = self.agent[["intact", "performance"]]
        draws = [rng.choice(1024, 200, replace=False) for _ in range(self.scale.repeats)]
        fits = {
            name: xr.concat(
                [
                    ll.fca(table.isel(configuration=rows), order=2, compounds=PAIRS, selection=name)
                    for rows in draws
                ],
                "repeat",
            )
            for name in ("linear-cere", "score")
        }
        return joined(fits, "selection")

    @cached_property
    def credits(self) -> xr.Dataset:
        many = {"compounds": self.scale.compounds, "selection": "linear-cere"}
        fits = {1: ll.fca(self.agent), 2: self.all_pairs}
        fits |= {order: ll.fca(self.agent, order=order, **many) for order in (3, 4)}
        names = ["corrected_contribution", "net_contribution"]
        return joined({f"order {order}": fit[names] for order, fit in fits.items()}, "order")


def over_runs(values: xr.DataArray) -> xr.DataArray:
    return values if "repeat" in values.dims else values.expand_dims("repeat")


def basic_numbers(study: Study) -> Numbers:
    agent, command = study.agent, ll.command_neurons(study.agent).command_neuron.item()
    yield "fitness", agent.fitness
    yield "has a command neuron", command != ""
    yield "all lesioned over intact", agent.performance[0] / agent.performance[-1]
    again = ll.lesion_foragers(agent, seed=study.scale.seeds).performance
    yield "error due to sampling alone", (agent.performance - again).var() / 2 / again.var()
    yield "significant neurons", len(study.significant)
    yield "command neuron is significant", command in study.significant
    yield "order 1 error, paper's solver", study.basic.nmse.mean()
    yield "order 1 error, default", ll.fca(agent).nmse
    yield "largest deviation over runs", over_runs(study.basic.contribution).std("repeat").max()
    means = study.learning.table_nmse.mean("repeat") / ll.fca(agent).nmse
    for design in means.design.values:
        yield f"40 rows over whole table, {design}", means.sel(design=design, size=40)
    yield "200 rows over whole table, random", means.sel(design="random", size=200)
    wins = means.sel(design="paper") < means.sel(design="random")
    yield "share of sizes where the paper's rule beats random", wins.mean()


def compound_numbers(study: Study) -> Numbers:
    for order, fit in study.by_order.items():
        yield f"8 compounds of order {order}, paper's solver and linear-cere", fit.nmse.mean()
    yield "8 compounds of order 3, default", ll.fca(study.agent, order=3, compounds=PAIRS).nmse
    for name, fit in study.by_selection.items():
        yield f"8 pairs, {name}", fit.nmse
    yield "all pairs", study.all_pairs.nmse
    chosen = over_runs(ll.compounds(study.by_order[2])) != 0
    yield "pairs chosen in every run", chosen.all("repeat").sum()
    yield "pairs chosen in any run", chosen.any("repeat").sum()
    best = study.by_selection["score"]
    outsiders = best.compound_member.drop_sel(element=study.significant).sum("element")
    yield "pairs of significant neurons", (outsiders == 0).sum()
    kinds = ll.interactions(best).interaction_type
    reverses = kinds.str.contains("paradoxical").values
    yield "supported pairs", (kinds != "").sum() / 2
    yield "paradoxical or inverse pairs", (reverses | reverses.T).sum() / 2
    performance = study.agent.performance
    misses = (ll.predict(study.from_samples, study.agent.intact) - performance) ** 2
    errors = misses.mean(["configuration", "repeat"]) / performance.var()
    for name in errors.selection.values:
        error = errors.sel(selection=name)
        yield f"8 pairs from 200 rows, {name}", error
        yield f"the same over whole table, {name}", error / study.by_selection[name].nmse
    for name, credit in study.credits.items():
        change = abs(credit - credit.isel(order=0)).max("element")
        for order in change.order.values[1:]:
            yield f"largest change of {name}, {order}", change.sel(order=order)


def structure_numbers(study: Study) -> Numbers:
    """Rank correlations of magnitudes, among the significant neurons."""
    nodes = study.significant
    synapse = abs(study.synapses.contribution).to_series()
    synapses = np.array([[synapse[f"{a}->{b}"] for b in nodes] for a in nodes])
    weights = abs(study.agent.weight.sel(source=nodes, target=nodes)).values
    pair = abs(ll.compounds(study.all_pairs)).to_series()
    upper, between = np.triu_indices(len(nodes), 1), ~np.eye(len(nodes), dtype=bool)
    pairs = [pair[f"{nodes[a]} & {nodes[b]}"] for a, b in zip(*upper, strict=True)]
    yield (
        "synaptic contributions against weights",
        spearmanr(synapses[between], weights[between])[0],
    )
    for name, matrix in (("synaptic contributions", synapses), ("weights", weights)):
        yield f"pairs against {name}", spearmanr(pairs, (matrix + matrix.T)[upper])[0]


def draw(study: Study, folder: Path) -> None:
    def axes(number: int, rows: int, columns: int, size: tuple[float, float]) -> Any:
        figures[number] = Figure(size, layout="constrained")
        return figures[number].subplots(rows, columns)

    figures: dict[int, Figure] = {}
    agent, whole, best = study.agent, ll.fca(study.agent), study.by_selection["score"]
    ll.forager_life(agent).lesionlab.plot.forager_world(ax=axes(1, 1, 1, (6, 4.3)))
    left, right = axes(2, 1, 2, (9, 3.3))
    study.basic.lesionlab.plot.contributions(ax=left)
    study.basic.lesionlab.plot.prediction_curve(agent, ax=right)
    levels = {"whole table": whole.nmse}
    study.learning.lesionlab.plot.learning_curves(levels=levels, ax=axes(3, 1, 1, (6.4, 3.3)))
    evaluate = ll.forager_evaluator(agent, worlds=study.scale.worlds)
    chosen = ll.run_lesions(evaluate, evaluate.elements, design="paper", budget=40)
    whole.lesionlab.plot.prediction_curve(agent, chosen=chosen, ax=axes(4, 1, 1, (6, 3.3)))
    paths = joined({name: fit.path_nmse for name, fit in study.by_selection.items()}, "selection")
    levels = {"no pairs": whole.nmse, "all pairs": study.all_pairs.nmse}
    paths.lesionlab.plot.selection_errors(levels=levels, ax=axes(5, 1, 1, (6.4, 3.3)))
    for fit, (top, bottom) in zip(study.by_order.values(), axes(6, 2, 2, (10, 9)).T, strict=True):
        fit.lesionlab.plot.compound_contributions(top=20, ax=top)
        fit.lesionlab.plot.prediction_curve(agent, ax=bottom)
    pairs, synapses, weights = axes(7, 1, 3, (9, 4))
    best.lesionlab.plot.interaction_network(nodes=study.significant, ax=pairs)
    study.synapses.lesionlab.plot.synapse_network(nodes=study.significant, ax=synapses)
    agent.lesionlab.plot.weight_network(nodes=study.significant, ax=weights)
    sampled = study.from_samples.sel(selection="score", drop=True)
    repeated = xr.concat([best] * study.scale.repeats, "repeat")
    both = joined({"200 rows": sampled, "whole table": repeated}, "rows")
    both.lesionlab.plot.compound_contributions(top=22, ax=axes(8, 1, 1, (6.4, 6)))
    for credit, ax in zip(study.credits.values(), axes(9, 1, 2, (9, 4)), strict=True):
        credit.lesionlab.plot.contributions(ax=ax)
    for number, figure in figures.items():
        save_figure(figure, folder / f"figure-{number}.png", overwrite=True)


def champion(folder: Path, scale: Scale, preset: str, seed: int, lesion_worlds: int) -> xr.Dataset:
    path = folder / f"{preset}-{seed}{'-quick' * (scale is QUICK)}.zarr"
    if not path.exists() or xr.open_zarr(path).attrs["state"] != "finished":
        settings = scale.settings | {"champions": 1, "lesion_worlds": lesion_worlds}
        ll.evolve("forager", path, seed=seed, preset=preset, **settings)
    return ll.open_archive(path).drop_dims("generation").isel(agent=-1, drop=True).load()


def reproduce(folder: Path, *, quick: bool = False) -> pd.DataFrame:
    """Write the figures and ``numbers.csv``, and return the measures by seed."""
    scale, columns = QUICK if quick else FULL, {}
    for seed in range(scale.seeds):
        study = Study(champion(folder, scale, "tuned", seed, scale.worlds), scale)
        numbers = {"fitness, paper preset": champion(folder, scale, "paper", seed, 1).fitness}
        for part in (basic_numbers, compound_numbers, structure_numbers):
            numbers |= dict(part(study))
        columns[f"seed {seed}"] = {name: float(value) for name, value in numbers.items()}
        if seed == 0:
            draw(study, folder)
    table = pd.DataFrame(columns).rename_axis("measure")
    table["median"] = table.median(axis=1)
    table.to_csv(folder / "numbers.csv", float_format="%.4g")
    return table


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--quick", is_flag=True, help="One poor agent, to see that the script works.")
def main(folder: Path, quick: bool) -> None:
    click.echo(reproduce(folder, quick=quick).to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
