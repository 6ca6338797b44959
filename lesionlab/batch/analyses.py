"""The analyses that `analyse` can run: what each reads, and about what it costs."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import xarray as xr

import lesionlab as ll
from lesionlab.archive.format.stored import StoredGroup
from lesionlab.core.errors import InputError, check_choice, check_keywords

Options = dict[str, dict[str, Any]]

_FACTS = ("fitness", "n_neurons", "n_steps", "death", "death_cause")
_ACTIVITY = ("activation", "role")
_BRAIN = ("activation", "wiring", "role")
_LESIONS = ("performance", "intact")
_MEMBERS = ("element_member", "element_source", "element_target")


@dataclass(frozen=True)
class Analysis:
    """``function`` is a public name. It can run on a store with any variable of ``needs``."""

    function: str | None
    needs: tuple[str, ...]
    reads: tuple[str, ...]
    seconds_an_agent: float
    usual: bool = False

    @property
    def of_lesions(self) -> bool:
        return "performance" in self.needs

    def seconds(self, options: Mapping[str, Any]) -> float:
        """A rough cost, which decides the size of tasks and whether workers are worth starting."""
        searches = 100 if options.get("order", 1) != 1 else 1
        tests = 20 if options.get("rule") in ("significance", "conditional") else 1
        nulls = options.get("nulls")
        return self.seconds_an_agent * (searches * tests + (nulls if isinstance(nulls, int) else 0))


ANALYSES = {
    "agents": Analysis(None, _FACTS, _FACTS, 1e-4, usual=True),
    "topology": Analysis("topology", _BRAIN[:2], _BRAIN, 0.002, usual=True),
    "information": Analysis("information_summary", _ACTIVITY[:1], _ACTIVITY, 0.004, usual=True),
    "fca": Analysis("fca", _LESIONS[:1], _LESIONS, 0.002, usual=True),
    "shapley": Analysis("shapley", _LESIONS[:1], _LESIONS, 0.02, usual=True),
    "views": Analysis("compare_views", _LESIONS[:1], _LESIONS + _MEMBERS, 0.02, usual=True),
    "networks": Analysis("networks", _BRAIN[:2], _BRAIN, 0.002),
    "nodes": Analysis("node_measures", _BRAIN[:2], _BRAIN, 0.005),
    "triads": Analysis("triad_census", _BRAIN[:2], _BRAIN, 0.005),
    "entropy": Analysis("entropy", _ACTIVITY[:1], _ACTIVITY, 0.001),
    "storage": Analysis("active_information_storage", _ACTIVITY[:1], _ACTIVITY, 0.001),
    "mutual_information": Analysis("mutual_information", _ACTIVITY[:1], _ACTIVITY, 0.001),
    "transfer_entropy": Analysis("transfer_entropy", _ACTIVITY[:1], _ACTIVITY, 0.001),
    "local_transfer_entropy": Analysis("local_transfer_entropy", _ACTIVITY[:1], _ACTIVITY, 0.05),
    "significance": Analysis("link_significance", _ACTIVITY[:1], _ACTIVITY, 0.03),
    "complexity": Analysis("neural_complexity", _ACTIVITY[:1], _ACTIVITY, 0.003),
    "uncertainty": Analysis("uncertainty", _LESIONS[:1], _LESIONS, 0.5),
    "shapley_interactions": Analysis("shapley_interactions", _LESIONS[:1], _LESIONS, 0.02),
}
# Analyses that take another's result, and so come after it above.
_BUILDS_ON = {"views": "fca", "nodes": "networks", "triads": "networks"}
VIEWS_READ = (*_BRAIN, "weight")


def choose_analyses(
    archive: StoredGroup,
    lesioned: StoredGroup,
    *,
    only: Sequence[str] | None,
    options: Mapping[str, Mapping[str, Any]],
    seed: int,
) -> Options:
    """The analyses to run, in order, each with all of its arguments."""
    asked = [*([only] if isinstance(only, str) else only or ()), *options]
    for name in asked:
        check_choice("An analysis", name, ANALYSES)
        if lack := _lack(name, archive, lesioned):
            raise InputError(f"Cannot run {name!r}: {lack}.")
    usual = [] if only else [name for name, analysis in ANALYSES.items() if analysis.usual]
    names = {*asked, *(name for name in usual if not _lack(name, archive, lesioned))}
    names |= {_BUILDS_ON[name] for name in names if name in _BUILDS_ON}
    if not names:
        raise InputError(
            f"{archive.location} has nothing to analyse: no activation, wiring or performance."
        )
    return {
        name: _arguments(name, options.get(name, {}), seed) for name in ANALYSES if name in names
    }


def apply_analyses(
    options: Options, agents: xr.Dataset, brains: xr.Dataset
) -> dict[str, xr.Dataset]:
    """Run the analyses on agents in memory. ``brains`` is their part of the archive, for views."""
    results: dict[str, xr.Dataset] = {}
    for name, arguments in options.items():
        function = ANALYSES[name].function
        if function is None:
            result = agents[[fact for fact in _FACTS if fact in agents]].drop_attrs(deep=False)
        elif name == "views":
            members = agents[[member for member in _MEMBERS if member in agents]]
            result = ll.compare_views(brains, results["fca"].merge(members), **arguments)
        else:
            data = results[_BUILDS_ON[name]] if name in _BUILDS_ON else agents
            result = getattr(ll, function)(data, **arguments)
        results[name] = _as_dataset(result)
    return results


def _as_dataset(result: xr.Dataset | xr.DataArray) -> xr.Dataset:
    if isinstance(result, xr.Dataset):
        return result
    facts = [name for name, coord in result.coords.items() if "agent" in coord.dims]
    dataset = result.to_dataset().reset_coords([n for n in facts if n not in ("agent", "birth")])
    return dataset.assign_attrs({key: result.attrs[key] for key in ("operation", "arguments")})


def _lack(name: str, archive: StoredGroup, lesioned: StoredGroup) -> str | None:
    analysis = ANALYSES[name]
    store = lesioned if analysis.of_lesions else archive
    if not any(variable in store.layout.names_along("agent") for variable in analysis.needs):
        advice = "; make some with `lesionlab lesion`, and pass --lesions" * analysis.of_lesions
        return f"{store.location} has no {' or '.join(analysis.needs)} of agents{advice}"
    if name == "views" and "element_member" not in lesioned.layout.arrays:
        return f"{lesioned.location} does not say which neurons the elements are (element_member)"
    if name == "views" and not {"activation", "weight"} <= set(archive.layout.arrays):
        return f"{archive.location} lacks activation or weight"
    return None


def _arguments(name: str, given: Mapping[str, Any], seed: int) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError(f"Give the options of {name} as a dict, such as {name}={{}}.")
    function = ANALYSES[name].function
    signature = inspect.signature(getattr(ll, function)) if function else inspect.Signature()
    check_keywords(name, given, signature)
    defaults: dict[str, Any] = {"seed": seed} if "seed" in signature.parameters else {}
    return defaults | dict(given)
