"""Let a store tell the mapper how to read its blocks without their padding."""

from collections.abc import Callable, Set
from typing import Any, NamedTuple


class Offer(NamedTuple):
    """``make`` gives an array whose blocks end, along some of ``dims``, where their values do.

    It still claims the whole shape, so only the mapper may use it. The arrays of one ``store`` are
    cut to the same lengths.
    """

    store: str
    dims: Set[str]
    make: Callable[[Set[str]], Any]

    def attach_to(self, array: Any) -> None:
        """On the last layer of a Dask array, so that whatever is derived from it goes without."""
        array.dask.layers[array.name].offer_to_cut = self


def offer_of(array: Any) -> Offer | None:
    layer = array.dask.layers.get(array.name) if hasattr(array, "dask") else None
    return getattr(layer, "offer_to_cut", None)
