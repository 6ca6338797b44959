"""The gate between what users hold and the labelled arrays that analyses read."""

from lesionlab.inputs.gate import Data, as_dataset, assembled, labelled, require
from lesionlab.inputs.ids import align_labels, with_ids
from lesionlab.inputs.links import is_graph
from lesionlab.inputs.values import matched, numbers

__all__ = [
    "Data",
    "align_labels",
    "as_dataset",
    "assembled",
    "is_graph",
    "labelled",
    "matched",
    "numbers",
    "require",
    "with_ids",
]
