"""What only an ecology or Polyworld run holds."""

from lesionlab.schema.variable import Variable

VARIABLES: tuple[Variable, ...] = ()
