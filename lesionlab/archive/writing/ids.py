"""Keep the labels of appended rows unique."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from lesionlab.archive.format.layout import GroupLayout
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.writing.appending import Receipt
from lesionlab.archive.writing.transaction import LockedStore
from lesionlab.core.errors import InputError

Ids = dict[tuple[str, str], set[Any]]  # By group and dimension.


def new_ids(store: LockedStore, known: Ids, written: Iterable[Mapping[str, list[Receipt]]]) -> Ids:
    """The ids that were written. ``known`` keeps the committed ones, once they are read."""
    added: Ids = defaultdict(set)
    for path, receipt in ((p, r) for part in written for p in part for r in part[p]):
        dim = receipt.dim
        if (path, dim) not in known:
            group = store.catalogue.groups.get(path, GroupLayout(path))
            stored = StoredGroup(store.location, group)
            known[path, dim] = set(stored.labels(dim) if dim in group.extents else ())
        for label in receipt.labels:
            if label in known[path, dim] or label in added[path, dim]:
                raise InputError(
                    f"{dim} {label!r} would be in {store.location} twice. Give each {dim} its own "
                    "id. To record an elite again, leave out agents= and give recording() its "
                    "number as genome_id=."
                )
            added[path, dim].add(label)
    return added
