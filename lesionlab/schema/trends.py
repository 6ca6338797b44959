"""Trends over evolutionary time."""

from lesionlab.schema.variable import Variable

VARIABLES: tuple[Variable, ...] = ()
