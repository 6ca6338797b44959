"""One way in to both simulators."""

from collections.abc import Mapping
from typing import Any, Literal

import xarray as xr

from lesionlab.archive.format.location import StorePath
from lesionlab.core.errors import check_choice


def evolve(
    model: Literal["forager", "ecology"],
    path: StorePath,
    *,
    seed: int = 0,
    settings: Mapping[str, Any] | StorePath | None = None,
    overwrite: bool = False,
    **options: Any,
) -> xr.Dataset:
    """Evolve agents and write them to an archive. A stopped run resumes when called again.

    Parameters
    ----------
    model
        ``"forager"`` (Segev et al.) or ``"ecology"`` (the Polyworld model of Lizier et al.).
    path
        The archive to write.
    seed
        The same seed and settings give the same run.
    settings
        A mapping or a TOML file of the model's settings.
    overwrite
        Replace an earlier run of the same model at ``path``.
    **options
        Any single setting, such as ``generations`` or ``steps``. The forager also takes
        ``preset``, and the ecology ``passive_of`` (a driven archive to make the twin of) and
        ``replicates`` (a number of seeds to run, each with its twin, into the folder ``path``).

    Returns
    -------
    The archive, as `open_archive` gives it.
    """
    check_choice("model", model, ("forager", "ecology"))
    options |= {"seed": seed, "settings": settings, "overwrite": overwrite}
    if model == "forager":
        from lesionlab.worlds.forager.evolution import evolve_forager

        return evolve_forager(path, **options)
    from lesionlab.worlds.ecology.evolution import evolve_ecology

    return evolve_ecology(path, **options)
