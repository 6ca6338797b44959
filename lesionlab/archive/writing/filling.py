"""Work that builds rows and writes them where it runs, so that no array passes the client."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import xarray as xr
from numpy.typing import NDArray

from lesionlab.archive.format.layout import GroupLayout
from lesionlab.archive.format.location import Location
from lesionlab.archive.writing.appending import OutgrownError, Written, write_data
from lesionlab.archive.writing.planning import Chunking

Items = Sequence[Any] | NDArray[Any]
Build = Callable[[Any], xr.Dataset | Mapping[str, xr.Dataset]]


@dataclass(frozen=True)
class Filling:
    """One row for each item, in each of ``groups``. ``build`` makes the rows of a run of items.

    Several groups need a ``block_size``, so that their blocks end at the same rows.
    """

    build: Build
    items: Items
    groups: Sequence[str] = ("",)
    block_size: int | None = None

    def task(
        self,
        location: Location,
        chunking: Chunking,
        layouts: Mapping[str, GroupLayout],
        rows: range,
        *,
        settled: bool,
    ) -> Callable[[], Written | None]:
        """The task gives None if its rows do not fit the settled layouts."""
        write = partial(
            write_data,
            location,
            replace(chunking, block_size=self.block_size or chunking.block_size),
            {path: layouts[path] for path in self.groups if path in layouts},
            rows=rows,
            settled=settled,
        )
        return partial(_build_and_write, self.build, self.items[rows.start : rows.stop], write)


def _build_and_write(build: Build, items: Items, write: Callable[..., Written]) -> Written | None:
    try:
        return write(build(items))
    except OutgrownError:
        return None
