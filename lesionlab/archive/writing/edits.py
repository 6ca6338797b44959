"""Take in what other programs have added to a store, so that a commit keeps it."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.archive.format.attributes import array_attrs, plain_attrs
from lesionlab.archive.format.catalogue import Catalogue
from lesionlab.archive.format.layout import GroupLayout
from lesionlab.archive.format.location import Location
from lesionlab.archive.format.nodes import Node, folders_in, is_unedited, node_files, parsed
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.writing.blocks import seal, store_anew, write_fixed
from lesionlab.archive.writing.planning import Chunking, plan_new_arrays
from lesionlab.core.errors import InputError
from lesionlab.core.padding import counts_up


def own_metadata(location: Location, catalogue: Catalogue) -> dict[str, bytes]:
    """The ``zarr.json`` of each array and group, by path. Edits land there first."""
    paths = {*catalogue.nodes(), *catalogue.guests, *folders_in(location, catalogue.groups)}
    return node_files(location, paths.difference(catalogue.former))


def notice_edits(location: Location, catalogue: Catalogue, metadata: dict[str, bytes]) -> list[str]:
    """Lay the edits among that metadata on the catalogue. Says whose attributes changed."""
    before = catalogue.nodes()
    edits: dict[str, Node | None] = dict.fromkeys(catalogue.guests.keys() - metadata.keys())
    for path, content in metadata.items():
        node = None if is_unedited(content) else parsed(content)
        # A store that was moved into this one is no part of it.
        if node and (path in before or path in catalogue.guests or node["node_type"] == "array"):
            edits[path] = node
    catalogue.take_edits(location, edits)
    return [
        f"Took in the attributes of {path}."
        for path, node in catalogue.nodes().items()
        if edits.get(path) and node["attributes"] != before[path]["attributes"]
    ]


def take_in(location: Location, catalogue: Catalogue) -> list[str]:
    """Bring a catalogue's guests and its chunks into the current format. Says what changed."""
    changes = []
    if catalogue.version == 1:
        changes.append("Added the ledgers of format 2, which bind each chunk to its commit.")
    for path, group in catalogue.groups.items():
        if not group.sealed:
            seal(location, group)
            group.attrs |= plain_attrs(group.attrs)
            for name, array in group.arrays.items():
                group.arrays[name] = replace(array, attrs=array_attrs(array.attrs))
        view = catalogue.stored(location, path)
        # Labels first, since other guests may need them.
        for name in sorted(view.guests, key=lambda name: name not in view.layout.sizes):
            with suppress(InputError):  # What an archive cannot hold stays a guest.
                catalogue.groups[path] = _adopted(view, catalogue.groups[path].copy(), name)
                del catalogue.guests[group.key(name)]
                catalogue.made_by = ""
                changes.append(f"Took in the variable {group.key(name)}, with checksums.")
    return changes


def _adopted(view: StoredGroup, group: GroupLayout, name: str) -> GroupLayout:
    """The group with a guest stored in its own way. The old chunks are left where they are."""
    sizes, array = view.layout.sizes, view.layout.arrays[name]
    if "since" in str(view.guests[name].attrs.get("units")):
        raise InputError("An archive holds no dates.")
    labels = {dim: view.labels(dim).to_numpy() for dim in array.dims if dim not in group.arrays}
    # The plan needs only a variable's type and shape.
    blank = np.broadcast_to(np.zeros((), array.stored_dtype), [sizes[d] for d in array.dims])
    given = xr.Dataset({name: xr.Variable(array.dims, blank, array.attrs, fastpath=True)})
    plan_new_arrays(group, given.assign_coords(labels), Chunking(list(group.extents)))
    planned = group.arrays[name]
    if array.padding is not None:
        planned = replace(planned, dtype=array.dtype, masked=False)
    group.add(name, planned, is_coordinate=name in view.layout.coordinates)
    for dim, values in labels.items():
        group.sizes[dim] = len(values)
        if counts_up(pd.Index(values)):
            group.positional.append(dim)
        write_fixed(view.location, group, dim, values)
    if name not in view.layout.fixed_shapes:
        dim, *others = array.dims
        for other in others:
            # A guest may have values where its block had only padding.
            width = view.guests[name].sizes[other]
            group.extents[dim][other] = [max(width, n) for n in group.extents[dim][other]]
        store_anew(view, group, name)
    elif name not in labels:
        write_fixed(view.location, group, name, view.fixed(name))
    return group
