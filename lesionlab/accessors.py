"""``data.lesionlab.NAME(...)``: each public function as a method, on datasets and arrays."""

import lesionlab as ll
from lesionlab.core.methods import Methods, method


class Accessor(Methods):
    """The analyses."""
