"""The attribute ``model``, on which some defaults depend. Joined runs may list several."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from lesionlab.core.errors import InputError

POLYWORLD_MODELS = ("polyworld", "ecology")

_SEPARATOR = " + "


def joint_model(runs: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """The attribute for runs with these attributes, if any of them has it."""
    models = {attrs.get("model") for attrs in runs}
    names = sorted(str(model or "unnamed") for model in models)
    return {"model": _SEPARATOR.join(names)} if any(models) else {}


def comes_from(data: object, models: Collection[str], *, deciding: str) -> bool:
    """Whether the data's runs are of these models. It cannot be told for a mixture."""
    model = str(getattr(data, "attrs", {}).get("model"))
    answers = {name in models for name in model.split(_SEPARATOR)}
    if len(answers) > 1:
        raise InputError(
            f"These runs come from models ({model}) with different defaults for {deciding}. "
            f"Give {deciding}=, or open the runs of each model on their own."
        )
    return answers.pop()
