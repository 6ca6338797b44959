"""Turn functions of data into methods of an accessor, with their signatures and docstrings."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

Options = ParamSpec("Options")
Result = TypeVar("Result")


class Methods:
    def __init__(self, data: Any) -> None:
        self._data = data


def method(
    function: Callable[Concatenate[Any, Options], Result],
) -> Callable[Concatenate[Methods, Options], Result]:
    @wraps(function)
    def bound(self: Methods, /, *args: Options.args, **kwargs: Options.kwargs) -> Result:
        return function(self._data, *args, **kwargs)

    return bound
