"""``data.lesionlab.NAME(...)``: each public function as a method, on datasets and arrays."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import lesionlab as ll

Options = ParamSpec("Options")
Result = TypeVar("Result")


class _Methods:
    def __init__(self, data: Any) -> None:
        self._data = data


def _method(
    function: Callable[Concatenate[Any, Options], Result],
) -> Callable[Concatenate[_Methods, Options], Result]:
    @wraps(function)
    def method(self: _Methods, /, *args: Options.args, **kwargs: Options.kwargs) -> Result:
        return function(self._data, *args, **kwargs)

    return method


class Accessor(_Methods):
    """The analyses."""
