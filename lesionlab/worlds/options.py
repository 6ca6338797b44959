"""The options that experiments have in both worlds."""

import json
from collections.abc import Collection, Mapping
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Array
from lesionlab.core.errors import InputError, check_choice
from lesionlab.lesions.experiments.elements import listed
from lesionlab.lesions.experiments.scores import Scores

SettingsSource = Mapping[str, Any] | str | PathLike[str] | None

_USUAL_REPEATS = range(10, 25)


def recorded_settings(agents: xr.Dataset, *models: str) -> list[dict[str, Any]]:
    """The distinct settings of the agents' runs, which must be of these models."""
    model = agents.attrs.get("model")
    if not set(str(model).split(" + ")).issubset(models):
        raise InputError(
            f"This takes agents with the attribute model={' or '.join(map(repr, models))}, not "
            f"{model!r}. Select them from archives of that model, and keep their attributes."
        )
    found = agents.variables.get("settings", agents.attrs.get("settings"))
    if found is None:
        raise InputError(
            "These agents lack the attribute 'settings'. Select them from open_archive(path), and "
            "keep its attributes."
        )
    return [json.loads(text) for text in dict.fromkeys(np.ravel(np.asarray(found)))]


def check_tasks(tasks: object, known: Collection[str]) -> None:
    chosen = listed(tasks)
    for task in chosen:
        check_choice("A task", task, known)
    if not chosen or len(set(chosen)) < len(chosen):
        raise InputError("Name at least one task, and each only once.")


def task_axes(tasks: object) -> dict[str, Any]:
    """One task that is given as a name, and not in a list, needs no dimension."""
    return {} if isinstance(tasks, str) else {"task": np.array(listed(tasks), object)}


def task_scores(values: Array, tasks: object) -> Scores:
    """From values over (configuration, task, repeat)."""
    return Scores(values[:, 0] if isinstance(tasks, str) else values, task_axes(tasks))


def count_repeats(worlds: int) -> int:
    """The batches that worlds are dealt into: enough for an error, and equal if they can be."""
    fewest = min(worlds, _USUAL_REPEATS[0])
    return next((count for count in _USUAL_REPEATS if worlds % count == 0), fewest)
