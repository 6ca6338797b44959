"""Validated settings, from Python or a TOML file."""

import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pydantic

from lesionlab.core.errors import InputError


class Settings(pydantic.BaseModel):
    """Immutable, and strict about names, so that a typing slip cannot pass as a default."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def gather(cls, *sources: Mapping[str, Any] | str | PathLike[str] | None) -> Self:
        """Merge mappings and TOML files, of which later ones win, and validate the result."""
        values: dict[str, Any] = {}
        for source in sources:
            if isinstance(source, str | PathLike):
                values |= _read_toml(Path(source))
            elif isinstance(source, Mapping):
                values |= source
            elif source is not None:
                raise InputError(f"settings must be a dict or a TOML file's path, not {source!r}.")
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            problems = [
                f"{problem['loc'][0]} is not a setting (known: {', '.join(cls.model_fields)})"
                if problem["type"] == "extra_forbidden"
                else ": ".join([*map(str, problem["loc"]), problem["msg"]])
                for problem in error.errors()
            ]
            raise InputError(f"Bad settings: {'; '.join(problems)}.") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read settings from {path} as UTF-8 TOML: {error}") from None
