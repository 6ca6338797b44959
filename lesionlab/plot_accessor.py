"""``data.lesionlab.plot.NAME(...)``: each figure as a method, on datasets and arrays."""

from types import MethodType
from typing import Any

import xarray as xr

from lesionlab import plots

_FIGURES = [name for name in plots.__all__ if name != "caption"]


class PlotAccessor:
    """The figures. ``fit.lesionlab.plot.contributions()`` is ``plots.contributions(fit)``."""

    def __init__(self, data: xr.Dataset | xr.DataArray) -> None:
        self._data = data

    def __getattr__(self, name: str) -> Any:
        if name not in _FIGURES:
            raise AttributeError(f"There is no figure {name!r}, only {', '.join(_FIGURES)}.")
        return MethodType(getattr(plots, name), self._data)

    def __dir__(self) -> list[str]:
        return _FIGURES
