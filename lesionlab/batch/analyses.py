"""Which measures a job runs, and with what arguments."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import xarray as xr

import lesionlab as ll
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.core.errors import InputError, UndefinedError, check_choice, check_keywords
from lesionlab.mapping.measures import Declaration, declaration_of, measure
from lesionlab.schema import VARIABLES

Measure = Callable[..., Any]
Options = dict[str, dict[str, Any]]

_FACTS = "fitness or other variable with one value an agent"
# To import the other public names as well would add a tenth to the start of a job.
_OF_THE_SCIENCE = re.compile(r"from \.(?:graphs|information|lesions|views)\S* import (\w+)")


@measure(name="agents", reads=[_FACTS], seconds=1e-4, usual=True)
def agent_facts(agents: xr.Dataset) -> xr.Dataset:
    """Each variable that has one value an agent, so that it has a trend like any result."""
    facts = [name for name, array in agents.data_vars.items() if array.dims == ("agent",)]
    return agents[facts].drop_attrs(deep=False)


@cache
def built_in_measures() -> dict[str, Measure]:
    """The public functions that are declared as measures, by the name of their results."""
    exports = Path(ll.__file__).with_suffix(".pyi").read_text("utf-8")
    public = [
        agent_facts,
        *(getattr(ll, name) for name in sorted(_OF_THE_SCIENCE.findall(exports))),
    ]
    return {one.declaration.name: one for one in public if hasattr(one, "declaration")}


@dataclass(frozen=True)
class Analysis:
    """A measure with its arguments, and the variables that it takes from one run."""

    function: Measure
    arguments: dict[str, Any]
    variables: frozenset[str]

    @property
    def of_lesions(self) -> bool:
        return _of_lesions(declaration_of(self.function))

    def seconds(self, arguments: Mapping[str, Any]) -> float:
        seconds = declaration_of(self.function).seconds
        return seconds(arguments) if callable(seconds) else seconds

    def apply(self, agents: xr.Dataset, earlier: Mapping[str, xr.Dataset]) -> xr.Dataset:
        declared = declaration_of(self.function)
        data = (
            [agents[[name for name in agents if name in self.variables]]] if self.variables else []
        )
        if declared.builds_on:
            data.append(earlier[declaration_of(declared.builds_on).name])
        return _as_dataset(self.function(*data, **self.arguments), declared.name)


def choose_analyses(
    archive: StoredGroup,
    lesioned: StoredGroup,
    *,
    only: Sequence[str | Measure],
    add: Sequence[str | Measure],
    options: Mapping[str, Mapping[str, Any]],
    defaults: Callable[[Measure], Mapping[str, Any]],
) -> dict[str, Analysis]:
    """The analyses to run, each after the one that it builds on."""
    known = _with_users(one for one in (*only, *add) if not isinstance(one, str))
    asked = []
    for one in (*only, *add, *options):
        name = one if isinstance(one, str) else declaration_of(one).name
        check_choice("An analysis", name, known)
        if lack := _lack(known[name], archive, lesioned):
            raise UndefinedError(f"Cannot run {name!r}: {lack}.")
        asked.append(known[name])
    usual = [one for one in built_in_measures().values() if declaration_of(one).usual and not only]
    wanted = [*(one for one in usual if not _lack(one, archive, lesioned)), *asked]
    if not wanted:
        raise InputError(
            f"{archive.location} has nothing to analyse: no activation, wiring or performance."
        )
    chosen = {}
    for function in (step for one in wanted for step in _chain(one)):
        name = declaration_of(function).name
        arguments = _arguments(function, options.get(name, {}), defaults(function))
        variables = set(declaration_of(function).variables(arguments))
        if _FACTS in variables:
            variables.update(_held(archive, _FACTS))
        chosen[name] = Analysis(function, arguments, frozenset(variables))
    return chosen


def apply_analyses(analyses: Mapping[str, Analysis], agents: xr.Dataset) -> dict[str, xr.Dataset]:
    results: dict[str, xr.Dataset] = {}
    for name, analysis in analyses.items():
        results[name] = analysis.apply(agents, results)
    return results


def _with_users(functions: Iterable[Measure]) -> dict[str, Measure]:
    known = dict(built_in_measures())
    for function in (step for one in functions for step in _chain(one)):
        name = declaration_of(function).name
        if known.setdefault(name, function) is not function:
            raise InputError(f"Two measures are called {name!r}. Give yours another name=.")
    return known


def _chain(function: Measure) -> list[Measure]:
    """The measures that this one builds on, in order, and then itself."""
    base = declaration_of(function).builds_on
    return [*_chain(base), function] if base else [function]


def _of_lesions(declared: Declaration) -> bool:
    known = [VARIABLES[name] for name in declared.reads if name in VARIABLES]
    if any({"configuration", "element"}.intersection(one.required_dims) for one in known):
        return True
    return declared.builds_on is not None and _of_lesions(declaration_of(declared.builds_on))


def _held(store: StoredGroup, name: str) -> list[str]:
    layout = store.layout
    if name != _FACTS:
        return [name] if name in layout.arrays else []
    facts = [one for one, array in layout.arrays.items() if tuple(array.dims) == ("agent",)]
    return [one for one in facts if one != "agent" and one not in layout.coordinates]


def _lack(function: Measure, archive: StoredGroup, lesioned: StoredGroup) -> str | None:
    for declared in map(declaration_of, _chain(function)):
        stores = [archive, lesioned] if _of_lesions(declared) else [archive]
        for choices in (*([name] for name in declared.reads), declared.one_of):
            if choices and not any(_held(store, name) for store in stores for name in choices):
                lack = f"{stores[-1].location} has no {' or '.join(choices)}"
                if "performance" in choices:
                    lack += "; make some with `lesionlab lesion`, and pass --lesions"
                return lack
    return None


def _arguments(
    function: Measure, given: Mapping[str, Any], defaults: Mapping[str, Any]
) -> dict[str, Any]:
    name = declaration_of(function).name
    if not isinstance(given, Mapping):
        raise InputError(f"Give the options of {name} as a dict, such as {name}={{}}.")
    check_keywords(name, given, inspect.signature(function))
    return {**defaults, **given}


def _as_dataset(result: object, name: str) -> xr.Dataset:
    if isinstance(result, xr.DataArray):
        facts = [one for one, coord in result.coords.items() if "agent" in coord.dims]
        dataset = result.to_dataset(name=result.name or name)
        attrs = {
            key: result.attrs[key] for key in ("operation", "arguments") if key in result.attrs
        }
        result = dataset.reset_coords(
            [n for n in facts if n not in ("agent", "birth") and not str(n).endswith("_id")]
        ).assign_attrs(attrs)
    if not isinstance(result, xr.Dataset) or "agent" not in result.dims:
        raise InputError(
            f"{name} must return labelled data that keeps the dimension 'agent'. "
            "If it is a function of NumPy arrays, declare its results with gives=."
        )
    return result
