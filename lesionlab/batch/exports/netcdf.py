"""NetCDF-4 files, which keep the dimensions."""

import io
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import dask.array
import numpy as np
import xarray as xr

from lesionlab.archive.joining import join_runs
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
    with replacing(target, overwrite=overwrite) as path, _PatientFile(path, "w+") as file:
        try:
            with xr.backends.H5NetCDFStore.open(file, mode="w", lock=False) as store:
                dataset.dump_to_store(store, writer=SimpleNamespace(add=_write_variable))
        finally:
            if file.failure:
                raise file.failure
    return [target]


def _write_variable(values: Any, target: Any) -> None:
    if isinstance(values, dask.array.Array):
        # HDF5 takes one writer, and exports run side by side already.
        dask.array.store(values, target, lock=False, scheduler="synchronous")
    else:
        target[...] = values


class _PatientFile(io.FileIO):
    """Keeps a failed write to itself, because HDF5 crashes if it cannot finish closing a file."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        left = memoryview(data).cast("B")
        try:
            while left and not self.failure:
                left = left[super().write(left) :]
        except OSError as error:
            self.failure = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = error
            return 0


def _attribute(value: Any) -> Any:
    plain = isinstance(value, str | int | float) and not isinstance(value, bool)
    return value if plain else to_json(value)
