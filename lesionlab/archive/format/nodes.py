"""The ``zarr.json`` of an array or group, whoever wrote it."""

import json
from collections.abc import Iterable
from typing import Any

from lesionlab.archive.format.layout import is_our_array
from lesionlab.archive.format.location import ROOT_KEY, Location

Node = dict[str, Any]

# Zarr writes its metadata with line breaks and in another order.
_OUR_START = b'{"zarr_format":3,"node_type":"'


def parsed(content: bytes | None) -> Node | None:
    """Zarr metadata, or None if the file is absent or holds none."""
    try:
        node = json.loads(content or b"")
    except ValueError:
        return None
    return node if isinstance(node, dict) and "node_type" in node else None


def is_unedited(content: bytes | None) -> bool:
    """Whether lesionlab was the last to write this metadata."""
    return (content or b"").startswith(_OUR_START)


def consolidated(root: Node) -> dict[str, Node]:
    return (root.get("consolidated_metadata") or {}).get("metadata", {})


def has_our_arrays(location: Location) -> bool:
    """Without a catalogue, this marks a store of format 1 whose attributes xarray has dropped."""
    files = node_files(location, folders_in(location, [""]))
    return any(is_our_array(parsed(content) or {}) for content in files.values())


def folders_in(location: Location, groups: Iterable[str]) -> list[str]:
    return [f"{path}/{name}".lstrip("/") for path in groups for name in location.entries(path)[0]]


def node_files(location: Location, paths: Iterable[str]) -> dict[str, bytes]:
    """The metadata in such of these folders as have any."""
    paths = sorted(paths)
    contents = location.read_many([f"{path}/{ROOT_KEY}" for path in paths])
    return {path: content for path, content in zip(paths, contents, strict=True) if content}
