"""``data.lesionlab.NAME(...)``: each public function of labelled data as a method."""

import inspect
from types import MethodType
from typing import TYPE_CHECKING, Any, get_args

import xarray as xr

import lesionlab as ll

if TYPE_CHECKING:
    from lesionlab.plot_accessor import PlotAccessor


class Accessor:
    """The analyses. ``run.lesionlab.topology()`` is ``lesionlab.topology(run)``."""

    def __init__(self, data: xr.Dataset | xr.DataArray) -> None:
        self._data = data

    def __getattr__(self, name: str) -> Any:
        if name not in ll.__all__ or not _takes_data(getattr(ll, name)):
            raise AttributeError(f"lesionlab has no function {name!r} of labelled data.")
        return MethodType(getattr(ll, name), self._data)

    def __dir__(self) -> list[str]:
        return ["plot", *(name for name in ll.__all__ if _takes_data(getattr(ll, name)))]

    @property
    def plot(self) -> "PlotAccessor":
        """The figures."""
        from lesionlab.plot_accessor import PlotAccessor

        return PlotAccessor(self._data)


def _takes_data(function: object) -> bool:
    if not inspect.isfunction(function):
        return False
    first = next(iter(function.__annotations__.values()), None)
    kinds = (first, *get_args(first), *getattr(first, "__constraints__", ()))
    return first is Any or xr.Dataset in kinds or xr.DataArray in kinds
