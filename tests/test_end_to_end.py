import html
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import lesionlab as ll
from lesionlab.cli import main
from lesionlab.testing.archives import write_polyworld_run

STOCK_RUNS = ("plain", "lockstep", "nolearn", "spiking", "sheets", "killed")


def command(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def test_the_demo_reports_what_its_archives_hold(tmp_path):
    result = command("demo", tmp_path, "--quick")
    printed = " ".join(result.output.split())
    for world in ("forager", "ecology"):
        page = html.unescape((tmp_path / f"{world}-report.html").read_text(encoding="utf-8"))
        sentences = re.findall(r"<li.*?>(.*?)(?: <a|</li)", page[: page.index('id="data"')])
        assert sentences
        assert all(sentence in printed for sentence in sentences)
    champion = ll.fca(ll.open_archive(tmp_path / "forager.zarr").isel(agent=-1)).compute()
    assert f"held-out error is {champion.cv_nmse:.2g}," in printed
    assert result.output.rstrip().endswith("ecology-report.html")
    assert "<img" in (tmp_path / "forager-report.html").read_text(encoding="utf-8")
    assert (tmp_path / "forager-figures" / "contributions.png").is_file()
    assert "already exists" in command("demo", tmp_path, "--quick").output


def test_the_batch_script_takes_a_folder_of_runs_to_tables_and_figures(tmp_path):
    write_polyworld_run(tmp_path / "runs" / "first run")
    ll.import_polyworld(write_polyworld_run(tmp_path / "other"), tmp_path / "other.zarr")
    other = ll.open_archive(tmp_path / "other.zarr")[["activation", "wiring"]]
    with ll.ArchiveWriter(tmp_path / "runs" / "second.zarr") as writer:
        writer.append(
            other.assign(activation=other.activation / 2).compute().drop_attrs(deep=False)
        )
    script = Path(__file__).parents[1] / "scripts" / "batch.sh"
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([script, "runs", "out"], cwd=tmp_path, env=os.environ | path, check=True)
    table = pd.read_csv(tmp_path / "out" / "tables" / "results_topology.csv")
    assert table.groupby("run").size().to_dict() == {"first run": 8, "second": 8}
    assert (tmp_path / "out" / "figures" / "trends.png").is_file()
    assert (tmp_path / "out" / "report.html").is_file()


@pytest.mark.parametrize("run", ["sample_run", *(f"stock_runs/{name}" for name in STOCK_RUNS)])
def test_real_runs_go_from_import_to_figure(run, external, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for words in (
        ["import", "polyworld", external / "polyworld" / run, "run.zarr"],
        ["analyse", "run.zarr", "--out", "results.zarr"],
        ["plot", "results.zarr", "--out", "figure.png"],
    ):
        result = command(*words)
        assert result.exit_code == 0, result.output


def test_real_brains_grow_more_clustered_and_closer(external, tmp_path):
    ll.import_polyworld(external / "polyworld" / "every_150th", tmp_path / "run.zarr")
    results = ll.analyse(tmp_path / "run.zarr", tmp_path / "results.zarr", only=["topology"])
    trend = ll.trend(results["topology"].to_dataset(), block=15)
    means = trend.sel(network="structural", statistic="mean").compute()
    assert means.clustering[-3:].min() > means.clustering[:3].max()
    assert means.closeness[-3:].max() < means.closeness[:3].min()
