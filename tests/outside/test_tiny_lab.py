import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

import lesionlab as ll


def test_a_package_adds_a_measure_and_a_model_that_run_on_workers(tmp_path):
    shutil.copytree(Path(__file__).parent / "tiny_lab", tmp_path / "tiny_lab")
    rng = np.random.default_rng(0)
    weights = rng.random((12, 4, 4)) * np.arange(1, 5)[:, None]
    lives = rng.random((12, 100, 4)) + np.arange(12)[:, None, None]
    with ll.ArchiveWriter(tmp_path / "run.zarr") as writer:
        facts = {"weight": weights, "birth": np.arange(12)}
        writer.append(ll.recording(lives, dims=("agent", "time", "neuron"), **facts))

    def command(words):
        program = [sys.executable, "-c", "from lesionlab.cli import main; main()"]
        subprocess.run([*program, *words.split()], cwd=tmp_path, check=True)

    command("lesion run.zarr --out lesions.zarr --model tiny_lab:TotalOutput --workers 2")
    command("analyse run.zarr --out r.zarr --lesions lesions.zarr --add tiny_lab:rates --workers 2")
    command("report r.zarr --out report.html")

    results = ll.open_results(tmp_path / "r.zarr")
    np.testing.assert_allclose(results["rates"].mean_rate, lives.mean(axis=(1, 2)), rtol=1e-6)
    np.testing.assert_allclose(results["shapley"].shapley, weights.sum(axis=2), rtol=1e-5)
    assert results["views"].view_correlation.sel(view="weight").mean() > 0.9
    assert "mean rate" in (tmp_path / "report.html").read_text("utf-8").lower()
