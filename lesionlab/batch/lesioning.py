"""Lesion an archive's agents again, into a store of their own."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

import lesionlab as ll
from lesionlab.archive.format.location import Location, StorePath
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.opening import open_archive, stored_archive
from lesionlab.archive.writing.jobs import JobWriter
from lesionlab.batch.sources import refuse_as_output
from lesionlab.core.errors import InputError, blaming_options, check_count, check_keywords
from lesionlab.schema import to_json

_EXPERIMENTS = {
    "forager": "lesion_foragers",
    "ecology": "lesion_brains",
    "polyworld": "lesion_brains",
}
# One agent takes about a second, so small blocks lose little to a kill and spread over workers.
_AGENTS_A_BLOCK = 2


def lesion(
    archive: StorePath,
    out: StorePath,
    *,
    agents: Sequence[int] | None = None,
    sample: int = 50,
    seed: int = 0,
    overwrite: bool = False,
    **options: Any,
) -> xr.Dataset:
    """Score recorded agents under multiple lesions. A stopped job resumes when called again.

    Parameters
    ----------
    archive
        A forager, ecology or imported Polyworld archive.
    out
        The store to write. It opens with `open_archive`, and `fca` and `analyse` read it.
    agents
        The ids of the agents to lesion. By default, ``sample`` agents spread evenly over the order
        of birth, which include the first and the last; a sample of one is the last.
    **options
        The experiment, such as ``elements``, ``design``, ``budget`` and ``tasks``.
        `lesion_foragers` and `lesion_brains` describe each world's options.
    """
    check_count("sample", sample)
    check_count("seed", seed, minimum=0)
    source = stored_archive(Location.of(archive))
    refuse_as_output(Location.of(out), [source])
    experiment = _experiment(source)
    facts = source.layout.attrs
    check_keywords(f"Lesions of {facts['model']} agents", options, inspect.signature(experiment))
    positions = _spread(source, sample) if agents is None else source.positions_of(agents)
    positions = np.unique(positions)
    chosen = source.column("agent")[positions]
    attrs = {name: facts[name] for name in ("model", "settings", "condition") if name in facts} | {
        "operation": "lesion",
        "archive_id": facts["id"],
        "arguments": to_json({"agents": chosen, "seed": seed, **options}),
    }
    experiment = partial(experiment, seed=seed, **options)
    # Set up lazily, so that a bad option fails before anything is written.
    with blaming_options():
        experiment(source.agents(positions[:1], source.layout.names_along("agent")).chunk())
    build = partial(_lesion_agents, source, experiment)
    with JobWriter(out, attrs, overwrite=overwrite, block_size=_AGENTS_A_BLOCK) as writer:
        writer.fill(build, positions, description="lesioning")
    return open_archive(out)


def _experiment(source: StoredGroup) -> Callable[..., xr.Dataset]:
    model = source.layout.attrs.get("model")
    if model not in _EXPERIMENTS or source.layout.attrs.get("operation") == "lesion":
        raise InputError(
            f"{source.location} is not a forager, ecology or Polyworld archive, so lesionlab "
            "cannot run its agents. run_lesions() drives a model of your own."
        )
    if not source.layout.sizes.get("agent"):
        raise InputError(f"{source.location} holds no agents yet, so there is nothing to lesion.")
    return getattr(ll, _EXPERIMENTS[model])


def _spread(source: StoredGroup, sample: int) -> NDArray[np.intp]:
    by_birth = np.lexsort((source.column("agent"), source.column("birth")))
    if "n_steps" in source.layout.arrays:
        # An agent born on the last step has no life to compare a lesion with.
        lived = source.column("n_steps")[by_birth] > 0
        by_birth = by_birth[lived] if lived.any() else by_birth
    ranks = np.linspace(len(by_birth) - 1, 0, min(sample, len(by_birth)))
    return by_birth[ranks.round().astype(int)]


def _lesion_agents(
    source: StoredGroup, experiment: Callable[..., xr.Dataset], positions: NDArray[np.intp]
) -> xr.Dataset:
    return experiment(source.agents(positions, source.layout.names_along("agent")))
