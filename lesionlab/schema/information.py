"""Results of information measures."""

from lesionlab.schema.variable import Variable

VARIABLES: tuple[Variable, ...] = ()
