import os
import subprocess
import sys
import threading
from functools import cache, partial

import numpy as np
import pytest

import lesionlab as ll
from lesionlab.core.errors import StoreError

NOISE = np.random.default_rng(0)
SETTINGS = {"gain": 1}


def model(mask, gain, noise):
    return gain * (mask @ [1, 2, 3, 4]) + noise * NOISE.normal()


class Network:
    def __init__(self, gain, noise):
        self.gain, self.noise = gain, noise

    def score(self, mask):
        return model(mask, self.gain, self.noise)


def from_a_global(gain, noise):
    SETTINGS["gain"] = gain
    return lambda mask: model(mask, SETTINGS["gain"], noise)


def through_a_cache(gain, noise):
    load = cache(lambda: gain)
    return lambda mask: model(mask, load(), noise)


def from_source(gain, noise):
    return (lambda m: model(m, 1, noise)) if gain == 1 else (lambda m: model(m, 100, noise))


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize(
    "make",
    [
        lambda gain, noise: partial(model, gain=gain, noise=noise),
        lambda gain, noise: Network(gain, noise).score,
        lambda gain, noise: lambda mask: model(mask, gain, noise),
        from_a_global,
        from_source,
        through_a_cache,
    ],
)
def test_only_the_same_model_resumes(tmp_path, make, noise):
    run = partial(ll.run_lesions, elements=4, design="random", store=tmp_path / "run.zarr")
    first = run(make(1, noise), budget=6)
    with pytest.raises(StoreError, match="another model"):
        run(make(100, noise), budget=10)
    stored = ll.open_archive(tmp_path / "run.zarr")
    assert stored.sizes["configuration"] == 6 and stored.state == "finished"
    np.testing.assert_array_equal(run(make(1, noise), budget=10).performance[:6], first.performance)
    assert run(make(100, noise), budget=6, overwrite=True).performance[0] > 900


def test_a_change_in_a_file_that_the_model_reads_is_seen(tmp_path):
    def evaluate(mask):
        return mask.sum() * int((tmp_path / "gain").read_text())

    (tmp_path / "gain").write_text("1")
    ll.run_lesions(evaluate, 3, store=tmp_path / "run.zarr")
    (tmp_path / "gain").write_text("2")
    with pytest.raises(StoreError, match="another model"):
        ll.run_lesions(evaluate, 3, store=tmp_path / "run.zarr")


def test_a_name_vouches_for_a_noisy_model_that_cannot_be_pickled(tmp_path):
    network = Network(1, 0.1)
    network.lock = threading.Lock()
    run = partial(ll.sample_shapley, network.score, 4, samples=3, store=tmp_path / "run.zarr")
    first = run()
    with pytest.raises(StoreError, match="name='score'"):
        run()
    with pytest.raises(StoreError, match="evaluate"):
        run(name="other")
    assert run(name="score").equals(first)


SCRIPT = """
import sys, numpy as np, lesionlab as ll
from dataclasses import dataclass, field

@dataclass
class Noisy:
    calls: int = 0
    rng: object = field(default_factory=np.random.default_rng)

    @property
    def gain(self):
        return 2 if "b" in {"a", "b", "c", "d"} else 1

    def __call__(self, mask):
        self.calls += 1
        return self.gain * mask.sum() + self.rng.normal()

model = Noisy()
ll.run_lesions(model, 5, design="random", budget=int(sys.argv[2]), store=sys.argv[1])
print(model.calls)
"""


def test_a_noisy_model_with_state_resumes_in_a_new_process(tmp_path):
    calls = [
        subprocess.check_output(
            [sys.executable, "-c", SCRIPT, tmp_path / "run.zarr", budget],
            env=os.environ | {"PYTHONHASHSEED": budget},
        )
        for budget in ("10", "15")
    ]
    assert list(map(int, calls)) == [10, 5 + 2]
