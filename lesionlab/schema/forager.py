"""What only a forager run holds."""

from lesionlab.schema.variable import Variable

VARIABLES: tuple[Variable, ...] = ()
