"""The attributes that users and jobs give to a store."""

import json
from collections.abc import Mapping
from typing import Any

from lesionlab.core.errors import InputError
from lesionlab.schema import to_json

FACTS_OF_A_RUN = ("model", "settings", "seed", "condition", "twin_of")

_SET_BY_THE_STORE = ("id", "state", "revisions", "coordinates", "_FillValue")
# Plain xarray would act on these, and so read other values than were stored.
_DECODED = ("scale_factor", "add_offset", "missing_value", "dtype", "_Unsigned", "_Encoding")


def plain_attrs(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """The attributes as JSON values, less those that the store sets. NaN becomes ``"NaN"``."""
    values = json.loads(to_json({str(k): v for k, v in attrs.items()}), parse_constant=str)
    return {
        name: value
        for name, value in values.items()
        if name not in _SET_BY_THE_STORE and not name.startswith("lesionlab_")
    }


def array_attrs(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """A variable's attributes, in a form that plain xarray leaves alone."""
    plain = {f"given_{k}" if k in _DECODED else k: v for k, v in plain_attrs(attrs).items()}
    if isinstance(plain.get("units"), str):
        plain["units"] = plain["units"].replace("since", "after")  # It would be read as a date.
    return plain


def own_attrs(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """A group's attributes. An ``id`` is kept as ``source_id``, by which twins find each other."""
    return plain_attrs(({"source_id": attrs["id"]} if "id" in attrs else {}) | dict(attrs))


def given_attrs(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """The attributes that a user asks a writer to keep."""
    if attrs.get("state", "finished") not in ("finished", "unfinished"):
        raise InputError("The attribute 'state' says whether a store is finished. Rename yours.")
    return own_attrs(attrs)


def check_same_run(stored: Mapping[str, Any], given: Mapping[Any, Any]) -> None:
    for name, value in plain_attrs(given).items():
        if name in FACTS_OF_A_RUN and stored.get(name, value) != value:
            raise InputError(
                f"The archive's {name} is {stored[name]!r:.60}, not {value!r:.60}. An archive "
                "holds one run: write another, and open them together."
            )
