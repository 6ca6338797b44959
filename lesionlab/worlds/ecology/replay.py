"""Open-loop lesions: how far a brain's outputs stray when it lives its recorded life again."""

import numpy as np

from lesionlab.core.aliases import Array, Singles
from lesionlab.core.errors import UndefinedError
from lesionlab.worlds.ecology.subject import Species, Subject

# Rounding in the files can grow large for a few steps, but a wrong model errs throughout.
_MAX_MEAN_ERROR = 0.01


class Replay:
    """``intact`` is the whole brain's activity, and ``error`` its worst miss of the recording."""

    def __init__(self, subject: Subject, activation: Array) -> None:
        self._subject = subject
        recorded = activation[:, : subject.n_neurons]
        n_steps = int(np.isfinite(recorded).all(axis=1).cumprod().sum())
        if n_steps < 2 or recorded.shape[1] < subject.n_neurons:
            raise UndefinedError("fewer than two steps of its life were recorded")
        self._recorded = np.array(recorded[:n_steps], np.float32, order="C")
        self.intact = self._trace(subject.whole, self._recorded)
        errors = abs(self.intact - self._recorded)[:, subject.n_inputs :]
        self.error = float(errors.max())
        if not errors.mean() <= _MAX_MEAN_ERROR:
            raise UndefinedError("its intact replay does not match its recorded life")
        self._outputs = self.intact[:, subject.motors]

    @staticmethod
    def tasks(species: Species) -> tuple[str, ...]:
        return ("outputs", *species.outputs)

    def scores(self, kept: Array, stand_ins: Singles) -> Array:
        """One less the mean absolute change: of all the outputs, and then of each, as a column."""
        outputs = self._trace(kept, stand_ins)[:, self._subject.motors]
        # Sums, because NumPy's mean would take a tenth of the time of a short replay.
        same = 1 - abs(outputs - self._outputs).sum(axis=0, dtype=float) / len(outputs)
        return np.array([same.sum() / len(same), *same])[:, None]

    def _trace(self, kept: Array, stand_ins: Singles) -> Singles:
        from lesionlab.worlds.ecology.replay_kernel import replay

        subject, trace = self._subject, np.empty_like(self._recorded)
        brain, rule = subject.brain, subject.species.rule
        replay(brain, subject.n_inputs, rule, kept, self._recorded, stand_ins, trace)
        return trace
