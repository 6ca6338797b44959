"""Tell whether a function is the one whose scores a store holds."""

import pickle
import random
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from hashlib import blake2b
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from lesionlab.core.aliases import Floats

_PROBES_IF_UNCHANGED = 2
_PROBES_IF_CHANGED = 8
_REPEATS = 12  # Enough for a noisy score of few levels to show that it varies.
_SOURCES_OF_NOISE = (np.random.Generator, np.random.RandomState, random.Random)
_CACHED_FUNCTION: Any = type(cache(len))
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def name_of(evaluate: Any) -> str:
    function = getattr(evaluate, "func", evaluate)
    return str(getattr(function, "__name__", type(function).__name__))


def fingerprint(evaluate: Any) -> str:
    """A hash of the function's code and of all that it refers to, or "" if some part is opaque."""
    digest = blake2b(digest_size=16)
    try:
        _Describer(SimpleNamespace(write=digest.update), protocol=5).dump(evaluate)
    except Exception:  # A user's object may raise anything when it is pickled.
        return ""
    return digest.hexdigest()


def is_same_model(
    score: Callable[[Floats], Iterable[Floats]], masks: Floats, stored: Floats, *, unchanged: bool
) -> bool:
    """Whether ``score`` gives the stored scores again, or differs only as a noisy model would.

    An ``unchanged`` fingerprint is not enough, because it misses the files that a function reads.
    """
    known = np.nan_to_num(stored)
    slack = 1e-6 * np.ptp(known, axis=0)

    def agree(first: Floats, second: Floats) -> bool:
        return np.allclose(first, second, rtol=1e-12, atol=slack, equal_nan=True)

    # From the best score to the worst, because different models often share a floor.
    ranked = np.argsort(-known.sum(axis=1), kind="stable")
    count = min(_PROBES_IF_UNCHANGED if unchanged else _PROBES_IF_CHANGED, len(ranked))
    rows = ranked[np.arange(count) * len(ranked) // count]
    for row, now in zip(rows, score(masks[rows]), strict=True):
        if not agree(now, stored[row]):
            repeats = (again for _ in range(_REPEATS) for again in score(masks[[row]]))
            return unchanged and not all(agree(again, now) for again in repeats)
    return True


class _Describer(pickle.Pickler):
    """Writes code by value, and the same bytes in every process. They are never loaded."""

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, set | frozenset):
            return repr(sorted(map(repr, value)))
        if isinstance(value, ModuleType):
            return value.__name__
        return "noise" if isinstance(value, _SOURCES_OF_NOISE) else None

    def reducer_override(self, value: Any) -> Any:
        parts: Any
        if isinstance(value, FunctionType):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            home = value.__globals__.get("__name__", "")  # A wrapper borrows its __module__.
            used = _globals_used(value) if _is_users(home) else home
            parts = value.__code__, value.__defaults__, value.__kwdefaults__, cells, used
        elif isinstance(value, CodeType):
            parts = value.co_code, value.co_consts, value.co_names
        elif isinstance(value, type) and _is_users(value.__module__):
            members = vars(value).items()
            own = {k: v for k, v in members if callable(v) or not k.startswith(("__", "_abc_"))}
            parts = value.__bases__, own
        elif isinstance(value, staticmethod | classmethod | _CACHED_FUNCTION):
            parts = value.__wrapped__
        elif isinstance(getattr(value, "py_func", None), FunctionType):  # Compiled by Numba.
            parts = value.py_func
        elif isinstance(value, property | cached_property):
            parts = value.fget if isinstance(value, property) else value.func
        else:
            return NotImplemented
        return dict, (), [parts]  # As state, the parts may refer back to the value.


def _is_users(module: str) -> bool:
    if module.partition(".")[0] == "lesionlab":
        return False
    path = getattr(sys.modules.get(module), "__file__", None)
    return not path.startswith(_LIBRARIES) if path else module not in sys.builtin_module_names


def _globals_used(function: FunctionType) -> list[dict[str, Any]]:
    """The globals that it names, and what it names in the user's other modules."""
    names = list(_names(function.__code__))

    def named(space: dict[str, Any]) -> dict[str, Any]:
        return {name: space[name] for name in names if name in space}

    used = named(function.__globals__)
    modules = [value for value in used.values() if isinstance(value, ModuleType)]
    return [used, *(named(vars(module)) for module in modules if _is_users(module.__name__))]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
