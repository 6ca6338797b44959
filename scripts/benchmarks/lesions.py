"""FCA and Shapley values against the literal algorithm and shapiq."""

import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.core.aliases import Floats
from lesionlab.testing.lesions import planted_lesions
from scripts.baselines import literal_fca
from scripts.benchmarks.timing import Figure, cpu_seconds, duration, speedup
from scripts.checks.lesions import error_against_literal, forager_table


def run(quick: bool) -> Iterator[Figure]:
    yield _fca(quick)
    if find_spec("shapiq"):
        for n_elements, agents in [(5, 2)] if quick else [(10, 64), (16, 4)]:
            yield _shapley(n_elements, agents)
    yield from _with_pairs(quick)
    for n_elements, rows in [(20, 200)] if quick else [(150, 5000), (500, 5000)]:
        yield _large_fca(n_elements, rows)
    yield from _of_an_image(8 if quick else 256)


def _batch(table: xr.Dataset, agents: int) -> xr.Dataset:
    """Agents that differ by a little noise, so that no single lucky fit sets the time."""
    scores = table["performance"]
    noise = np.random.default_rng(0).normal(0, 0.02 * float(scores.std()), (agents, scores.size))
    return table.assign(performance=scores + xr.DataArray(noise, dims=("agent", "configuration")))


def _fca(quick: bool) -> Figure:
    table, agents = forager_table(1), 2 if quick else 64
    batch, masks, scores = _batch(table, agents), table["intact"], table["performance"]
    ours = cpu_seconds(lambda: ll.fca(batch)) / agents
    theirs = cpu_seconds(lambda: literal_fca.fit(masks, scores, 0, trials=1 if quick else 10))
    error = "" if quick else f", at {error_against_literal(table, 1):.2f}x its held-out error"
    work = f"FCA, 10 elements, 1,024 rows{error}"
    return speedup(work, ours, "the paper's algorithm", theirs, "200x, at 1.05x the error")


def _with_pairs(quick: bool) -> Iterator[Figure]:
    """The two reference foragers, which need more pairs than most tables. No peer selects pairs."""
    tables = (
        [planted_lesions(0, n_elements=4)[0]] if quick else [forager_table(1), forager_table(4)]
    )
    works: dict[str, Callable[[xr.Dataset], object]] = {
        'Order-2 FCA with compounds="auto"': partial(ll.fca, order=2),
        "`dimensionality`, to order 3": ll.dimensionality,
        "Order-2 `uncertainty`, 200 resamples": partial(
            ll.uncertainty, order=2, resamples=2 if quick else 200
        ),
    }
    for name, work in works.items():
        times = [duration(cpu_seconds(partial(work, table), repeats=1)) for table in tables]
        yield Figure(f"{name}, two foragers of 1,024 rows", ", ".join(times), "", "")


def _shapley(n_elements: int, agents: int) -> Figure:
    with warnings.catch_warnings(action="ignore"):
        import shapiq

    table = planted_lesions(0, n_elements=n_elements)[0]
    batch, scores, bits = (
        _batch(table, agents),
        table["performance"].values,
        2 ** np.arange(n_elements),
    )

    def peer() -> object:
        exact = shapiq.ExactComputer(game=lambda masks: scores[masks @ bits], n_players=n_elements)
        return exact("SII", order=2)  # Its first order holds the Shapley values.

    ours = cpu_seconds(lambda: (ll.shapley(batch), ll.shapley_interactions(batch))) / agents
    work = f"Exact Shapley values and pairs, {n_elements} elements"
    return speedup(work, ours, "shapiq", cpu_seconds(peer, repeats=1), "100x")


def _large_fca(n_elements: int, rows: int) -> Figure:
    table, _, pairs = planted_lesions(0, n_elements=n_elements, rows=rows, n_pairs=5, noise=0.05)
    seconds = cpu_seconds(lambda: ll.fca(table, order=2), repeats=1)
    tracemalloc.start()
    fit = ll.fca(table, order=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    found = sum(ll.interactions(fit)["pair_contribution"].values[pair] != 0 for pair in pairs)
    return Figure(
        f"Order-2 FCA, {n_elements} elements, {rows:,} rows",
        duration(seconds),
        "",
        f"{peak / 1e6:.0f} MB allocated, {found} of {len(pairs)} planted pairs found",
        "seconds, under 1 GB" if n_elements == 150 else "",
    )


def _of_an_image(side: int) -> Iterator[Figure]:
    parts = np.random.default_rng(0).random((10, side, side), np.float32)

    def image(mask: Floats) -> xr.DataArray:
        return xr.DataArray(np.tensordot(mask.astype(np.float32), parts, 1) ** 2, dims=("y", "x"))

    def exact() -> int:
        ll.shapley(ll.run_lesions(image, 10))
        return 2**10

    works = {
        "Exact": exact,
        "Sampled": lambda: ll.sample_shapley(image, 10, samples=200).attrs["evaluations"],
    }
    for name, work in works.items():
        seconds = cpu_seconds(work, repeats=1)
        tracemalloc.start()
        size = work() * parts[0].nbytes
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield Figure(
            f"{name} Shapley values of a {side} x {side} image, 10 elements, with the lesions",
            duration(seconds),
            "",
            f"{peak / 1e6:.0f} MB allocated for {size / 1e6:.0f} MB of scores",
        )
