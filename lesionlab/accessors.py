"""``data.lesionlab.NAME(...)``: each public function as a method, on datasets and arrays."""

import lesionlab as ll
from lesionlab.core.methods import Methods, method


class Accessor(Methods):
    """The analyses."""

    clamp_neurons = method(ll.clamp_neurons)
    command_neurons = method(ll.command_neurons)
    compare = method(ll.compare)
    compounds = method(ll.compounds)
    fca = method(ll.fca)
    forager_life = method(ll.forager_life)
    interactions = method(ll.interactions)
    localisation = method(ll.localisation)
    plateau = method(ll.plateau)
    predict = method(ll.predict)
    slopes = method(ll.slopes)
    specialisation = method(ll.specialisation)
    trend = method(ll.trend)
