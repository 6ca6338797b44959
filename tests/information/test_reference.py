"""Every discrete and Gaussian value from JIDT, with its chi-square p-value."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lesionlab.information import measures
from lesionlab.information.links.significance import link_significance
from lesionlab.information.local import local_transfer_entropy
from tests.information.cases import REFERENCE, from_trials

FUNCTIONS = {
    "entropy": (measures.entropy, None),
    "active_information_storage": (measures.active_information_storage, "storage"),
    "mutual_information": (measures.mutual_information, "mi"),
    "transfer_entropy": (measures.transfer_entropy, "te"),
    "local_transfer_entropy": (local_transfer_entropy, None),
}


def runs(case):
    for result in case["results"]:
        name = result["measure"].removeprefix("conditional_").removeprefix("gaussian_")
        if name.startswith("ksg"):
            continue
        options = {
            "history" if key == "k" else key: value for key, value in result["params"].items()
        }
        if case["kind"] == "continuous":
            options["estimator"] = "gaussian"
        else:
            options["binning"] = "width"
            discrete = case["kind"] == "discrete"
            options["bins"] = np.arange(case["levels"] + 1) if discrete else case["levels"]
        yield *FUNCTIONS[name], options, result


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: case["id"])
def test_values(case):
    activation = from_trials(case["trials"])
    for function, _, options, result in runs(case):
        found = function(activation, **options)
        assert found.n_samples == result["n_samples"]
        scale = np.log(2) if result["units"] == "nats" else 1
        expected = np.array(result["values"], float)
        assert_allclose(found * scale, expected, rtol=0, atol=result["atol"])
        if case["kind"] == "discrete":
            symbols = function(activation, **options | {"bins": None})
            assert_allclose(symbols, expected, rtol=0, atol=result["atol"])


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: case["id"])
def test_chi_square(case):
    activation = from_trials(case["trials"])
    for _, measure, options, result in runs(case):
        if "chi2" in result:
            found = link_significance(
                activation, measure=measure, test="chi2", whiten=False, **options
            )
            expected = np.array(result["chi2"]["p"], float)
            if measure == "mi":
                np.fill_diagonal(expected, np.nan)  # A neuron has no link to itself.
            assert_allclose(found.link_p_value, expected, rtol=0, atol=1e-6)
