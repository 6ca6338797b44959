"""Error rates and bias of the information measures and networks, where the truth is known.

Run as ``python -m scripts.checks.networks``. It takes a few minutes; the tests run small versions.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.testing.activity import (
    PLANTED,
    autoregressive,
    coupled,
    labelled,
    links_of,
    noisy_copies,
)
from scripts.benchmarks.timing import external_data


def false_positives() -> Iterator[str]:
    yield "Independent series, alpha 0.05: 1,000 brains of 8 neurons (target: 3-7% for surrogates)"
    yield "measure, memory, steps: a link | any link, max | any link, fdr | a link, chi-square"
    for measure, estimator in [("te", "discrete"), ("mi", "discrete"), ("te", "gaussian")]:
        for memory in (0, 0.9):
            for steps in (100, 500, 2000):
                rng = np.random.default_rng([steps, int(10 * memory)])
                series = labelled(autoregressive(rng, (1000, steps, 8), memory))
                options: dict[str, Any] = {"measure": measure, "estimator": estimator}
                by_max, by_fdr, by_chi2 = (
                    ll.link_significance(series, **options, **way)
                    for way in ({}, {"correction": "fdr"}, {"test": "chi2"})
                )
                rates = [
                    _link_rate(by_max),
                    _any_rate(by_max),
                    _any_rate(by_fdr),
                    _link_rate(by_chi2),
                ]
                yield f"{estimator} {measure}, {memory}, {steps}: " + " | ".join(
                    f"{rate:.1%}" for rate in rates
                )


def _link_rate(tests: xr.Dataset) -> float:
    return float((tests.link_p_value <= 0.05).sum() / tests.link_p_value.count())


def _any_rate(tests: xr.Dataset) -> float:
    return float(tests.significant.max(["source", "target"]).mean())


def planted_links() -> Iterator[str]:
    yield "Five links among 30 neurons, 500 steps, 50 brains (target: all found)"
    for memory in (0, 0.7):
        for correction in ("max", "fdr"):
            brains = (coupled(seed, 500, 30, PLANTED, memory) for seed in range(50))
            found = [links_of(ll.networks(brain, correction=correction)) for brain in brains]
            true, false = (
                sum(len(keep(links, PLANTED)) for links in found)
                for keep in (set.intersection, set.difference)
            )
            yield f"memory {memory}, {correction}: {true} of 250 found, {false} false"


def indirect_links() -> Iterator[str]:
    yield "Brains of 50 with the indirect link | with both direct ones, 2,000 steps"
    for name, links, indirect in [
        ("chain", [(0, 1), (1, 2)], (0, 2)),
        ("driver", [(0, 1), (0, 2)], (1, 2)),
    ]:
        kinds = {
            "binary": [noisy_copies(seed, 2000, links) for seed in range(50)],
            "linear": [
                coupled(seed, 2000, 3, [*links, (0, 0)], strength=0.8) for seed in range(50)
            ],
        }
        for kind, estimator in [
            ("binary", "discrete"),
            ("linear", "discrete"),
            ("linear", "gaussian"),
        ]:
            for rule in ("significance", "conditional"):
                found = [
                    links_of(ll.networks(brain, rule=rule, estimator=estimator))
                    for brain in kinds[kind]
                ]
                counts = (
                    sum(indirect in each for each in found),
                    sum(each >= set(links) for each in found),
                )
                yield f"{name}, {kind} series, {estimator}, {rule}: {counts[0]} | {counts[1]}"


def length_of_life() -> Iterator[str]:
    yield "Change in bits from lives of 1,000 steps to lives of 50 (target: none once corrected)"
    for memory in (0, 0.9):
        series = labelled(autoregressive(np.random.default_rng(0), (400, 1000, 12), memory))
        for options in ({"corrected": False}, {"corrected": True}, {"window": 50}):
            long, short = (_mean_summary(life, **options) for life in (series, series[:, -50:]))
            changes = (f"{name} {float(value):+.3f}" for name, value in (short - long).items())
            yield f"memory {memory}, {options}: {', '.join(changes)}"


def _mean_summary(lives: xr.Dataset | xr.DataArray, **options: Any) -> xr.Dataset:
    return ll.information_summary(lives, **options).drop_vars(["status", "n_samples"]).mean()


def rising_density() -> Iterator[str]:
    yield "Random graphs of 52 nodes: raw (normalised), 50 graphs with 10 nulls each"
    for density in (0.1, 0.2, 0.4):
        links = np.random.default_rng(0).random((50, 52, 52)) < density
        graphs = xr.DataArray(links, {"agent": range(50)}, ("agent", "source", "target"))
        means = ll.graph_measures(graphs, directed=True, nulls=10).drop_vars("status").mean()
        names = ("clustering", "closeness", "modularity")
        cells = (f"{name} {means[name]:.2f} ({means['normalised_' + name]:.3f})" for name in names)
        yield f"density {density}: {', '.join(cells)}"


def real_agents() -> Iterator[str]:
    if (folder := external_data()) is None:
        return
    yield "Every 150th agent of a Polyworld run"
    with tempfile.TemporaryDirectory() as scratch:
        archive = ll.import_polyworld(
            folder / "polyworld" / "every_150th", Path(scratch, "run.zarr")
        )
        run = archive[["activation", "wiring", "role"]].compute()
    ways: list[dict[str, Any]] = [{"recipe": "paper"}, {"input_lag": 1}, {}]
    for way in [*ways, {"rule": "significance"}, {"rule": "conditional"}]:
        means = ll.topology(run, **way).sel(network="te").drop_vars("status").mean()
        cells = (
            f"{name} {means[name]:.2f}" for name in ("overlap", "overlap_chance", "recall", "auc")
        )
        yield f"TE network, {way}: {', '.join(cells)}"
    few, many = (ll.topology(run, **way).modularity for way in ({}, {"starts": 100}))
    yield f"modularity over the best of 100 starts: {(few / many.where(many > 1e-9)).mean():.1%}"
    lives = run.isel(agent=run.activation[:, 255].notnull().any("neuron").values, time=slice(256))
    for length in (256, 64):
        parts = [lives.isel(time=slice(first, first + length)) for first in range(0, 256, length)]
        means = xr.concat([_mean_summary(part) for part in parts], "part").mean()
        cells = (f"{name} {float(value):.3f}" for name, value in means.items())
        yield f"{lives.sizes['agent']} lives of 256 steps, in parts of {length}: {', '.join(cells)}"


if __name__ == "__main__":
    for check in (
        planted_links,
        indirect_links,
        length_of_life,
        rising_density,
        real_agents,
        false_positives,
    ):
        print(*check(), "", sep="\n", flush=True)
