"""The direct network where the truth is known, and functional topology as lives shorten.

Run as ``python -m scripts.checks.direct``, in about a minute. It needs neat-python, and the
rows on real agents need ``LESIONLAB_EXTERNAL_DATA``.
"""

import random
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import click
import dask
import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.core.aliases import Floats
from lesionlab.testing.activity import coupled
from lesionlab.testing.hard_systems import HARD_SYSTEMS
from lesionlab.testing.systems import SYSTEMS, System, ar
from scripts.benchmarks.timing import external_data
from scripts.checks.calibration import Row

SCORES = ["overlap", "overlap_chance", "recall", "auc"]


class Rates(NamedTuple):
    brains_with_a_false_link: float
    precision: float
    found: float
    delays_right: float


def rates(make: Callable[[np.random.Generator], System], count: int, **options: Any) -> Rates:
    systems = [make(np.random.default_rng([1, seed])) for seed in range(count)]
    brains = ll.recording(
        np.stack([each.activation for each in systems]), dims=("agent", "trial", "time", "neuron")
    )
    delay = ll.networks(brains, only="direct", **options).delay.values
    truth = np.stack([each.delays for each in systems])
    hits = (delay > 0) & (truth > 0)
    false = (delay > 0) & (truth == 0) & ~systems[0].confounded
    with np.errstate(invalid="ignore"):
        return Rates(
            false.any(axis=(1, 2)).mean(),
            hits.sum() / (hits.sum() + false.sum()),
            hits.sum() / (truth > 0).sum(),
            (delay == truth)[hits].sum() / hits.sum(),
        )


def known_systems(count: int) -> Iterator[str]:
    yield f"Direct links in {count} brains: {', '.join(Rates._fields)}"
    for name, make in (SYSTEMS | HARD_SYSTEMS).items():
        yield f"{name}: " + " | ".join(f"{rate:.1%}" for rate in rates(make, count))


def neat_brains(count: int) -> Iterator[str]:
    import neat

    from lesionlab.integrations.neat import brains

    yield f"{count} mutated NEAT brains, given 300 random inputs: any false link, precision, recall"
    rng = np.random.default_rng(1)
    kinds = neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    for function, recurrent in product(["tanh", "sigmoid", "relu"], [True, False]):
        random.seed(1)
        config = neat.Config(neat.DefaultGenome, *kinds, "tests/data/cartpole.cfg")
        config.pop_size, layout = count, config.genome_config
        layout.feed_forward, layout.node_add_prob = not recurrent, 0.4
        layout.activation_default, layout.activation_options = function, [function]
        genomes = list(neat.Population(config).population.values())
        for genome in genomes * 15:
            genome.mutate(layout)
        with np.errstate(over="ignore"):  # Some loops of rectifiers grow without bound.
            run = brains(genomes, config, play=partial(_play, inputs=0.4 * ar(rng, (300, 4), 0.5)))
        found = ll.networks(run, only="direct").adjacency.values[:, 0] == 1
        wired = (run.wiring.values == 1) & ~np.eye(found.shape[1], dtype=bool)
        hits = (found & wired).sum()
        shares = (found & ~wired).any(axis=(1, 2)).mean(), hits / found.sum(), hits / wired.sum()
        yield f"{function}, {recurrent=}: " + " | ".join(f"{share:.1%}" for share in shares)


def _play(network: Any, inputs: Floats) -> None:
    for row in inputs.tolist():
        network.activate(row)


def calibration(studies: int) -> Iterator[Row]:
    for data, null, planted in [
        ("white noise", "white", "plain"),
        ("slow series", "slow", "follower"),
        ("heavy tails", "heavy_tails", "outlier"),
        ("binary neurons", "binary_markov", "delayed_spikes"),
    ]:
        false, found = rates(SYSTEMS[null], studies)[0], rates(SYSTEMS[planted], studies).found
        yield Row("`networks`: `direct`", data, studies, "false positives", false, found)


def shortening_lives(count: int) -> Iterator[str]:
    yield "One brain whose lives shorten threefold: first quarter -> last (standard error)"
    rng = np.random.default_rng(0)
    links = [tuple(link) for link in np.argwhere(rng.random((16, 16)) < 0.15)]
    lives = np.stack([coupled(seed, 900, 16, links, strength=0.25) for seed in range(2 * count)])
    lengths = np.linspace(600, 200, len(lives)) * rng.uniform(0.5, 1.5, len(lives))
    lives[np.arange(900) >= lengths[:, None]] = np.nan
    run = ll.recording(lives, dims=("agent", "time", "neuron"), birth=np.arange(len(lives)))
    for stretch in ("matched", None):
        measures = ll.topology(run, stretch=stretch)
        for name in ("n_links", "clustering", "efficiency", "modularity"):
            for network in ("mi", "te", "direct"):
                early, *_, late = np.array_split(measures[name].sel(network=network).values, 4)
                error = np.sqrt(
                    sum(np.nanvar(part) / np.isfinite(part).sum() for part in (early, late))
                )
                change = f"{np.nanmean(early):.3f} -> {np.nanmean(late):.3f} ({error:.3f})"
                yield f"stretch={stretch}, {network} {name}: {change}"


def real_agents(count: int) -> Iterator[str]:
    if (folder := external_data()) is None:
        return
    with tempfile.TemporaryDirectory() as scratch:
        run = ll.import_polyworld(folder / "polyworld" / "every_150th", Path(scratch, "run.zarr"))
        run = run[["activation", "wiring", "role", "input_lag", "n_steps"]].compute()
    run = run.isel(agent=run.n_steps >= 40)
    yield f"{run.sizes['agent']} Polyworld agents that lived 40 steps: {', '.join(SCORES)}"
    for function, options in [
        (ll.networks, {}),
        (ll.topology, {}),
        (ll.networks, {"rule": "match-wiring", "only": "te"}),
        (ll.networks, {"recipe": "paper"}),
    ]:
        means = function(run, **options)[SCORES].mean("agent").to_dataframe()[SCORES].dropna()
        yield f"{function.__name__} {options}\n{means.round(3).to_string(header=False)}"
    yield f"Eight neurons from eight agents, {2 * count} brains: any false MI, TE, direct link"
    rng, activation = np.random.default_rng(0), run.activation.values
    for steps in (60, 200, 400):
        agents = np.flatnonzero(run.n_steps >= steps)
        drawn = np.stack([rng.choice(agents, 8, replace=False) for _ in range(2 * count)])
        neurons = rng.integers((run.role != "").sum("neuron").values[drawn])
        values = xr.DataArray(activation[drawn, :steps, neurons], dims=("agent", "neuron", "time"))
        found = ll.networks(values.assign_coords(agent=range(len(values))))
        shares = found.adjacency.max(["source", "target"]).mean("agent").values
        yield f"{steps} steps: " + " | ".join(f"{share:.1%}" for share in shares)


@click.command(help=__doc__)
@click.option("--brains", default=200, show_default=True, help="For each row.")
def main(brains: int) -> None:
    with dask.config.set(scheduler="synchronous"):
        for check in (known_systems, neat_brains, real_agents, shortening_lives):
            for line in check(brains):
                click.echo(line)


if __name__ == "__main__":
    main()
