"""The gate between what users hold and the labelled arrays that analyses read."""

from lesionlab.inputs.gate import Data, as_dataset, labelled, require
from lesionlab.inputs.ids import with_ids
from lesionlab.inputs.values import matched, numbers

__all__ = ["Data", "as_dataset", "labelled", "matched", "numbers", "require", "with_ids"]
