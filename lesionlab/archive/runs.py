"""The labels and the coordinates of runs that are opened together."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionlab.archive.format.layout import GroupLayout
from lesionlab.archive.format.location import Location
from lesionlab.core.errors import InputError

Facts = Mapping[str, Mapping[str, Any]]  # Each run's attributes, by its label.

_BOOKKEEPING = {"id", "source_id", "archive_id", "state", "version", "revisions", "files", "notes"}
_BOOKKEEPING |= {"operation", "fingerprint", "run", "present"}
_ONLY_IF_DIFFERENT = ("model", "settings")


def run_labels(locations: Sequence[Location]) -> list[str]:
    """The stores' names, with as many of their folders as it takes to tell them apart."""
    addresses = [place.address for place in locations]
    if len(set(addresses)) == len(addresses):
        for paths in ([place.name for place in locations], addresses):
            for depth in range(1, max(path.count("/") for path in paths) + 2):
                labels = ["-".join(path.split("/")[-depth:]) for path in paths]
                if len(set(labels)) == len(labels):
                    return labels
    raise InputError(f"A store is listed twice in {', '.join(map(str, locations))}.")


def run_coordinates(facts: Facts) -> dict[str, Any]:
    """``run``, and along it each scalar attribute and each setting in which the runs differ."""
    runs = list(facts.values())
    label_of = {
        attrs.get(name, label): label
        for name in ("source_id", "id")
        for label, attrs in facts.items()
    } | {label: label for label in facts}
    settings = _columns(list(map(_settings, runs)))
    columns = {name: values for name, values in settings.items() if _differ(values)}
    columns |= {
        name: values
        for name, values in _columns(runs).items()
        if name not in (*_BOOKKEEPING, *_ONLY_IF_DIFFERENT)
    }
    for name in _ONLY_IF_DIFFERENT:
        if _differ(values := [str(attrs.get(name, "")) for attrs in runs]):
            columns[name] = values
    columns["seed"] = [attrs.get("seed") for attrs in runs]
    columns["condition"] = [str(attrs.get("condition", "")) for attrs in runs]
    columns["twin_of"] = [label_of.get(attrs.get("twin_of"), "") for attrs in runs]
    coords = {name: ("run", _array(values)) for name, values in columns.items()}
    return {"run": np.array(list(facts), object), **coords}


def shared_attrs(runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The attributes on which the runs agree. If their models differ, ``model`` lists them."""
    attrs = {name: value for run in runs for name, value in run.items()}
    attrs = {k: v for k, v in attrs.items() if all(run.get(k, v) == v for run in runs)}
    if any(models := {run.get("model") for run in runs}):
        attrs["model"] = " + ".join(sorted(str(model or "unnamed") for model in models))
    return {k: v for k, v in attrs.items() if k not in ("seed", "condition", "twin_of")}


def check_same_units(layouts: Iterable[GroupLayout]) -> None:
    units = {one.arrays["birth"].attrs.get("units") for one in layouts if "birth" in one.arrays}
    if len(units) > 1:
        raise InputError(
            f"The runs count time in different units ({', '.join(sorted(map(str, units)))}). "
            "Open and analyse each kind of run on its own."
        )


def _settings(attrs: Mapping[str, Any]) -> Mapping[str, Any]:
    settings = attrs.get("settings")
    try:
        settings = json.loads(settings) if isinstance(settings, str) else settings
    except ValueError:
        return {}
    return settings if isinstance(settings, dict) else {}


def _columns(runs: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Each run's value, or None, for the names whose values are numbers or short text."""
    names = dict.fromkeys(name for run in runs for name in run)
    columns = {name: [run.get(name) for run in runs] for name in names}
    return {name: values for name, values in columns.items() if all(map(_is_scalar, values))}


def _is_scalar(value: Any) -> bool:
    if isinstance(value, str):
        return "\n" not in value and not value.startswith(("{", "["))
    return value is None or isinstance(value, int | float)


def _differ(values: Sequence[Any]) -> bool:
    return len(set(values)) > 1


def _array(values: Sequence[Any]) -> NDArray[Any]:
    """Numbers, with NaN where a run has none, or else text."""
    numbers = [
        float(v or "NaN") if v in (None, "NaN", "Infinity", "-Infinity") else v for v in values
    ]
    if any(isinstance(value, str) for value in numbers):
        return np.array(["" if value is None else str(value) for value in values], object)
    return np.array(numbers)
