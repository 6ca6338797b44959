"""Adaptive lesioning by hand, and how much it saves."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from lesionlab.core.blas import one_blas_thread
from lesionlab.core.errors import InputError, check_choice, check_count
from lesionlab.core.streams import derive_seed
from lesionlab.inputs import labelled, require
from lesionlab.lesions.experiments.elements import listed
from lesionlab.lesions.experiments.rounds import ADAPTIVE_DESIGNS, MAX_BATCH
from lesionlab.lesions.fca.options import CompoundCount, FcaOptions, Recipe, SelectionRule
from lesionlab.lesions.observations import Sample, configuration_keys
from lesionlab.lesions.per_table import count_elements, map_samples
from lesionlab.schema import described, with_provenance


def suggest_lesions(
    table: xr.Dataset,
    n: int = 1,
    *,
    design: Literal["adaptive", "paper"] = "adaptive",
    candidates: xr.DataArray | ArrayLike | None = None,
    seed: int = 0,
    order: int = 1,
    compounds: CompoundCount = "auto",
    selection: SelectionRule = "score",
    target_error: float | None = None,
    recipe: Recipe = "default",
) -> xr.DataArray:
    """The ``n`` configurations to run next, best first.

    Parameters
    ----------
    table
        One agent's experiments so far, for one task or several. A single row is enough to start.
        Rows with no score count as under way, and are not suggested again.
    n
        How many to suggest.
    design
        ``"adaptive"`` lowers the variance of the fit's predictions most (an I-optimal design).
        ``"paper"`` is equation 3 of Segev et al. (2003).
    candidates
        The masks that can be run, if not all can.
    seed
        Draws the candidates of a large system, and breaks ties.
    order, compounds, selection, target_error, recipe
        As in `fca`.

    Returns
    -------
    ``intact`` over (configuration, element). It is shorter than ``n`` if the candidates run out.

    Examples
    --------
    >>> import lesionlab as ll
    >>> suggest_lesions(ll.lesion_table([[1, 1, 1]], [0.9])).values
    array([[0., 0., 0.]])
    """
    from lesionlab.lesions.experiments.next_lesions import candidate_pool, choose

    check_count("n", n, maximum=MAX_BATCH)
    check_count("seed", seed, minimum=0)
    check_choice("design", design, ADAPTIVE_DESIGNS)
    options = FcaOptions(order, compounds, selection, target_error, recipe)
    options.check(count_elements(table))
    intact, performance = require(table, "intact", "performance")
    if extra := {*intact.dims, *performance.dims} - {"configuration", "element", "task"}:
        raise InputError(f"Suggestions are for one table. Select one {extra.pop()} with isel().")
    intact = intact.transpose("configuration", "element").compute().dropna("element", how="all")
    masks = intact.values.astype(np.float64)
    scores = performance.transpose("configuration", ...).values.reshape(len(masks), -1)
    whole = ~np.isnan(masks).any(axis=1)
    seed_now = derive_seed(seed, len(masks))
    if candidates is None:
        pool = candidate_pool(masks.shape[1], n, len(masks), seed_now)
    else:
        given = labelled(candidates, "intact", labels={"element": intact["element"]})
        pool = given.dropna("configuration").values.astype(np.float64)
        pool = pool[np.unique(configuration_keys(pool), return_index=True)[1]]
    with one_blas_thread():
        chosen = choose(
            masks[whole], scores[whole], pool, n=n, design=design, options=options, seed=seed_now
        )
    result = xr.Dataset({"intact": (intact.dims, pool[chosen])}, {"element": intact["element"]})
    arguments = asdict(options) | {"design": design, "seed": seed}
    return with_provenance(described(result)["intact"], "suggest_lesions", **arguments)


def learning_curve(
    table: xr.Dataset,
    *,
    sizes: Sequence[int],
    designs: Sequence[Literal["random", "paper", "adaptive"]] = ("random", "paper", "adaptive"),
    repeats: int = 10,
    seed: int = 0,
    order: int = 1,
    compounds: CompoundCount = "auto",
    selection: SelectionRule = "score",
    target_error: float | None = None,
    recipe: Recipe = "default",
) -> xr.Dataset:
    """How well each design would have predicted a finished table from a part of it.

    This is figure 3 of Segev et al. (2003).

    Parameters
    ----------
    table
        A finished lesion table, which stands in for the experiments.
    sizes
        The numbers of configurations at which to test the fit.
    designs
        ``"random"`` takes rows with equal chances. The others are those of `suggest_lesions`.
    repeats, seed
        How often to run each design, and the seed of those runs.
    order, compounds, selection, target_error, recipe
        As in `fca`.

    Returns
    -------
    ``table_nmse`` over (design, repeat, size): the error on the whole table. It is NaN for sizes
    beyond the table's.

    Examples
    --------
    >>> import lesionlab as ll
    >>> table = ll.run_lesions(lambda m: np.tanh(m @ [1.0, 0.5, 0.3, 0.2, 0.1, 0.0]), 6)
    >>> learning_curve(table, sizes=[10, 20], repeats=2).table_nmse.shape
    (3, 2, 2)
    """
    designs = list(dict.fromkeys(listed(designs)))
    for design in designs:
        check_choice("Each design", design, ("random", *ADAPTIVE_DESIGNS))
    sizes = np.ravel(sizes).tolist()
    for size in sizes:
        check_count("Each size", size, minimum=2)
    check_count("repeats", repeats)
    options = FcaOptions(order, compounds, selection, target_error, recipe)
    options.check(count_elements(table))
    ordered = sorted(set(map(int, sizes)))
    coords = {"design": np.array(designs, object), "repeat": np.arange(repeats), "size": ordered}
    analysis = partial(_replay_all, designs, repeats, ordered, options)
    result = map_samples(analysis, table, {"table_nmse": tuple(coords)}, coords=coords, seed=seed)
    return with_provenance(result, "learning_curve", **asdict(options), seed=seed)


def _replay_all(
    designs: Sequence[str],
    repeats: int,
    sizes: list[int],
    options: FcaOptions,
    sample: Sample,
    seed: int,
) -> dict[str, Any]:
    from lesionlab.lesions.experiments.next_lesions import replay

    seeds = [derive_seed(seed, repeat) for repeat in range(repeats)]
    errors = [
        [replay(sample, design, sizes, options, each) for each in seeds] for design in designs
    ]
    return {"table_nmse": np.array(errors)}
