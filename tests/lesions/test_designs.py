import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lesionlab as ll
from lesionlab.core.errors import InputError
from lesionlab.lesions.designs import make_design, random_design
from lesionlab.lesions.experiments import next_lesions as choosing
from lesionlab.lesions.fca.solver import fit_model


def test_full_design_counts_in_binary():
    assert (make_design("full", 11) @ 2 ** np.arange(11)).tolist() == list(range(2048))


def test_single_design_starts_intact():
    assert make_design("single", 2).tolist() == [[1, 1], [0, 1], [1, 0]]


@given(st.integers(1, 70), st.integers(2, 300), st.sampled_from([None, 0.01, 0.5]))
def test_random_design_is_distinct_and_holds_both_ends(n_elements, budget, rate):
    masks = random_design(n_elements, budget, lesion_rate=rate)
    assert len(np.unique(masks, axis=0)) == len(masks) == min(budget, 2**n_elements)
    assert masks[0].all() and not masks[1].any()


def test_random_design_follows_its_rate_or_mixes_rates():
    assert random_design(100, 500, lesion_rate=0.1).mean() == pytest.approx(0.9, abs=0.01)
    assert random_design(100, 500).mean(axis=1).std() == pytest.approx(12**-0.5, abs=0.03)


@pytest.mark.parametrize(
    ("design", "n_elements", "budget", "message"),
    [
        ("full", 40, None, r"2\^40 configurations.*random design"),
        ("full", 10, 100, "more than the budget"),
        ("adaptive", 10, None, "needs a budget"),
        ("random", 40, 2**40, "exceed the limit"),
        ("latin", 3, None, "design must be one of"),
    ],
)
def test_refusals(design, n_elements, budget, message):
    with pytest.raises(InputError, match=message):
        ll.run_lesions(sum, n_elements, design=design, budget=budget)


def test_updated_gains_are_those_of_the_definition():
    """The gain of a row is the fall in the summed variance of the predictions."""
    rng = np.random.default_rng(0)
    pool = rng.random((4, 30))
    (sample,) = choosing.fittable_samples(pool.T[:12], np.tanh(pool.T[:12] @ [[3], [2], [1], [0]]))
    rule = choosing._IOptimal(sample, fit_model(sample), pool, order=1)
    rows, information = rule._pool, np.linalg.inv(rule._covariance)

    def total(added):
        return np.trace(
            rows.T @ np.linalg.solve(information + rows[:, added] @ rows[:, added].T, rows)
        )

    for index in (20, 3, 25):
        rule.add(index)
    falls = [total([20, 3, 25]) - total([20, 3, 25, index]) for index in range(30)]
    np.testing.assert_allclose(rule.gains(), falls, rtol=1e-5)
