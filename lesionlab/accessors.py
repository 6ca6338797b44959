"""``data.lesionlab.NAME(...)``: each public function as a method, on datasets and arrays."""

import lesionlab as ll
from lesionlab.core.methods import Methods, method


class Accessor(Methods):
    """The analyses."""

    compounds = method(ll.compounds)
    fca = method(ll.fca)
    interactions = method(ll.interactions)
    localisation = method(ll.localisation)
    predict = method(ll.predict)
    specialisation = method(ll.specialisation)
