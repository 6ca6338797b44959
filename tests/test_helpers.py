import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import dask
import numpy as np
import psutil
import pytest
import xarray as xr

import lesionlab as ll
from lesionlab.mapping import blocks, helpers
from lesionlab.testing.activity import labelled


@pytest.fixture
def cores(monkeypatch):
    """Cores whose turn another thread holds, and which start a helper at the first chance."""
    monkeypatch.setattr(helpers, "_SECONDS_BEFORE_A_HELPER", -1)
    monkeypatch.setattr(dask.system, "CPU_COUNT", 2)
    cores, entered, done = helpers.Cores(), threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool, dask.config.set({"lesionlab.helpers": True}):
        pool.submit(cores.run, lambda: entered.set() or done.wait(), None, False)
        entered.wait()
        yield cores
        done.set()
    cores.stop()


def trained(cores, rehearsal=os.getpid):
    before = set(threading.enumerate())
    assert cores.run(os.getpid, rehearsal, in_turn=False) == os.getpid()
    for thread in set(threading.enumerate()) - before:
        thread.join()
    return cores


def test_a_rival_gets_one_helper_and_does_its_own_work_when_that_fails(cores):
    run = partial(trained(cores).run, rehearsal=os.getpid, in_turn=True)
    assert run(os.getpid) == run(os.getpid) != os.getpid() and len(cores.helpers) == 1
    with dask.config.set({"lesionlab.helpers": False}):
        assert cores.run(os.getpid, os.getpid, in_turn=False) == os.getpid()
    with pytest.raises(ValueError, match="invalid literal"):
        cores.run(partial(int, "x"), os.getpid, in_turn=False)
    assert not cores.helpers


def test_a_helper_that_cannot_work_is_not_started_again(cores):
    trained(cores, rehearsal=lambda: "cannot be sent")
    assert not trained(cores).helpers


def test_every_analysis_that_asks_for_a_helper_gives_the_same_in_one(cores, monkeypatch):
    rng = np.random.default_rng(0)
    brains = labelled(rng.random((2, 80, 4)))
    graphs = xr.DataArray(rng.random((2, 6, 6)) < 0.5, dims=("agent", "source", "target"))
    masks = rng.integers(0, 2, (30, 3))
    tables = ll.lesion_table(masks, masks @ [1, 2, 3]).expand_dims(agent=2)
    analyses = [
        *(partial(f, brains) for f in (ll.topology, ll.networks, ll.link_significance)),
        *(partial(f, brains) for f in (ll.information_summary, ll.o_information)),
        partial(ll.synergy_summary, brains),
        *(partial(f, graphs, directed=True) for f in (ll.graph_measures, ll.node_measures)),
        partial(ll.rich_club, graphs, directed=True),
        *(partial(f, tables) for f in (ll.fca, ll.shapley)),
    ]
    expected = [analysis() for analysis in analyses]
    (helper,) = trained(cores).helpers
    monkeypatch.setattr(blocks, "CORES", cores)
    for analysis, result in zip(analyses, expected, strict=True):
        xr.testing.assert_identical(analysis(), result)
        assert cores.helpers == {helper}


def test_lazy_topology_on_two_threads_is_that_on_one(monkeypatch):
    monkeypatch.setattr(helpers, "_SECONDS_BEFORE_A_HELPER", -1)
    monkeypatch.setattr(dask.system, "CPU_COUNT", 2)
    monkeypatch.setattr(blocks, "CORES", cores := helpers.Cores())
    brains = labelled(np.random.default_rng(0).random((40, 80, 4))).chunk(agent=2)
    lazy, answers, call = ll.topology(brains), [], helpers._Helper.call
    monkeypatch.setattr(helpers._Helper, "call", lambda *a: answers.append(call(*a)) or answers[-1])
    expected = lazy.compute(num_workers=1)
    assert not cores.helpers
    with dask.config.set({"lesionlab.helpers": True}):
        for _ in range(500):  # Until the helper has started, and has done some blocks.
            xr.testing.assert_identical(lazy.compute(num_workers=2), expected)
            if len(answers) > 2:
                break
    cores.stop()
    assert len(answers) > 2 and None not in answers


def test_a_script_without_a_guard_runs_once_and_leaves_no_process(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os\n"
        "from lesionlab.mapping.helpers import _Helper\n"
        "print('ran', _Helper().call(os.getpid), flush=True)\n"
        "os._exit(0)\n"
    )
    word, pid = subprocess.check_output([sys.executable, tmp_path / "script.py"]).split()
    assert word == b"ran"
    with suppress(psutil.NoSuchProcess):
        helper = psutil.Process(int(pid))
        while helper.status() != psutil.STATUS_ZOMBIE:
            assert helper.create_time() > time.time() - 50
            time.sleep(0.05)
