"""A store's root ``zarr.json``. It alone says what the store holds, so replacing it is a commit.

Zarr and xarray rewrite that file when a user adds to a store, and xarray drops its attributes. So
each commit leaves a spare copy, on which such edits are laid.
"""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from lesionlab.archive.format.attributes import array_attrs, plain_attrs
from lesionlab.archive.format.codec import digest, encode_json
from lesionlab.archive.format.guests import read_guests
from lesionlab.archive.format.layout import ArrayLayout, GroupLayout, is_our_array
from lesionlab.archive.format.location import ROOT_KEY, SPARE_KEY, Location
from lesionlab.archive.format.nodes import (
    Node,
    consolidated,
    folders_in,
    is_unedited,
    node_files,
    parsed,
)
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.core.errors import StoreError

FORMAT_VERSION = 2

_VERSION, _STATE, _CHECKSUM = "lesionlab_format", "lesionlab_layout", "lesionlab_checksum"
_GROUP_STATE = ("extents", "fixed_shapes", "positional", "stamps", "digests")


class NotOursError(StoreError):
    """There is nothing at a path, or something that lesionlab did not write."""


class RewrittenError(StoreError):
    """Another program has changed the rows of a store."""


@dataclass
class Catalogue:
    """The committed state of a store. The group ``""`` is the root."""

    groups: dict[str, GroupLayout] = field(default_factory=lambda: {"": GroupLayout("")})
    checkpoint: str | None = None
    made_by: str = ""  # The kind of job that wrote all of it. Empty for a user's own data.
    former: list[str] = field(default_factory=list)  # Folders of the store that it replaces.
    guests: dict[str, Node] = field(default_factory=dict)  # What other programs added, by path.

    @property
    def attrs(self) -> dict[str, Any]:
        return self.groups[""].attrs

    @property
    def finished(self) -> bool:
        return self.attrs["state"] == "finished"

    @property
    def version(self) -> int:
        return FORMAT_VERSION if self.groups[""].sealed else 1

    @property
    def added(self) -> list[str]:
        """The paths of the arrays that other programs added to our groups."""
        arrays = (key for key, node in self.guests.items() if node["node_type"] == "array")
        return [key for key in arrays if _parent(key) in self.groups]

    def stored(self, location: Location, path: str = "") -> StoredGroup:
        place = replace(location, store_id=self.attrs["id"])
        group = StoredGroup(place, self.groups[path])
        names = self.guest_arrays(path)
        return group.with_guests(read_guests(place, path, names)) if names else group

    def guest_arrays(self, path: str) -> list[str]:
        """The names of the variables that other programs added to a group."""
        nodes = {key: self.guests[key] for key in self.added if _parent(key) == path}
        return [
            key.rpartition("/")[2]
            for key, node in nodes.items()
            if len(node["shape"]) == len(list(filter(None, node.get("dimension_names") or ())))
        ]

    def copy(self) -> "Catalogue":
        groups = {path: group.copy() for path, group in self.groups.items()}
        return replace(self, groups=groups, guests=dict(self.guests))

    def file_keys(self) -> list[str]:
        return [key for group in self.groups.values() for key in group.file_keys()]

    def nodes(self) -> dict[str, Node]:
        """The Zarr metadata of everything of ours below the root, by path."""
        nodes: dict[str, Node] = {}
        for path, group in self.groups.items():
            if path:
                nodes |= {str(p): _group_node({}) for p in PurePosixPath(path).parents[:-1]}
                nodes[path] = _group_node(_group_attrs(group))
            for name, array in group.arrays.items():
                nodes[group.key(name)] = array.to_zarr(group.shape(name))
        return nodes

    def guest_nodes(self) -> dict[str, Node]:
        """The guests' metadata. They grow with their group, or xarray could not open it."""
        nodes = dict(self.guests)
        for path, group in self.groups.items() if nodes else ():
            for key in map(group.key, self.guest_arrays(path)):
                node = nodes[key]
                sizes = zip(node.get("dimension_names") or (), node["shape"], strict=True)
                nodes[key] = node | {"shape": [max(n, group.sizes.get(d, 0)) for d, n in sizes]}
        return nodes

    def encode(self) -> bytes:
        groups = {
            path: {key: getattr(group, key) for key in _GROUP_STATE}
            for path, group in self.groups.items()
        }
        state = {name: getattr(self, name) for name in ("checkpoint", "made_by", "former")}
        state |= {"guests": list(self.guests), "groups": groups}
        ours = {_VERSION: FORMAT_VERSION, _STATE: encode_json(state).decode()}
        root = _group_node({"id": self.attrs["id"]} | _group_attrs(self.groups[""]) | ours)
        # Zarr expects the children of one group to stand together.
        nodes = self.nodes() | self.guest_nodes()
        root["consolidated_metadata"] = {
            "kind": "inline",
            "must_understand": False,
            "metadata": {key: nodes[key] for key in sorted(nodes, key=_parent)},
        }
        root["attributes"][_CHECKSUM] = zlib.crc32(encode_json(root))
        return encode_json(root)

    @classmethod
    def read(cls, location: Location) -> "Catalogue":
        """The last commit, with what users have added to it since."""
        content = location.read(ROOT_KEY)
        root = parsed(content)
        if root and _is_intact(location, root):
            return cls._of(root)
        if root and is_unedited(content):
            raise _damaged(location)
        catalogue = cls.read_spare(location)
        if catalogue is None and root and root.get("attributes", {}).get(_VERSION) == 1:
            catalogue = cls._of_edited_format_1(location, root)
        if catalogue is None:
            if content is not None and root is None and location.entries()[0]:
                raise _damaged(location)
            raise NotOursError(
                f"{location} is not a lesionlab store. `lesionlab evolve`, `lesionlab import` and "
                "ArchiveWriter make archives, and `lesionlab analyse` makes results."
            )
        if root:
            nodes = {"": root} | consolidated(root)
            absent = [key for key in [*catalogue.nodes(), *catalogue.guests] if key not in nodes]
            deleted = set(absent) - node_files(location, absent).keys()
            catalogue.take_edits(location, {**dict.fromkeys(deleted), **nodes})
        return catalogue

    @classmethod
    def read_spare(cls, location: Location) -> "Catalogue | None":
        spare = parsed(location.read(SPARE_KEY))
        return cls._of(spare) if spare and _is_intact(location, spare) else None

    @classmethod
    def _of(cls, root: Node) -> "Catalogue":
        nodes = consolidated(root)
        state = json.loads(root["attributes"][_STATE])
        catalogue = cls({}, state["checkpoint"], state.get("made_by", ""), state.get("former", []))
        for path, fields in state["groups"].items():
            given = (nodes[path] if path else root)["attributes"]
            attrs = {k: v for k, v in given.items() if k not in (_VERSION, _STATE, _CHECKSUM)}
            coordinates = attrs.pop("coordinates", "").split()
            catalogue.groups[path] = GroupLayout(path, attrs, coordinates=coordinates, **fields)
        catalogue.guests = {key: nodes[key] for key in state.get("guests", ())}
        for key, node in nodes.items():
            if is_our_array(node) and key not in catalogue.guests:
                group, array = catalogue.groups[_parent(key)], ArrayLayout.from_zarr(node)
                group.arrays[key.rpartition("/")[2]] = array
                group.sizes.update(zip(array.dims, node["shape"], strict=True))
        if root["attributes"][_VERSION] == 1:
            catalogue._complete_format_1()
        return catalogue

    @classmethod
    def _of_edited_format_1(cls, location: Location, root: Node) -> "Catalogue | None":
        """It has no spare copy. A copy that xarray wrote has our attributes, but not our arrays."""
        try:
            paths = json.loads(root["attributes"][_STATE])["groups"]
            own = node_files(location, [*filter(None, paths), *folders_in(location, paths)])
            nodes = {key: node for key, content in own.items() if (node := parsed(content))}
            nodes |= consolidated(root)
            edited = root | {"consolidated_metadata": {"metadata": nodes}}
            return cls._of(edited) if any(map(is_our_array, nodes.values())) else None
        except (KeyError, ValueError):
            return None

    def _complete_format_1(self) -> None:
        """It has no stamps, so the store's id stands for the content of each block."""
        attrs = self.attrs
        stamp = digest([attrs["id"], attrs.get("revisions")])
        for group in self.groups.values():
            group.sealed = False
            for dim in group.extents:
                group.stamps[dim] = [stamp] * -(-group.sizes[dim] // group.block_size(dim))
        if "version" in attrs and not {"source_id", "revisions"} & set(attrs):
            self.made_by = kind_of_job(attrs)

    def take_edits(self, location: Location, nodes: Mapping[str, Node | None]) -> None:
        """Lay Zarr metadata that other programs wrote on the catalogue. None marks a deletion."""
        ours = self.nodes()
        for key, node in nodes.items():
            parent, _, name = key.rpartition("/")
            group = self.groups.get(parent)
            if key in self.groups and node:
                _take_group_attrs(self.groups[key], node.get("attributes", {}))
            elif group and name in group.arrays:
                if not _take_array_edit(location, group, name, node, ours[key]) and node:
                    self.guests[key] = node
            elif key not in ours and node:
                self.guests[key] = node
            else:
                self.guests.pop(key, None)


def holds_results(attrs: Mapping[str, Any]) -> bool:
    return attrs.get("operation") == "analyse"


def kind_of_job(attrs: Mapping[str, Any]) -> str:
    return str(attrs.get("operation") or attrs.get("model") or "job")


def is_ours(location: Location) -> bool:
    """Whether lesionlab wrote the store, even if it is damaged now."""
    try:
        Catalogue.read(location)
    except StoreError as error:
        return not isinstance(error, NotOursError)
    return True


def is_finished(location: Location) -> bool:
    return is_ours(location) and Catalogue.read(location).finished


def _take_group_attrs(group: GroupLayout, attrs: Mapping[str, Any]) -> None:
    group.attrs |= plain_attrs(attrs)
    named = str(attrs.get("coordinates", "")).split()
    group.coordinates += [name for name in named if name not in group.coordinates]


def _take_array_edit(
    location: Location, group: GroupLayout, name: str, node: Node | None, ours: Node
) -> bool:
    """Says whether the array is still ours, and not deleted or replaced."""
    array = group.arrays[name]
    theirs = ArrayLayout.from_zarr(node) if node and is_our_array(node) else None
    if node and theirs and theirs.chunks == array.chunks and theirs.dims == array.dims:
        if all(n <= most for n, most in zip(node["shape"], ours["shape"], strict=True)):
            group.arrays[name] = replace(array, attrs=array_attrs(theirs.attrs))
            return True
    elif name not in group.sizes:
        group.remove(name)
        return False
    raise RewrittenError(
        f"Another program has resized or replaced {location}/{group.key(name)}. To keep the store "
        "as it is now, run `lesionlab repair --keep-changes`. Or restore it from a copy."
    )


def _parent(key: str) -> str:
    return key.rpartition("/")[0]


def _group_node(attrs: dict[str, Any]) -> Node:
    return {"zarr_format": 3, "node_type": "group", "attributes": attrs}


def _group_attrs(group: GroupLayout) -> dict[str, Any]:
    # By this attribute plain xarray tells coordinates from data.
    return group.attrs | ({"coordinates": " ".join(group.coordinates)} if group.coordinates else {})


def _is_intact(location: Location, root: Node) -> bool:
    attrs = dict(root.get("attributes", {}))
    if isinstance(attrs.get(_VERSION), int) and attrs[_VERSION] > FORMAT_VERSION:
        raise StoreError(
            f"{location} has format version {attrs[_VERSION]}, and this lesionlab reads "
            f"versions up to {FORMAT_VERSION}. Upgrade lesionlab."
        )
    return attrs.pop(_CHECKSUM, None) == zlib.crc32(encode_json(root | {"attributes": attrs}))


def _damaged(location: Location) -> StoreError:
    return StoreError(
        f"{location}/{ROOT_KEY} is damaged. Run `lesionlab repair`, or restore it from a copy."
    )
