"""NetCDF-4 files, which keep the dimensions."""

from pathlib import Path
from typing import Any

import numpy as np

from lesionlab.archive.runs import join_runs
from lesionlab.batch.exports.source import Source
from lesionlab.core.files import replacing
from lesionlab.schema import to_json


def write_netcdf(
    source: Source, names: list[str], stem: Path, *, every: int, overwrite: bool
) -> list[Path]:
    groups = list(source.runs.values())
    dataset = join_runs(source.runs, source.facts) if len(groups) > 1 else groups[0].lazy()
    dataset = dataset[names]
    if every > 1 and "agent" in dataset.dims:
        chosen = np.concatenate([group.column("agent")[::every] for group in groups])
        dataset = dataset.isel(agent=np.isin(dataset["agent"], chosen))
    dataset.attrs = {name: _attribute(value) for name, value in dataset.attrs.items()}
    dataset.attrs["provenance"] = source.provenance
    for variable in dataset.variables.values():
        if variable.chunks and variable.dtype.kind == "O":
            # xarray must see text to know it from other objects.
            variable.load(scheduler="synchronous")
        elif variable.chunks and variable.size:
            chunks = tuple(map(max, variable.chunks))
            variable.encoding |= {"zlib": True, "complevel": 1, "chunksizes": chunks}
    target = stem.with_name(stem.name + ".nc")
    with replacing(target, overwrite=overwrite) as path:
        # HDF5 takes one writer, and exports run side by side already.
        dataset.to_netcdf(path, engine="h5netcdf", compute=False).compute(scheduler="synchronous")
    return [target]


def _attribute(value: Any) -> Any:
    plain = isinstance(value, str | int | float) and not isinstance(value, bool)
    return value if plain else to_json(value)
