from dataclasses import replace

import numpy as np
import pytest

import lesionlab as ll
from lesionlab.plots.stores import Store
from lesionlab.reporting.evidence import Evidence
from lesionlab.reporting.findings import findings_of
from lesionlab.reporting.page import findings
from scripts.checks.findings import DESIGNS, study


def positive(results, **options):
    return [one for one in findings(results, **options) if one.positive]


@pytest.mark.parametrize("conditions", ["a", "aaaabbbb"])
def test_noise_gives_no_finding_and_the_report_says_so(tmp_path, conditions):
    found = findings(study(tmp_path, conditions, seed=0, effect=0, brains=True))
    assert not [one for one in found if one.positive]
    text = " ".join(one.text for one in found)
    assert ("One run cannot" if conditions == "a" else "No trend") in text
    assert "The test against chance gives p = " in text


def test_a_trend_in_one_run_is_described_with_its_size_and_not_tested(tmp_path):
    results = study(tmp_path, "a", seed=0, slope=0.5)
    trend, caveat = findings(results)
    values = ll.open_results(results)["agents"].trait.values
    assert (
        trend.text
        == f"Trait rose from {values[:3].mean():.3g} to {values[-3:].mean():.3g}.".replace(
            "-", "\N{MINUS SIGN}"
        )
    )
    assert trend.figure == "agents"
    assert "one run cannot tell selection from drift" in caveat.text


def test_a_trend_in_replicates_has_a_corrected_p_value(tmp_path):
    results = study(tmp_path, "aaaaa", seed=0, slope=-0.1)
    trend = positive(results)[0]
    assert trend.text.startswith("Trait fell")
    tests = ll.slopes(ll.open_results(results)["agents"].to_dataset(), by=None)
    p_value = tests.trait.sel(statistic="p_value").compute().item()
    assert ("p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}") in trend.text


def test_a_difference_names_the_higher_condition(tmp_path):
    (gap,) = positive(study(tmp_path, "aaaabbbb", seed=0, gap=5))
    assert "lower in “a” than in “b”" in gap.text
    assert float(gap.text.split()[2]) == pytest.approx(5, abs=0.3)
    assert "8 runs, corrected p = 0.029" in gap.text


def test_a_numeric_attribute_with_replicates_is_the_condition(tmp_path):
    (gap,) = positive(study(tmp_path, [0, 0, 0, 1, 1, 1, 2, 2, 2], seed=0, gap=5, by="rate"))
    assert "higher per unit of rate" in gap.text


def test_questions_share_the_error_rate_and_six_pairs_can_still_differ(tmp_path):
    twins = DESIGNS["six pairs of twins"]
    evidence = Evidence(Store(study(tmp_path, twins, seed=0, gap=5, effect=0)))
    others = (0.048 - 2 / 2**6) / 2
    shares = {"trends": others, "differences": 2 / 2**6, "lesions": others}
    assert evidence.levels == pytest.approx(shares)
    assert "0.0084 for trends, 0.031 for differences" in evidence.rule

    evidence.changes[0] = replace(evidence.changes[0], p_value=0.01)
    trend, gap, lesions = findings_of(evidence)
    assert (trend.positive, gap.positive, lesions.positive) == (False, True, False)
    assert "p = 0.01). The nearest is trait" in trend.text
    assert "6 pairs, corrected p = 0.031" in gap.text


def test_too_few_runs_cannot_tell(tmp_path):
    found = findings(study(tmp_path, "aabb", seed=0, gap=5))
    assert "cannot tell the conditions apart: with so few runs" in found[-1].text


def test_a_users_measure_gets_its_own_finding_and_figure(tmp_path):
    @ll.measure(reads={"activation": ("time", "neuron")}, gives={"peak": ("neuron",)})
    def peaks(activation):
        return {"peak": activation.max(axis=0)}

    lives = np.random.default_rng(0).random((12, 5, 30)) + np.arange(12)[:, None, None]
    with ll.ArchiveWriter(tmp_path / "run.zarr") as writer:
        writer.append(ll.recording(lives, dims=("agent", "time", "neuron"), birth=range(12)))
    ll.analyse(tmp_path / "run.zarr", tmp_path / "r.zarr", only=[peaks])
    (trend,) = positive(tmp_path / "r.zarr")
    assert trend.text.startswith("Peak, mean over neuron rose from 0.8")
    ll.report(tmp_path / "r.zarr", tmp_path / "a.html", figures=tmp_path)
    assert (tmp_path / f"{trend.figure}.png").is_file()


def test_planted_elements_are_named_with_their_shares():
    random = np.random.default_rng(0)
    intact = random.integers(0, 2, (300, 4))
    scores = intact @ [3, 0, 1, 0] + random.normal(0, 0.05, 300)
    (found,) = positive(ll.lesion_table(intact, scores, elements=list("abcd")))
    assert "2 of 4 elements" in found.text
    assert "a (0.7" in found.text
    assert "c (0.2" in found.text
