"""The gate between what users hold and the labelled arrays that analyses read."""

import xarray as xr

from lesionlab.core.errors import InputError
from lesionlab.schema import VARIABLES


def require(data: xr.Dataset | xr.DataArray, *names: str) -> tuple[xr.DataArray, ...]:
    """The named variables, or one error that lists everything wrong with them.

    A lone array stands for the first name.
    """
    if not isinstance(data, xr.Dataset | xr.DataArray):
        raise InputError(
            f"Expected an xarray Dataset or DataArray, not {type(data).__name__}. "
            "recording() and lesion_table() label plain arrays."
        )
    available = {names[0]: data} if isinstance(data, xr.DataArray) else data
    problems = [
        problem
        for name in names
        for problem in (
            _problems(name, available[name])
            if name in available
            else [f"there is no variable {name!r} ({VARIABLES[name].dims})"]
        )
    ]
    if problems:
        raise InputError(f"The data does not fit the data model: {'; '.join(problems)}.")
    return tuple(available[name] for name in names)


def _problems(name: str, array: xr.DataArray) -> list[str]:
    declared = VARIABLES[name]
    problems = [
        f"{name!r} lacks the dimension {dim!r} (it has {', '.join(map(str, array.dims)) or 'none'}"
        "; rename() relabels one)"
        for dim in declared.required_dims
        if dim not in array.dims
    ]
    if declared.dtype != "str" and name != "agent" and array.dtype.kind not in "biuf":
        problems.append(f"{name!r} must hold numbers, not {array.dtype}")
    return problems
