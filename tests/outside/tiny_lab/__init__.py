"""Someone else's package: a measure and a lesion model, made of public names alone."""

import numpy as np

import lesionlab as ll


@ll.measure(reads={"activation": ("time", "neuron")}, gives={"mean_rate": ()})
def rates(activation):
    """The mean activation."""
    return {"mean_rate": activation.mean()}


class TotalOutput(ll.LesionModel):
    """Scores a brain by the sum of the weights that it keeps."""

    def scorer(self, agent, seed):
        weight = agent.weight.values
        return lambda kept: np.sum(kept * weight, axis=(1, 2))
