"""`measure`: the one declaration of an analysis, for lesionlab's own and for anyone's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, overload

import xarray as xr

from lesionlab.core.errors import InputError
from lesionlab.mapping.unpadded import Dims, labelled

Function = TypeVar("Function", bound=Callable[..., Any])
Seconds = float | Callable[[Mapping[str, Any]], float]
Names = Sequence[str] | Callable[[Mapping[str, Any]], Sequence[str]]
UsualOptions = Callable[[int, Mapping[str, Any]], Mapping[str, Any]]
Survey = Callable[[list[xr.Dataset], Mapping[str, Any]], Sequence[Mapping[str, Any]]]


@dataclass(frozen=True)
class Declaration:
    """What `analyse` must know of a measure. See `measure`."""

    name: str
    reads: tuple[str, ...]
    one_of: tuple[str, ...]
    optional: Names
    builds_on: Callable[..., Any] | None
    seconds: Seconds
    usual: bool
    usual_options: UsualOptions | None
    survey: Survey | None

    def variables(self, options: Mapping[str, Any]) -> tuple[str, ...]:
        optional = self.optional(options) if callable(self.optional) else self.optional
        return (*self.reads, *self.one_of, *optional)


def declaration_of(function: Any) -> Declaration:
    if not hasattr(function, "declaration"):
        raise InputError(
            f"{getattr(function, '__name__', function)} is not a measure. "
            "Put @lesionlab.measure(reads=..., gives=...) above its definition."
        )
    return function.declaration


@overload
def measure(
    *, reads: Dims, gives: Dims, **declared: Any
) -> Callable[[Callable[..., Any]], Callable[..., Any]]: ...
@overload
def measure(*, gives: None = None, **declared: Any) -> Callable[[Function], Function]: ...
def measure(  # type: ignore[misc]
    *,
    reads: Dims | Sequence[str] = (),
    gives: Dims | None = None,
    coords: Mapping[str, Any] | None = None,
    units: Mapping[str, str] | None = None,
    one_of: Sequence[str] = (),
    optional: Names = (),
    builds_on: Callable[..., Any] | None = None,
    name: str | None = None,
    seconds: Seconds = 0.01,
    usual: bool = False,
    usual_options: UsualOptions | None = None,
    survey: Survey | None = None,
) -> Callable[[Any], Any]:
    """Make a function into an analysis that `analyse` can run, store and resume.

    With ``gives``, the function takes one agent's NumPy arrays, without padding, and returns its
    results by name. It raises `UndefinedError` for an agent that has no answer. A parameter called
    ``seed`` gets a number that differs between agents; its other parameters are options. The
    decorated function takes a dataset, and returns a dataset with ``status``, lazily if its input
    is lazy.

    Without ``gives``, the function already takes and returns labelled data, and is left as it is.

    Parameters
    ----------
    reads
        The variables that it needs. With ``gives``, each has the dimensions that the function
        takes, in order. The function is called once for each label of any other dimension.
    gives
        The dimensions of each result, which are ``()`` for a number.
    coords
        The labels of any dimension of the results that no input has.
    units
        The units of the results, for the axes of figures.
    one_of, optional
        More variables to read from a store: at least one of the first, and any of the second, which
        may be a function of the options.
    builds_on
        Another measure, whose result is passed after the data, or alone if nothing is read.
    name
        The name of its results in a store. By default, the function's.
    seconds
        About how long one agent takes, or a function of the options that says so. It decides the
        size of tasks, and whether the command starts worker processes.
    usual
        Whether `analyse` runs it unasked. This counts only for lesionlab's own measures.
    usual_options
        Gives more options for `analyse`, from the number of agents and the user's own options.
    survey
        For a measure that must know something of whole runs, though it gets a block at a time.
        It takes every run as a lazy dataset, and the options. For each run it returns arrays over
        the agents by name, and each block gets its part of them as variables.

    Returns
    -------
    The decorator.

    Examples
    --------
    >>> import numpy as np, lesionlab as ll
    >>> @ll.measure(reads={"activation": ("time", "neuron")}, gives={"peak": ("neuron",)})
    ... def peaks(activation):
    ...     return {"peak": activation.max(axis=0)}
    >>> peaks(ll.recording([np.eye(3), 2 * np.eye(2)], dims=("agent", "time", "neuron"))).peak.data
    array([[ 1.,  1.,  1.],
           [ 2.,  2., nan]])
    """

    def declare(function: Any) -> Any:
        called = name or function.__name__
        if not called.isidentifier():
            raise InputError(f"A measure cannot be called {called!r}. Give it a plain name=.")
        if gives is not None:
            if not isinstance(reads, Mapping) or not reads:
                raise InputError(
                    "reads must give each variable's dimensions, as in "
                    'reads={"activation": ("time", "neuron")}.'
                )
            function = labelled(function, called, reads, gives, coords or {}, units or {})
        function.declaration = Declaration(
            called,
            tuple(reads),
            tuple(one_of),
            optional,
            builds_on,
            seconds,
            usual,
            usual_options,
            survey,
        )
        return function

    return declare
