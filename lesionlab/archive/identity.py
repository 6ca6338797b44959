"""Tell stores apart by what they hold, not by where they are."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionlab.archive.format.attributes import FACTS_OF_A_RUN
from lesionlab.archive.format.codec import digest, digest_of_values
from lesionlab.archive.format.ledger import Ledger, origin
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.core.aliases import Indices
from lesionlab.core.errors import InputError
from lesionlab.core.padding import corner

Pair = tuple[StoredGroup, StoredGroup]

_MOST_COMPARED_IN_ALL_PAIRS = 16
_AGENTS_COMPARED = 16


def mark_of(group: StoredGroup) -> str:
    """A short record of an archive's agents as they are now, for `holds`."""
    layout = group.layout
    stamps = list(map(origin, layout.stamps.get("agent", ())))
    shapes = {name: layout.shape(name) for name in layout.arrays if _has_no_stamp(group, name)}
    return json.dumps(
        {
            "agents": layout.sizes.get("agent", 0),
            "blocks": [len(stamps), digest(stamps[:-1]), *stamps[-1:]],
            "values": {
                name: [shape, _digest(group, name, shape)] for name, shape in shapes.items()
            },
            "variables": digest(sorted(layout.names_along("agent"))),
        }
    )


def holds(group: StoredGroup, mark: str, *, same_variables: bool = False) -> bool:
    """Whether this is the archive that was marked, or a copy of it. It may have grown since."""
    layout, marked = group.layout, json.loads(mark)
    if layout.sizes.get("agent", 0) < marked["agents"]:
        return False
    if same_variables and marked["variables"] != digest(sorted(layout.names_along("agent"))):
        return False
    return _has_blocks(group, *marked["blocks"]) and all(
        name in layout.arrays
        and len(shape) == len(layout.shape(name))
        and _digest(group, name, shape) == wanted
        for name, (shape, wanted) in marked["values"].items()
    )


def shared_digest(group: StoredGroup) -> str:
    """A digest of the labels and variables that all of a group's agents share."""
    layout = group.layout
    names = sorted(layout.fixed_shapes.keys() - layout.positional)
    return digest([(name, _digest(group, name, layout.shape(name))) for name in names])


def ids_of(group: StoredGroup) -> set[str]:
    """The store's id, and that of the store that its data was taken from."""
    return {
        str(group.layout.attrs[key]) for key in ("id", "source_id") if key in group.layout.attrs
    }


def refuse_copies(groups: Mapping[str, StoredGroup]) -> None:
    """Two copies of one run would count as independent replicates."""
    filled = [group for group in groups.values() if group.layout.sizes.get("agent")]
    related, alike = defaultdict(list), defaultdict(list)
    for group in filled if len(filled) > 1 else ():
        layout = group.layout
        facts = digest([layout.attrs.get(name) for name in (*FACTS_OF_A_RUN, "archive_id")])
        alike[facts, layout.sizes["agent"], *sorted(layout.names_along("agent"))].append(group)
        for key in ids_of(group):
            related[facts, key].append(group)
    pairs = itertools.chain.from_iterable(map(_pairs, related.values()))
    equal = itertools.chain.from_iterable(map(_equal_pairs, alike.values()))
    for first, second in itertools.chain(filter(_share_an_agent, pairs), equal):
        raise InputError(
            f"{first.location} and {second.location} hold the same run, so they would count as two "
            "replicates. Leave one out."
        )


def _pairs(kin: list[StoredGroup]) -> Iterator[Pair]:
    if len(kin) <= _MOST_COMPARED_IN_ALL_PAIRS:
        return itertools.combinations(kin, 2)
    return itertools.pairwise(sorted(kin, key=lambda g: sorted(_agent_digests(g, 0).items())))


def _share_an_agent(pair: Pair) -> bool:
    """Whether they have the same values for the last agent that both have."""
    shared = pair[0].labels("agent").intersection(pair[1].labels("agent"))[-1:]
    if shared.empty:
        return False
    ours, theirs = (_agent_digests(group, group.positions_of(shared)[0]) for group in pair)
    names = ours.keys() & theirs.keys()
    return len(names) > 1 and all(ours[name] == theirs[name] for name in names)


def _equal_pairs(kin: list[StoredGroup]) -> Iterator[Pair]:
    """Runs with the same values, however they are stored. Each is read only until it differs."""
    arrays, count = kin[0].layout.arrays, kin[0].layout.sizes["agent"]
    names = sorted(kin[0].layout.names_along("agent"), key=lambda name: len(arrays[name].dims))
    sample = np.unique(np.linspace(0, count - 1, _AGENTS_COMPARED).astype(int))[::-1]
    columns = [(name, np.arange(count)) for name in names if len(arrays[name].dims) == 1]
    rows = [(name, at) for at in sample[:, None] for name in names[len(columns) :]]
    classes = [kin] if len(kin) > 1 and len(names) > 1 else []
    for name, positions in (*columns, *rows):
        split = defaultdict(list)
        for number, members in enumerate(classes):
            for group in members:
                split[number, _digest_of_rows(group, name, positions)].append(group)
        classes = [members for members in split.values() if len(members) > 1]
    pairs = (pair for members in classes for pair in itertools.combinations(members, 2))
    return (pair for pair in pairs if shared_digest(pair[0]) == shared_digest(pair[1]))


def _agent_digests(group: StoredGroup, position: int) -> dict[str, str]:
    names = group.layout.names_along("agent")
    return {name: _digest_of_rows(group, name, np.array([position])) for name in names}


def _digest_of_rows(group: StoredGroup, name: str, positions: Indices) -> str:
    """It depends on neither the padding nor the order of the dimensions."""
    sizes, dims = group.sizes_at("agent", positions), group.layout.arrays[name].dims
    values = group.unread(name, positions).read([sizes[dim] for dim in dims[1:]])
    values = values.transpose(np.argsort(dims))
    return digest_of_values([values[values != "" if values.dtype.hasobject else ~np.isnan(values)]])


def _has_no_stamp(group: StoredGroup, name: str) -> bool:
    layout = group.layout
    supplied = name == "input_lag" and group.supplies_lag
    unstamped = name in group.guests or name in layout.fixed_shapes
    return unstamped and not supplied and name not in layout.positional


def _has_blocks(group: StoredGroup, count: int, earlier: str, last: str = "") -> bool:
    layout = group.layout
    stamps = layout.stamps.get("agent", [])[:count]
    if len(stamps) < count or digest(list(map(origin, stamps[:-1]))) != earlier:
        return False
    if not count or origin(stamps[-1]) == last:
        return True
    if not layout.sealed:
        return False
    ledger = Ledger.read(group.location, layout.ledger_key("agent", count - 1), stamps[-1])
    return any(origin(stamp) == last for stamp, _ in ledger.entries)


def _digest(group: StoredGroup, name: str, shape: list[int]) -> str:
    """Of the leading part of an array that has this shape."""
    layout = group.layout
    if name in layout.digests and layout.fixed_shapes[name] == shape:
        return layout.digests[name]
    return digest_of_values(_parts(group, name, shape))


def _parts(group: StoredGroup, name: str, shape: list[int]) -> Iterator[NDArray[Any]]:
    if name in group.layout.fixed_shapes:
        yield np.asarray(group.fixed(name)[corner(shape)])
        return
    dim = group.layout.arrays[name].dims[0]
    positions, rows = np.arange(min(shape[0], group.layout.sizes[dim])), group.rows_at_once(dim)
    for start in range(0, len(positions), rows):
        yield group.unread(name, positions[start : start + rows]).read(shape[1:])
