"""The writer behind `evolve`, `import_polyworld`, `lesion` and `analyse`."""

import json
from collections.abc import Mapping
from contextlib import suppress
from hashlib import blake2b
from typing import Any

from lesionlab import __version__
from lesionlab.archive.format.catalogue import Catalogue
from lesionlab.archive.format.location import StorePath
from lesionlab.archive.writing.writer import ArchiveWriter
from lesionlab.core.errors import InputError, StoreError
from lesionlab.core.files import exists_error
from lesionlab.schema import to_json


class JobWriter(ArchiveWriter):
    """The writer of a repeatable job, which ``attrs`` describes in full.

    It starts the store, or resumes an unfinished one of the same job and version. With ``extend``
    it also adds to a finished one. It overwrites in place, so that the new job can be resumed too.
    """

    def __init__(
        self,
        path: StorePath,
        attrs: Mapping[str, Any],
        *,
        overwrite: bool = False,
        extend: bool = False,
        **chunking: Any,
    ) -> None:
        self._extend = extend
        attrs = {**attrs, "version": __version__}
        super().__init__(path, mode="overwrite" if overwrite else "append", attrs=attrs, **chunking)

    def _identity(self) -> str:
        return blake2b(to_json(self._own_attrs).encode(), digest_size=8).hexdigest()

    def _take_over(self) -> None:
        stored = self._store.catalogue
        if stored.attrs["id"] != self._identity():
            raise exists_error(self._location, _differences(stored.attrs, self._own_attrs))
        if stored.finished and not self._extend:
            raise exists_error(self._location)

    def _make_way(self) -> None:
        """A slip in one path must not turn a long run into its own results."""
        with suppress(StoreError):
            stored = Catalogue.read(self._location).attrs
            if stored.get("operation") != self._own_attrs.get("operation"):
                raise InputError(
                    f"{self._location} is a store of another kind, so it is not overwritten. "
                    "Choose another path, or remove it yourself."
                )


def _differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    names = []
    for name, value in wanted.items():
        if name in ("settings", "arguments") and str(stored.get(name)).startswith("{"):
            old, new = json.loads(stored[name]), json.loads(value)
            names += [key for key in old | new if old.get(key) != new.get(key)]
        elif stored.get(name) != value:
            names.append(name)
    return f" and was made with other settings or input ({', '.join(names[:6])})"
