"""Declare an analysis once, so that `analyse` can run it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def measure(
    *,
    reads: Sequence[str] = (),
    one_of: Sequence[str] = (),
    optional: Sequence[str] = (),
    builds_on: Callable[..., Any] | None = None,
    name: str | None = None,
    seconds: float | Callable[[Mapping[str, Any]], float] = 0.01,
    usual: bool = False,
) -> Callable[[Function], Function]:
    """Declare what an analysis reads, and about what an agent costs."""
    return lambda function: function
