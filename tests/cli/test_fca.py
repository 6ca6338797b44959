import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import lesionlab as ll
from lesionlab.cli import main
from lesionlab.lesions.designs import full_design


def fca(*words):
    return CliRunner().invoke(main, ["fca", *map(str, words)], catch_exceptions=False)


@pytest.fixture
def table(tmp_path):
    m = full_design(5)
    frame = pd.DataFrame(m, columns=["=V1", "SC", "MT", "FEF", "LIP"]).assign(
        score=m @ [1, -0.5, 0.3, 0.2, 0.15] + 1.5 * m[:, 0] * m[:, 1],
        plain=m @ [4, 3, 2, 1, 0],
        flat=7,
    )
    frame.to_csv(tmp_path / "cats.csv", index=False)
    return [tmp_path / "cats.csv", "--ones", "intact", "--resamples", 5]


def test_results_are_printed_saved_and_drawn(table, tmp_path):
    out, figure = tmp_path / "out.csv", tmp_path / "out.png"
    result = fca(*table, "--order", 2, "--shapley", "--out", out, "--plot", figure)
    assert "SC paradoxical" in result.output and "Columns not used: plain, flat." in result.output
    saved = pd.read_csv(out, index_col="element")
    assert saved.contribution["'=V1 & SC"] == pytest.approx(1.5 / 3.65, abs=0.03)
    np.testing.assert_allclose(saved.shapley[:5], [1.75, 0.25, 0.3, 0.2, 0.15])
    assert figure.read_bytes().startswith(b"\x89PNG")


def test_a_failed_task_is_named_and_the_others_are_kept(table, tmp_path):
    tasks = ["--performance", "plain", "--performance", "flat", "--ignore", "score"]
    result = fca(
        *table,
        *tasks,
        "--resamples",
        0,
        "--out",
        tmp_path / "out.tsv",
        "--plot",
        tmp_path / "out.svg",
    )
    assert result.exit_code == 1 and "flat: Performance is constant" in result.output
    saved = pd.read_csv(tmp_path / "out.tsv", sep="\t")
    np.testing.assert_allclose(saved.contribution, [0.4, 0.3, 0.2, 0.1, 0], atol=0.01)


def test_nothing_is_overwritten_unasked_and_the_input_never(table, tmp_path):
    (out := tmp_path / "out.csv").write_text("mine")
    assert "--overwrite" in fca(*table, "--out", out).output and out.read_text() == "mine"
    assert "is the input" in fca(*table, "--out", table[0], "--overwrite").output
    assert fca(*table, "--out", out, "--overwrite").exit_code == 0
    assert out.read_text().startswith("element,contribution")


def test_ones_is_never_guessed(table):
    assert "--ones" in fca(table[0]).output


@pytest.mark.parametrize("tasks", [None, ["see"], ["see", "move"]])
def test_a_store_from_run_lesions_is_fitted(tmp_path, tasks):
    def evaluate(mask):
        score = mask @ [4, 3, 2, 1]
        return dict.fromkeys(tasks, score) if tasks else score

    store, out = tmp_path / "run.zarr", tmp_path / "out.csv"
    ll.run_lesions(evaluate, 4, design="random", budget=14, store=store)
    result = fca(store, "--resamples", 3, "--shapley", "--out", out, "--plot", tmp_path / "a.png")
    assert result.exit_code == 0
    np.testing.assert_allclose(pd.read_csv(out).contribution[:4], [0.4, 0.3, 0.2, 0.1], atol=0.01)
    assert "  2. " in fca(store, "--suggest", 2).output
    assert "--deficit is for files" in fca(store, "--deficit").output


def test_a_lesion_store_must_hold_one_agent(tmp_path):
    table = ll.lesion_table(full_design(3), full_design(3) @ [5, 3, 2])
    for count, words in ((1, "held out"), (2, "holds 2 agents")):
        with ll.ArchiveWriter(store := tmp_path / f"{count}.zarr") as writer:
            writer.append(table.assign(performance=table.performance.expand_dims(agent=count)))
        assert words in fca(store, "--resamples", 0).output
    assert fca(tmp_path).exit_code == 1


def test_a_refused_shapley_estimate_spares_the_contributions(tmp_path):
    masks = full_design(8)[full_design(8).sum(axis=1) >= 6]
    frame = pd.DataFrame(masks).add_prefix("n").assign(score=masks @ np.arange(1, 9))
    frame.assign(other=frame.score**2).to_csv(path := tmp_path / "mild.csv", index=False)
    for tasks in ([], ["--performance", "score", "--performance", "other"]):
        result = fca(path, "--ones", "intact", "--resamples", 0, "--shapley", *tasks)
        assert result.exit_code == 1 and "held out" in result.output
        assert "No Shapley values" in result.output and "between 2 and 8" in result.output


def test_suggestions_name_the_elements_to_lesion(tmp_path):
    (path := tmp_path / "few.csv").write_text("a,b,score\n1,1,0.9\n0,0,0.1\n1,0,0.4\n")
    assert fca(path, "--ones", "intact", "--suggest", 3).output.endswith("next:\n  1. a\n")


def test_a_fit_to_noise_says_so(tmp_path):
    frame = pd.DataFrame(full_design(6)).assign(score=np.random.default_rng(0).normal(size=64))
    frame.to_csv(tmp_path / "noise.csv", index=False)
    assert (
        "no better than chance"
        in fca(tmp_path / "noise.csv", "--ones", "intact", "--resamples", 0).output
    )


def test_every_public_table_goes_through_as_it_is(external):
    stroke = external / "lesion-tables/stroke"
    calls = [[path, "--ones", "intact"] for path in external.glob("lesion-tables/landscapes/*.csv")]
    scores = ["--scores", stroke / "nihss_scores.csv", "--deficit"]
    calls.append([stroke / "roi_data.csv", "--ones", "lesioned", *scores])
    assert len(calls) == 10
    for words in calls:
        result = fca(*words, "--resamples", 3)
        assert result.exit_code == 0 and "held out" in result.output


def test_a_table_that_needs_pairs_says_so_and_still_gets_shapley_values(tmp_path):
    m = full_design(4)
    frame = pd.DataFrame(m, columns=list("abcd")).assign(score=(m[:, 0] == m[:, 1]) + m[:, 2] / 4)
    frame.to_csv(path := tmp_path / "twins.csv", index=False)
    result = fca(path, "--ones", "intact", "--shapley")
    assert result.exit_code == 1 and "Use order=2" in result.output and "0.2500" in result.output


def test_each_agent_is_fitted_alone_and_adjusted_for_covariates(tmp_path):
    rng, m = np.random.default_rng(0), np.tile(full_design(3), (8, 1))
    frame = pd.DataFrame(m, columns=list("abc")).assign(
        cat=np.repeat(["Ada", "Bo"], 32), age=rng.uniform(2, 12, 64)
    )
    frame["score"] = frame.a.where(frame.cat == "Ada", frame.b) - frame.age / 2
    frame.to_csv(path := tmp_path / "cats.csv", index=False)
    options = [
        "--agent",
        "cat",
        "--covariate",
        "age",
        "--resamples",
        3,
        "--out",
        tmp_path / "o.csv",
    ]
    result = fca(path, "--ones", "intact", *options)
    assert "Agent: Bo" in result.output and "Adjusted for age: -0.5 " in result.output
    saved = pd.read_csv(tmp_path / "o.csv")
    np.testing.assert_allclose(saved.contribution, [1, 0, 0, 0, 1, 0], atol=0.01)
    assert (saved.lesioned == 16).all() and (saved.cv_nmse < saved.baseline_nmse).all()
