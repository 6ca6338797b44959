"""The former home of the vectors of words."""

from lesionlab.core.vectors import LANES, popcount, splat, store, sum_entries
from lesionlab.core.vectors import load_words as load

__all__ = ["LANES", "load", "popcount", "splat", "store", "sum_entries"]
