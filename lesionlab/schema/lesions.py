"""Results of lesion analysis."""

from lesionlab.schema.variable import Variable

VARIABLES: tuple[Variable, ...] = ()
