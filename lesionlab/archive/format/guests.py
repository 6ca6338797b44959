"""Variables that xarray reads for us: a plain Zarr or NetCDF dataset, or additions to a store."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from lesionlab.archive.format.attributes import array_attrs
from lesionlab.archive.format.layout import TEXT, ArrayLayout
from lesionlab.archive.format.location import ROOT_KEY, Location
from lesionlab.core.aliases import Indices
from lesionlab.core.errors import LesionlabError, StoreError
from lesionlab.core.padding import corner

_AS_STORED: dict[str, Any] = {"decode_times": False, "decode_timedelta": False}


@dataclass(frozen=True)
class GuestRows:
    """Some rows of a variable, not yet read. Position -1 stands for a row of padding."""

    location: Location
    variable: xr.Variable
    layout: ArrayLayout
    positions: Indices

    def read(self, shape: Sequence[int] = ()) -> NDArray[Any]:
        layout, dim = self.layout, self.layout.dims[0]
        values = np.full([len(self.positions), *shape], layout.stored_fill, layout.stored_dtype)
        held = (self.positions >= 0) & (self.positions < self.variable.sizes[dim])
        if held.any():
            wanted, order = np.unique(self.positions[held], return_inverse=True)
            together = wanted[-1] - wanted[0] < len(wanted)
            box: dict[str, Any] = dict(zip(layout.dims[1:], corner(shape), strict=True))
            box[dim] = slice(wanted[0], wanted[-1] + 1) if together else wanted
            part = guest_values(self.location, self.variable.isel(box), layout)
            values[:, *corner(part.shape[1:])][held] = part[order]
        return values


def guest_values(location: Location, variable: xr.Variable, layout: ArrayLayout) -> NDArray[Any]:
    with _reading(location):
        values = variable.compute().transpose(*layout.dims).values
    if layout.dtype != TEXT:
        return values.astype(layout.dtype, copy=False)
    values = np.char.decode(values) if values.dtype.kind == "S" else values.astype(object)
    return np.where(pd.isna(values), "", values).astype(str).astype(object)


def guest_layout(variable: xr.Variable, appended: Sequence[str], rows: int) -> ArrayLayout:
    """The variable as an archive would give it: rows first, and as floats if it may be padded."""
    dims = sorted(map(str, variable.dims), key=lambda dim: dim not in appended)
    dtype = (
        np.promote_types(variable.dtype, np.float32)
        if len(dims) > 1 and variable.dtype.kind in "biu"
        else variable.dtype
    )
    return ArrayLayout(
        dims,
        TEXT if dtype.kind in "OSUT" else dtype.name,
        [rows if dim in appended else max(variable.sizes[dim], 1) for dim in dims],
        masked=False,
        attrs=array_attrs(variable.attrs),
    )


def read_guests(location: Location, path: str, names: Sequence[str]) -> xr.Dataset:
    """These arrays of a group, whatever state its other arrays are in."""
    # Zarr warns of the lock and the spare catalogue, which it does not know.
    with _reading(location), warnings.catch_warnings(action="ignore"):
        store = xr.backends.ZarrStore.open_group(
            location.address, mode="r", group=path or None, consolidated=False, cache_members=False
        )
        variables = {name: store.open_store_variable(name) for name in names}
        return _usable(xr.decode_cf(xr.Dataset(variables), **_AS_STORED))


def read_plain(location: Location, **options: Any) -> xr.Dataset | None:
    """The Zarr or NetCDF dataset at a path, lazily, or None if there is none."""
    is_file = not location.remote and Path(location.address).is_file()
    if not is_file and not any(location.read_many([ROOT_KEY, ".zgroup"])):
        return None
    # Zarr warns of files that it does not know, and xarray of metadata that is not in one file.
    with _reading(location), warnings.catch_warnings(action="ignore"):
        engine = None if is_file else "zarr"
        return _usable(
            xr.open_dataset(location.address, engine=engine, cache=False, **_AS_STORED, **options)
        )


def _usable(dataset: xr.Dataset) -> xr.Dataset:
    variables = dataset.variables.items()
    return dataset.drop_vars(name for name, v in variables if v.dtype.kind not in "biufOSUT")


@contextmanager
def _reading(location: Location) -> Iterator[None]:
    try:
        yield
    except LesionlabError:
        raise
    except Exception as error:  # Each codec and file format has errors of its own.
        raise StoreError(
            f"{location} cannot be read as Zarr or NetCDF: {str(error).partition('. ')[0]}."
        ) from error
