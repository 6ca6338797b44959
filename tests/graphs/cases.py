"""Graphs for tests."""

import json

import numpy as np
import xarray as xr
from numpy.testing import assert_allclose


def reference_cases(name, request):
    folder = request.getfixturevalue("external" if name == "connectomes" else "reference")
    return json.loads((folder / f"{name}.json").read_text())["cases"]


def close(found, expected):
    assert_allclose(found, np.array(expected, float), rtol=0, atol=1e-9)


def as_matrix(values):
    labels = np.arange(len(values))
    return xr.DataArray(values, {"source": labels, "target": labels})


def matrix_of(case):
    values = np.zeros((case["n"], case["n"]))
    for source, target in case["edges"]:
        values[source, target] = 1
    return as_matrix(values)


def random_matrix(seed, size, density):
    return as_matrix((np.random.default_rng(seed).random((size, size)) < density).astype(float))
