"""Errors whose messages are written for users: each names the cause and the way out."""

from collections.abc import Collection
from numbers import Integral


class LesionlabError(Exception):
    """Base of every error that lesionlab raises on purpose."""


class InputError(LesionlabError, ValueError):
    """An argument, dataset or file cannot be used."""


class UndefinedError(InputError):
    """One agent's data has no answer. In a batch it becomes NaN and a ``status``."""


class StoreError(LesionlabError):
    """A store is absent, damaged, unfinished, in use or already there."""


class UnfinishedWarning(UserWarning):
    """An archive is still being written, or its writer was stopped."""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in tuple(choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_count(name: str, value: object, *, minimum: int = 1, maximum: int | None = None) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    if maximum is not None and int(value) > maximum:
        raise InputError(f"{name} can be at most {maximum:,}, not {int(value):,}.")
