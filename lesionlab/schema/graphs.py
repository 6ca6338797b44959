"""Networks and their measures."""

from lesionlab.schema.variable import Variable

VARIABLES: tuple[Variable, ...] = ()
