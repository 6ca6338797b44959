"""A store's root ``zarr.json``. It alone says what the store holds, so replacing it is a commit."""

import json
import zlib
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from lesionlab.archive.format.layout import ArrayLayout, GroupLayout
from lesionlab.archive.format.location import ROOT_KEY, Location
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.core.errors import StoreError

FORMAT_VERSION = 1

_VERSION, _STATE, _CHECKSUM = "lesionlab_format", "lesionlab_layout", "lesionlab_checksum"
_GROUP_STATE = ("extents", "fixed_shapes", "positional")


@dataclass
class Catalogue:
    """The committed state of a store. The group ``""`` is the root."""

    groups: dict[str, GroupLayout] = field(default_factory=lambda: {"": GroupLayout("")})
    checkpoint: str | None = None

    @property
    def attrs(self) -> dict[str, Any]:
        return self.groups[""].attrs

    @property
    def finished(self) -> bool:
        return self.attrs["state"] == "finished"

    def stored(self, location: Location, path: str = "") -> StoredGroup:
        return StoredGroup(Location(location.address, self.attrs["id"]), self.groups[path])

    def copy(self) -> "Catalogue":
        return Catalogue(
            {path: group.copy() for path, group in self.groups.items()}, self.checkpoint
        )

    def chunk_keys(self) -> list[str]:
        groups = self.groups.values()
        return [key for group in groups for name in group.arrays for key in group.chunk_keys(name)]

    def nodes(self) -> dict[str, dict[str, Any]]:
        """The Zarr metadata of everything below the root, by path."""
        nodes: dict[str, dict[str, Any]] = {}
        for path, group in self.groups.items():
            if path:
                nodes |= {str(p): _group_node({}) for p in PurePosixPath(path).parents[:-1]}
                nodes[path] = _group_node(_group_attrs(group))
            for name, array in group.arrays.items():
                nodes[group.key(name)] = array.to_zarr(group.shape(name))
        return nodes

    def encode(self) -> bytes:
        state = {
            "checkpoint": self.checkpoint,
            "groups": {
                path: {key: getattr(group, key) for key in _GROUP_STATE}
                for path, group in self.groups.items()
            },
        }
        ours = {_VERSION: FORMAT_VERSION, _STATE: encode_json(state).decode()}
        root = _group_node({"id": self.attrs["id"]} | _group_attrs(self.groups[""]) | ours)
        # Zarr expects the children of one group to stand together.
        nodes = sorted(self.nodes().items(), key=lambda node: node[0].rpartition("/")[0])
        root["consolidated_metadata"] = {
            "kind": "inline",
            "must_understand": False,
            "metadata": dict(nodes),
        }
        root["attributes"][_CHECKSUM] = zlib.crc32(encode_json(root))
        return encode_json(root)

    @classmethod
    def read(cls, location: Location) -> "Catalogue":
        root = _checked_root(location)
        nodes = root["consolidated_metadata"]["metadata"]
        del root["attributes"][_VERSION]
        state = json.loads(root["attributes"].pop(_STATE))
        groups = {}
        for path, fields in state["groups"].items():
            attrs = (nodes[path] if path else root)["attributes"]
            coordinates = attrs.pop("coordinates", "").split()
            groups[path] = GroupLayout(path, attrs, coordinates=coordinates, **fields)
        for key, node in nodes.items():
            if node["node_type"] == "array":
                path, _, name = key.rpartition("/")
                groups[path].arrays[name] = ArrayLayout.from_zarr(node)
                groups[path].sizes.update(zip(node["dimension_names"], node["shape"], strict=True))
        return cls(groups, state["checkpoint"])


def is_ours(location: Location) -> bool:
    """Whether lesionlab wrote the store, even if it is damaged now."""
    return b'"lesionlab_' in (location.read(ROOT_KEY) or b"")


def is_finished(location: Location) -> bool:
    return is_ours(location) and Catalogue.read(location).finished


def encode_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _group_node(attrs: dict[str, Any]) -> dict[str, Any]:
    return {"zarr_format": 3, "node_type": "group", "attributes": attrs}


def _group_attrs(group: GroupLayout) -> dict[str, Any]:
    # By this attribute plain xarray tells coordinates from data.
    return group.attrs | ({"coordinates": " ".join(group.coordinates)} if group.coordinates else {})


def _checked_root(location: Location) -> dict[str, Any]:
    content = location.read(ROOT_KEY)
    if content is None:
        raise StoreError(
            f"{location} is not a lesionlab store: there is no {ROOT_KEY} at that path. "
            "`lesionlab evolve`, `lesionlab import` and ArchiveWriter make archives."
        )
    damaged = StoreError(
        f"{location}/{ROOT_KEY} is damaged, or another program wrote or edited it. Restore it from "
        "a copy. If xarray wrote it, open it with xarray.open_zarr instead."
    )
    try:
        root = json.loads(content)
        attrs = root["attributes"]
        if not {_VERSION, _STATE, _CHECKSUM} & set(attrs):
            raise StoreError(
                f"{location} is a Zarr store that lesionlab did not write. Open it with "
                "xarray.open_zarr, then analyse it as it is or append it to an ArchiveWriter."
            )
        if attrs[_VERSION] > FORMAT_VERSION:
            raise StoreError(
                f"{location} has format version {attrs[_VERSION]}, and this lesionlab reads "
                f"versions up to {FORMAT_VERSION}. Upgrade lesionlab."
            )
        if attrs.pop(_CHECKSUM) != zlib.crc32(encode_json(root)):
            raise damaged
    except (ValueError, KeyError, TypeError):
        raise damaged from None
    return root
