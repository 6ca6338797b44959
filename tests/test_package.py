import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import lesionlab as ll
from lesionlab.batch.analyses import built_in_measures
from lesionlab.schema import TOPICS, VARIABLES

DOCS = Path(__file__).parents[1] / "docs"


def modules_after(code):
    code += "; import sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_the_command_loads_nothing_heavy():
    assert not modules_after("import lesionlab.cli") & {"numpy", "xarray"}


@pytest.mark.parametrize("imports", ["lesionlab, xarray", "xarray, lesionlab"])
def test_accessors_register_in_either_order_and_load_no_kernels(imports):
    loaded = modules_after(f"import {imports}; xarray.Dataset().lesionlab.fca")
    assert not loaded & {"numba", "igraph", "matplotlib", "zarr", "distributed"}


@pytest.mark.parametrize("workers", [0, 1])
def test_dask_works_in_and_after_a_cluster_and_loads_distributed_only_for_workers(workers):
    code = (
        "import dask.array; from lesionlab.batch.cluster import cluster\n"
        f"with cluster(workers={workers}): assert dask.array.ones(2).sum().compute() == 2\n"
        f"assert not {workers} or dask.array.ones(3).sum().compute() == 3"
    )
    assert ("distributed" in modules_after(code)) == bool(workers)


def test_the_manual_shows_every_public_name():
    manual = "".join(
        page.read_text("utf-8") for page in DOCS.rglob("*.md") if page.stem != "benchmarks"
    )
    assert [
        name for name in ll.__all__ if not re.search(rf"(`|ll\.|\.lesionlab\.){name}\b", manual)
    ] == []


def test_public_names_are_documented_and_differ_from_submodules():
    submodules = {module.name for module in pkgutil.iter_modules(ll.__path__)}
    assert set(ll.__all__) & submodules == {"plots", "testing"}
    assert [name for name in ll.__all__ if not inspect.getdoc(getattr(ll, name))] == []


def test_a_method_is_its_function_on_datasets_and_arrays():
    brain = ll.recording(np.random.default_rng(0).random((50, 3)), dims=("time", "neuron"))
    expected = ll.transfer_entropy(brain, bins=2)
    xr.testing.assert_identical(brain.lesionlab.transfer_entropy(bins=2), expected)
    xr.testing.assert_identical(brain.activation.lesionlab.transfer_entropy(bins=2), expected)
    assert brain.lesionlab.transfer_entropy.__doc__ == ll.transfer_entropy.__doc__


def test_the_functions_of_labelled_data_are_the_methods():
    methods = set(dir(xr.Dataset().lesionlab))
    assert methods >= {"topology", "fca", "trend", "graph_measures", "predict", "lesion_brains"}
    assert not methods & {"analyse", "open_archive", "measure", "InputError"}


def test_analyse_knows_every_public_measure():
    public = (getattr(ll, name) for name in ll.__all__)
    declared = {one.declaration.name for one in public if hasattr(one, "declaration")}
    assert set(built_in_measures()) == declared | {"agents"}


def test_each_variable_is_declared_once():
    assert len(VARIABLES) == sum(len(topic.VARIABLES) for topic in TOPICS)
