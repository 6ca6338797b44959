"""Errors whose messages are written for users: each names the cause and the way out."""

from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from inspect import Signature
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
    if not isinstance(value, Hashable) or value not in tuple(choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_count(name: str, value: object, *, minimum: int = 1, maximum: int | None = None) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    if maximum is not None and int(value) > maximum:
        raise InputError(f"{name} can be at most {maximum:,}, not {int(value):,}.")


def check_keywords(subject: str, given: Collection[str], signature: Signature) -> None:
    """Refuse options that a function lacks, before any work is sent to it."""
    parameters = signature.parameters.values()
    known = [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    open_ended = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    if not open_ended and (unknown := [name for name in given if name not in known]):
        raise InputError(f"{subject}: there is no option {unknown[0]!r}. Use {', '.join(known)}.")


@contextmanager
def blaming_options() -> Iterator[None]:
    """Options typed on a command line can have any type, and deserve a message if it is wrong."""
    try:
        yield
    except TypeError as error:
        raise InputError(f"An option is missing or has the wrong type: {error}.") from error
