"""See a plain Zarr or NetCDF dataset as an archive."""

import warnings

import numpy as np
import xarray as xr

from lesionlab.archive.format.attributes import own_attrs
from lesionlab.archive.format.codec import digest_of_values
from lesionlab.archive.format.guests import guest_layout, read_plain
from lesionlab.archive.format.layout import GroupLayout
from lesionlab.archive.format.location import Location
from lesionlab.archive.format.nodes import has_our_arrays
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.writing.planning import rows_a_block
from lesionlab.archive.writing.tidying import tidied
from lesionlab.core.errors import InputError, StoreError
from lesionlab.core.padding import counts_up

_MOST_ROWS = 512  # Blocks are also the tasks of an analysis.


def plain_archive(location: Location) -> StoredGroup | None:
    """None if there is no dataset at the path."""
    dataset = read_plain(location)
    if dataset is None:
        return None
    if not dataset.data_vars:
        raise StoreError(f"{location} is not a lesionlab store, and its root holds no variables.")
    if "model" not in dataset.attrs and has_our_arrays(location):
        warnings.warn(
            f"{location} has lost its attributes, which xarray drops when it adds a variable. Copy "
            "its zarr.json back from a backup if you have one. Then run `lesionlab repair`.",
            stacklevel=2,
        )
    if "run" in dataset.dims:
        raise InputError(
            f"{location} holds several runs, and an archive holds one. Save each run apart, or "
            "open the file with xarray and call the functions on it."
        )
    dataset = tidied(dataset, {}, ["agent"])
    if dataset.indexes["agent"].has_duplicates:
        raise InputError(f"The agents' ids in {location} repeat. Give each agent its own.")
    own = [v for v in dataset.variables.values() if "agent" in v.dims]
    largest = max(own, key=lambda variable: variable.nbytes)
    # A chunk that is longer than a block would be decoded again for each of its blocks.
    chunk = largest.encoding.get("preferred_chunks", {}).get("agent", 0)
    rows = rows_a_block("agent", largest.nbytes // max(largest.shape[0], 1), min(chunk, _MOST_ROWS))
    layout = GroupLayout("", own_attrs(dataset.attrs), extents={"agent": {}})
    layout.add("agent", guest_layout(dataset["agent"].variable, ["agent"], rows))
    layout.positional = [
        str(d) for d, i in dataset.indexes.items() if d != "agent" and counts_up(i)
    ]
    group = StoredGroup(location, layout).with_guests(dataset)
    group.layout.attrs |= {"id": _sample_digest(group, dataset), "state": "finished"}
    return group


def _sample_digest(group: StoredGroup, dataset: xr.Dataset) -> str:
    """An id that follows the content, without reading all of it."""
    layout = group.layout
    ends = np.arange(dataset.sizes["agent"])[:: max(dataset.sizes["agent"] - 1, 1)]
    return digest_of_values(
        group.unread(name, ends).read(shape)
        if (shape := layout.shape(name)[1:])
        else group.column(name)
        for name in sorted(layout.names_along("agent"))
    )
