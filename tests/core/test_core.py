import logging
import os
import threading

import dask
import pandas as pd
import pytest

from lesionlab.core.errors import InputError
from lesionlab.core.files import replacing
from lesionlab.core.parallel import run_in_order
from lesionlab.core.settings import Settings
from lesionlab.core.spreadsheet import as_text


def test_only_a_few_items_are_in_flight():
    drawn = []
    items = (drawn.append(item) or item for item in range(1000))
    with dask.config.set(num_workers=2):
        results = run_in_order(abs, items)
        assert [next(results), next(results)] == [0, 1]
    assert len(drawn) < 20
    assert list(results) == list(range(2, 1000))


def test_the_synchronous_scheduler_is_honoured():
    with dask.config.set(scheduler="synchronous"):
        assert set(run_in_order(lambda _: threading.get_ident(), "ab")) == {threading.get_ident()}


def test_the_process_scheduler_is_honoured():
    with dask.config.set(scheduler="processes", num_workers=1):
        assert os.getpid() not in set(run_in_order(lambda _: os.getpid(), "ab"))


@pytest.mark.parametrize("obstacle", ["no Dask worker is running", "paused for lack of memory"])
def test_a_cluster_that_cannot_work_says_why(obstacle, monkeypatch, caplog):
    from distributed import Client

    monkeypatch.setattr("lesionlab.core.parallel._SECONDS_OF_PATIENCE", 0.05)
    paused = "paused" in obstacle
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=int(paused), memory_limit=0, **settings) as client:

        def mend(record):
            if paused:
                client.run(set_status, "running")
            else:
                client.cluster.scale(1)
            return True

        if paused:
            client.run(set_status, "paused")
        monkeypatch.setattr(logging.getLogger("lesionlab"), "filters", [mend])
        assert list(run_in_order(abs, [-1])) == [1]
    assert obstacle in caplog.text


def set_status(status, dask_worker):
    dask_worker.status = type(dask_worker.status)[status]


def test_tasks_may_run_tasks_without_deadlock(on_workers):
    def total(count):
        return sum(run_in_order(abs, range(count)))

    assert list(run_in_order(total, range(6))) == [0, 0, 1, 3, 6, 10]


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a.txt", overwrite=True) as path:
        path.write_text("ne")
        raise KeyboardInterrupt
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.txt": "old"}


def test_formulas_become_text_and_numbers_stay():
    frame = as_text(pd.DataFrame({"=a": ["@b", "c"], "d": [-1, 2]}, index=["+e", "f"]))
    assert frame.to_dict() == {"'=a": {"'+e": "'@b", "f": "c"}, "d": {"'+e": -1, "f": 2}}


class Sizes(Settings):
    width: int = 1
    height: int = 1


def test_settings_merge_and_name_every_problem(tmp_path):
    (tmp_path / "s.toml").write_bytes(b"\xef\xbb\xbfwidth = 2\r\nheight = 3\r\n")
    assert Sizes.gather(tmp_path / "s.toml", {"height": 4}) == Sizes(width=2, height=4)
    with pytest.raises(InputError, match=r"width: .*integer.*; depth is not a setting"):
        Sizes.gather({"width": "wide", "depth": 1})
    with pytest.raises(InputError, match="must be a dict or a TOML"):
        Sizes.gather(5)
    with pytest.raises(InputError, match=r"absent\.toml"):
        Sizes.gather(tmp_path / "absent.toml")
