"""The options that experiments have in both worlds."""

import json
from collections.abc import Collection, Iterable, Mapping
from os import PathLike
from typing import Any

import numpy as np

from lesionlab.core.errors import InputError, check_choice, check_count
from lesionlab.lesions.designs import FIXED_DESIGNS, MAX_LISTED_ELEMENTS, Masks, make_design

SettingsSource = Mapping[str, Any] | str | PathLike[str] | None

ARROW = "->"  # It joins the ends of a synapse or a pathway in the name of an element.


def recorded_settings(attrs: Mapping[str, Any], *models: str) -> dict[str, Any]:
    """The settings of the run that agents come from, which must be of one of these models."""
    if attrs.get("model") not in models:
        raise InputError(
            f"This takes agents with the attribute model={' or '.join(map(repr, models))}, not "
            f"{attrs.get('model')!r}. Select them from one archive of that model, and keep its "
            "attributes."
        )
    if "settings" not in attrs:
        raise InputError(
            "These agents lack the attribute 'settings', which is lost when runs with different "
            "settings are opened together. Open each run on its own, as in open_archive(path), "
            "and run the experiment on each."
        )
    return dict(json.loads(attrs["settings"]))


def listed(names: object) -> list[str]:
    """One name or several, as a list."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [str(names)]
    return sorted(map(str, names)) if isinstance(names, set | frozenset) else [*map(str, names)]


def check_distinct(kind: str, names: Collection[str]) -> None:
    if not names or len(set(names)) < len(names):
        raise InputError(f"Name at least one {kind}, and each only once.")


def chosen_tasks(tasks: object, known: Collection[str]) -> tuple[str, ...]:
    chosen = tuple(listed(tasks))
    for task in chosen:
        check_choice("A task", task, known)
    check_distinct("task", chosen)
    return chosen


def design_masks(
    design: str,
    budget: int | None,
    lesion_rate: float | None,
    seed: int,
    n_elements: int,
    usual_budget: int,
) -> Masks:
    """The masks of a named design. ``"auto"`` is full if that fits the budget, and else random."""
    check_choice("design", design, ("auto", *FIXED_DESIGNS, "intact"))
    if design in ("auto", "random"):
        budget = usual_budget if budget is None else budget
        check_count("budget", budget, minimum=2)
        fits = n_elements <= MAX_LISTED_ELEMENTS and 2**n_elements <= budget
        design = "full" if design == "auto" and fits and lesion_rate is None else "random"
    elif lesion_rate is not None:
        raise InputError("lesion_rate applies only to the random design.")
    if design == "intact":
        return np.ones((1, n_elements), np.float32)
    return make_design(design, n_elements, budget=budget, seed=seed, lesion_rate=lesion_rate)
