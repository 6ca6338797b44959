"""The writer behind `evolve`, `import_polyworld`, `lesion` and `analyse`."""

import json
from collections.abc import Collection, Iterable, Mapping
from hashlib import blake2b
from pathlib import PurePath
from typing import Any

from lesionlab import __version__
from lesionlab.archive.format.attributes import given_attrs
from lesionlab.archive.format.catalogue import kind_of_job
from lesionlab.archive.format.location import Location, StorePath
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.archive.identity import holds, mark_of
from lesionlab.archive.writing.writer import ArchiveWriter
from lesionlab.core.errors import InputError
from lesionlab.core.files import exists_error
from lesionlab.schema import to_json


class JobWriter(ArchiveWriter):
    """The writer of a repeatable job, which ``attrs`` and the content of ``source`` describe.

    It starts the store, or resumes an unfinished one of the same job and version. With ``extend``
    it also adds to a finished one. It overwrites in place, so that the new job can be resumed too,
    and only what the same kind of job made: its ``operation``, or else its ``model``.
    """

    def __init__(
        self,
        path: StorePath,
        attrs: Mapping[str, Any],
        *,
        source: StoredGroup | None = None,
        overwrite: bool = False,
        extend: bool = False,
        **chunking: Any,
    ) -> None:
        self._extend, self._source, self._made_by = extend, source, kind_of_job(attrs)
        attrs = {**attrs, "version": __version__}
        self._id = blake2b(to_json(given_attrs(attrs)).encode(), digest_size=8).hexdigest()
        if source:
            refuse_as_output(Location.of(path), [source])
            attrs["archive_mark"] = mark_of(source)
        super().__init__(path, mode="overwrite" if overwrite else "append", attrs=attrs, **chunking)

    def drop_groups(self, paths: Collection[str]) -> None:
        """Delete groups that must be written again. The store is unfinished until they are."""
        stored = self._store.catalogue
        if stored.added or stored.made_by != self._made_by:
            raise InputError(
                f"With the new agents, the results in {self._location} must be computed again, "
                "but it holds variables of your own. Choose another path."
            )
        with self._draft() as draft:
            draft.groups = {path: g for path, g in draft.groups.items() if path not in paths}
            draft.former = sorted(stored.nodes().keys() - draft.nodes().keys())
            self._store.commit(draft)
        self._labels.clear()
        self._store.sweep()

    def _identity(self) -> str:
        return self._id

    def _take_over(self) -> None:
        stored = self._store.catalogue
        mark = self._own_attrs.pop("archive_mark", None)
        if stored.attrs["id"] != self._id:
            raise exists_error(self._location, _differences(stored.attrs, self._own_attrs))
        if self._source and not holds(self._source, stored.attrs.get("archive_mark", mark)):
            raise exists_error(
                self._location, f" and was made from other data than {self._source.location} holds"
            )
        if stored.finished and not self._extend:
            raise exists_error(self._location)

    def _make_way(self) -> None:
        inputs = [self._own_attrs.get(name) for name in ("archive_id", "twin_of")]
        if self._store.catalogue.attrs["id"] in inputs:
            raise InputError(f"The output {self._location} is an input too. Choose another path.")


def refuse_as_output(out: Location, inputs: Iterable[StoredGroup]) -> None:
    for source in (PurePath(group.location.address) for group in inputs):
        if source.is_relative_to(out.address) or PurePath(out.address).is_relative_to(source):
            raise InputError(f"The output {out} would overlap the input. Choose another path.")


def _differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    names = []
    for name, value in wanted.items():
        if name in ("settings", "arguments") and str(stored.get(name)).startswith("{"):
            old, new = json.loads(stored[name]), json.loads(value)
            names += [key for key in old | new if old.get(key) != new.get(key)]
        elif stored.get(name) != value:
            names.append(name)
    return f" and was made with other settings or input ({', '.join(names[:6])})"
