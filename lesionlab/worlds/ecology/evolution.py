"""Evolve an ecology, its passive twin, or replicates of both."""

import json
from functools import partial
from typing import Any

import xarray as xr

from lesionlab.archive.format.location import Location, StorePath
from lesionlab.archive.opening import open_archive
from lesionlab.archive.writing.jobs import JobWriter
from lesionlab.brains.lives import TILES
from lesionlab.core.errors import InputError, check_count
from lesionlab.core.parallel import run_in_order
from lesionlab.schema import to_json
from lesionlab.worlds.ecology.archiving import BLOCK_SIZE, run_into
from lesionlab.worlds.ecology.settings import EcologySettings
from lesionlab.worlds.ecology.world import Turnover, World
from lesionlab.worlds.options import SettingsSource

_RECORDING_SETTINGS = {"record_every", "snapshot_every"}
_MAX_REPLICATES = 10_000


def evolve_ecology(
    path: StorePath,
    *,
    seed: int = 0,
    settings: SettingsSource = None,
    passive_of: StorePath | None = None,
    replicates: int | None = None,
    overwrite: bool = False,
    **overrides: Any,
) -> xr.Dataset:
    """Run the Polyworld ecology of Lizier et al. into an archive, and open it.

    See Lizier, Piraveenan, Pradhana, Prokopenko and Yaeger, "Functional and structural topologies
    in evolved neural networks". A run that was stopped resumes when it is called again.

    Parameters
    ----------
    path
        The archive to write; with ``replicates``, a folder for the archives.
    seed
        For all that is random in the run.
    settings
        A mapping or a TOML file of `EcologySettings`. The defaults are the paper's.
    passive_of
        A finished, driven archive. The new run is its passive twin: it has the same seed, settings
        and schedule of births and deaths, but chance alone picks who dies and who breeds.
    replicates
        Run this many seeds from ``seed`` on, each with its twin, as ``driven-SEED.zarr`` and
        ``passive-SEED.zarr``. Pairs run in parallel, on the active Dask client if there is one.
        The result has a ``run`` dimension.
    overwrite
        Replace what is already there.
    **overrides
        Single settings, such as ``steps`` or ``record_every``.

    Returns
    -------
    The archive, opened lazily.

    Examples
    --------
    >>> driven = evolve_ecology("driven.zarr", steps=50, record_every=20)
    >>> passive = evolve_ecology("passive.zarr", passive_of="driven.zarr")
    >>> passive.population.equals(driven.population)
    True
    """
    check_count("seed", seed, minimum=0)
    if passive_of is None:
        chosen = EcologySettings.gather(settings, overrides)
    elif replicates is not None:
        raise InputError("Replicates come with their own twins. Give replicates or passive_of.")
    else:
        driven = _open_driven(passive_of, path)
        chosen = EcologySettings.gather(json.loads(driven.attrs["settings"]), settings, overrides)
        _check_twin(driven, seed, chosen)
        _run(path, driven.attrs["seed"], chosen, driven, overwrite=overwrite)
        return open_archive(path)
    if replicates is None:
        _run(path, int(seed), chosen, overwrite=overwrite)
        return open_archive(path)
    check_count("replicates", replicates, maximum=_MAX_REPLICATES)
    run_pair = partial(_run_pair, Location.of(path).address, chosen, overwrite)
    pairs = run_in_order(run_pair, range(seed, seed + replicates))
    return open_archive([archive for pair in pairs for archive in pair])


def _run(
    path: StorePath,
    seed: int,
    settings: EcologySettings,
    driven: xr.Dataset | None = None,
    *,
    overwrite: bool,
    keep_finished: bool = False,
) -> None:
    attrs = {
        "model": "ecology",
        "settings": to_json(settings.model_dump()),
        "seed": seed,
        "condition": "driven" if driven is None else "passive",
    }
    schedule = None
    if driven is not None:
        attrs["twin_of"] = driven.attrs["id"]
        counts = driven[["births", "deaths"]].compute(scheduler="synchronous").astype(int)
        schedule = list(map(Turnover, *(count.values.tolist() for count in counts.values())))
    with JobWriter(
        path,
        attrs,
        overwrite=overwrite,
        extend=keep_finished,
        block_size=BLOCK_SIZE,
        tiles=TILES | {"thing": 512, "snapshot": 16},
        along=("agent", "step", "snapshot"),
    ) as writer:
        # The last step's census is the last thing that a run writes.
        if writer.sizes.get("step", 0) < settings.steps:
            run_into(writer, World(settings, seed), schedule)


def _run_pair(folder: str, settings: EcologySettings, overwrite: bool, seed: int) -> list[str]:
    driven, passive = (f"{folder}/{name}-{seed}.zarr" for name in ("driven", "passive"))
    _run(driven, seed, settings, overwrite=overwrite, keep_finished=True)
    _run(passive, seed, settings, open_archive(driven), overwrite=overwrite, keep_finished=True)
    return [driven, passive]


def _open_driven(passive_of: StorePath, path: StorePath) -> xr.Dataset:
    if Location.of(passive_of).address == Location.of(path).address:
        raise InputError("A passive twin needs a path of its own, not that of its driven run.")
    driven = open_archive(passive_of)
    facts = [driven.attrs.get(name) for name in ("model", "condition", "state")]
    if facts != ["ecology", "driven", "finished"]:
        raise InputError(
            f"A passive twin follows a finished, driven run of the ecology, and {passive_of} "
            f"is not one: its model, condition and state are {', '.join(map(str, facts))}."
        )
    return driven


def _check_twin(driven: xr.Dataset, seed: int, settings: EcologySettings) -> None:
    original = dict(EcologySettings.gather(json.loads(driven.attrs["settings"])))
    changed = {name for name, value in settings if value != original[name]} - _RECORDING_SETTINGS
    if seed not in (0, driven.attrs["seed"]):
        changed.add("seed")
    if changed:
        raise InputError(
            f"A passive twin takes {' and '.join(sorted(changed))} from its driven run. "
            f"Only {' and '.join(sorted(_RECORDING_SETTINGS))} may differ."
        )
