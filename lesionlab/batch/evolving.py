"""One way in to both simulators."""

from typing import Any, Literal

import xarray as xr

from lesionlab.archive.format.location import StorePath
from lesionlab.core.errors import check_choice


def evolve(model: Literal["forager", "ecology"], path: StorePath, **options: Any) -> xr.Dataset:
    """Evolve agents and write them to an archive. A stopped run resumes when called again.

    Parameters
    ----------
    model
        ``"forager"`` (Segev et al.) or ``"ecology"`` (the Polyworld model of Lizier et al.).
    path
        The archive to write.
    **options
        ``seed``, ``overwrite``, ``settings`` (a mapping or a TOML file) and any single setting,
        such as ``generations`` or ``steps``. The forager also takes ``preset``, and the ecology
        ``passive_of`` (a driven archive to make the twin of) and ``replicates`` (a number of
        seeds to run, each with its twin, into the folder ``path``).

    Returns
    -------
    The archive, as `open_archive` gives it.
    """
    check_choice("model", model, ("forager", "ecology"))
    if model == "forager":
        from lesionlab.worlds.forager.evolution import evolve_forager

        return evolve_forager(path, **options)
    from lesionlab.worlds.ecology.evolution import evolve_ecology

    return evolve_ecology(path, **options)
