import re
from html.parser import HTMLParser

import numpy as np
import pytest
from click.testing import CliRunner

import lesionlab as ll
from lesionlab import plots
from lesionlab.cli import main
from lesionlab.plots.catalogue import FIGURES
from lesionlab.plots.stores import Store
from lesionlab.reporting.evidence import Evidence
from lesionlab.reporting.methods import REFERENCES, cited, methods
from lesionlab.reporting.tables import section_tables

MARKUP = "<script>alert('$x^$')</script>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def write_run(path, seed=0, lesioned=(), **attrs):
    """Eight agents whose wiring gains one link in each generation."""
    random = np.random.default_rng(seed)
    places = random.permutation(np.flatnonzero(~np.eye(5, dtype=bool)))
    wiring = np.array([np.isin(range(25), places[: 4 + n]).reshape(5, 5) for n in range(8)])
    lives = [random.random((40 if agent else 1, 5)) for agent in range(8)]
    run = ll.recording(lives, dims=("time", "neuron"), wiring=wiring, birth=range(8))
    if lesioned:
        masks = np.array(list(np.ndindex(2, 2, 2)))
        table = ll.lesion_table(masks, masks @ [5, 3, 2], elements=lesioned)
        run = run.assign(intact=table.intact, performance=table.performance.expand_dims(agent=8))
    with ll.ArchiveWriter(path, attrs=attrs) as writer:
        writer.append(run)
    return path


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    return write_run(
        folder / "run.zarr", lesioned=[MARKUP, "b", "c"], model=MARKUP, settings=MARKUP
    )


def test_the_page_stands_alone_and_labels_stay_text(archive, tmp_path):
    ll.analyse(archive, tmp_path / "results.zarr")
    arguments = ["report", str(tmp_path / "results.zarr"), "--out", str(tmp_path / "a.html")]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0

    page = Page(tmp_path / "a.html")
    assert not page.tags & {"script", "link", "iframe"}
    assert all(address.startswith(("#", "data:image/png")) for address in page.addresses)
    assert sum(address.startswith("data:") for address in page.addresses) >= 8
    assert page.texts.count(MARKUP) == 3
    text = (tmp_path / "a.html").read_text(encoding="utf-8")
    numbers = re.findall(r'<figure id="figure-(\d+)">.*?<strong>Figure \1\.', text, re.S)
    assert numbers == [str(n + 1) for n in range(text.count("<img"))]
    assert "#figure-" in text[: text.index('id="data"')]
    assert all(f'id="{address[1:]}"' in text for address in page.addresses if address[0] == "#")
    assert "lesionlab evolve" not in text
    *_, row = (
        at for at, text in enumerate(page.texts) if text == MARKUP and page.texts[at + 1] == "0.5"
    )
    assert "5" in page.texts[row + 2 : row + 7]
    assert "the life is shorter than 32 steps" in page.texts
    assert "already exists" in CliRunner().invoke(main, arguments).output


@pytest.mark.parametrize(
    ("analysis", "options", "said", "unsaid"),
    [
        ("topology", {}, "three levels.*direct link.*10 random graphs", "Lizier"),
        (
            "topology",
            {"bins": [0, 0.5, 1], "history": 2},
            "0, 0.5, 1. .* history of 2 steps",
            "4 bins",
        ),
        ("topology", {"rule": "significance", "alpha": 0.01}, "0.01 against at least 99", "Lizier"),
        ("topology", {"density": 0.25, "nulls": 2}, "25% .* 2 random graphs of equal degrees", "@"),
        ("topology", {"threshold": 0.1, "estimator": "gaussian"}, "Gaussian.*0.1 bits", "bins"),
        ("topology", {"recipe": "paper"}, "equal width.*Lizier", "random graph"),
        ("synergy", {}, "Williams and Beer", "Schreiber"),
        ("information", {"corrected": False, "window": 35}, "first 35 .* were not", "Leiden"),
        (
            "fca",
            {"order": 2, "compounds": 1, "selection": "greedy"},
            "greedy.*up to 1",
            "Schreiber",
        ),
    ],
)
def test_methods_follow_the_arguments(archive, tmp_path, analysis, options, said, unsaid):
    ll.analyse(archive, tmp_path / "r.zarr", only=[analysis], **{analysis: options})
    paragraphs = methods(Store(tmp_path / "r.zarr"))
    text = " ".join(paragraphs)
    assert re.search(said, text)
    assert unsaid not in text
    citations = set(re.findall(r"[A-Z]\w+(?: et al\.| and [A-Z]\w+)? (?:19|20)\d\d", text))
    assert set(cited(paragraphs)) == {REFERENCES[key] for key in citations}


def test_methods_say_which_analysis_had_which_bins(archive, tmp_path):
    ll.analyse(archive, tmp_path / "r.zarr", only=["topology"], information={"bins": 3})
    text = "\n".join(methods(Store(tmp_path / "r.zarr")))
    assert re.search("For information: .* 3 bins.*\nFor topology: .* three levels", text)


def test_agents_without_a_time_still_get_a_report_that_says_what_is_missing(tmp_path):
    lives = list(np.random.default_rng(0).random((2, 40, 2)))
    with ll.ArchiveWriter(tmp_path / "run.zarr") as writer:
        writer.append(ll.recording(lives, dims=("time", "neuron"), agents=["a", "b"]))
    ll.analyse(tmp_path / "run.zarr", tmp_path / "r.zarr", only=["information"])
    page = Page(ll.report(tmp_path / "r.zarr", tmp_path / "a.html", figures=tmp_path / "all"))
    assert "--figure raster" in page.texts
    assert (tmp_path / "all" / "raster.png").read_bytes().startswith(b"\x89PNG")
    assert any(text.startswith("No agent has a time") for text in page.texts)


def test_the_example_fit_comes_from_a_run_that_has_lesions(archive, tmp_path):
    ll.analyse([write_run(tmp_path / "bare.zarr", seed=1), archive], tmp_path / "r.zarr")
    store = Store(tmp_path / "r.zarr")
    table = section_tables(Evidence(store), "Lesions")[0]
    assert "agent 7 of the run run" in table.caption
    assert store.examples.table.sizes["configuration"] == 8


def test_the_example_fit_is_of_its_own_runs_last_agent(archive, tmp_path):
    with ll.ArchiveWriter(tmp_path / "short.zarr") as writer:
        writer.append(ll.open_archive(archive).isel(agent=[0, 2]).drop_attrs(deep=False))
    ll.analyse([tmp_path / "short.zarr", archive], tmp_path / "r.zarr", only=["fca"])
    assert Store(tmp_path / "r.zarr").examples.fit.agent == 2


def test_every_condition_is_shown_though_its_runs_come_last_and_have_other_elements(tmp_path):
    for n in range(8):
        names = ["x", "y", "z"] if n == 7 else ["a", "b", "c"]
        write_run(
            tmp_path / "runs" / f"{n}.zarr",
            n,
            lesioned=names,
            condition="rare" if n == 7 else "usual",
        )
    ll.analyse(tmp_path / "runs", tmp_path / "r.zarr", only=["fca"])
    panels = FIGURES["contributions"].figure(Store(tmp_path / "r.zarr")).axes[:-1]
    rows = {ax.get_title("left"): [one.get_text() for one in ax.get_yticklabels()] for ax in panels}
    assert rows["rare, run 7"] == ["x", "y", "z"]
    assert rows["usual, run 0"] == ["a", "b", "c"]
    assert "6 of 8 runs" in plots.caption(panels)


def test_one_table_gets_a_report(tmp_path):
    random = np.random.default_rng(0)
    intact = random.random((40, 20)) > 0.2
    table = ll.lesion_table(intact, random.normal(size=40))
    text = "".join(Page(ll.report(table, tmp_path / "a.html")).texts)
    assert "In the table, the fit does no better than chance" in text
    assert "40 rows and 20 elements" in text
    assert "--figure errors" in text


def test_tables_of_a_pair(tmp_path):
    driven = write_run(tmp_path / "driven.zarr", condition="driven")
    twin = {"condition": "passive", "twin_of": ll.open_archive(driven).attrs["id"]}
    passive = write_run(tmp_path / "passive.zarr", seed=1, **twin)
    ll.analyse([driven, passive], tmp_path / "r.zarr", only=["topology"])
    store = Store(tmp_path / "r.zarr")
    changes, differences = section_tables(Evidence(store), "Topology")
    rows = [dict(zip(changes.header, row, strict=True)) for row in changes.rows]
    density = next(row for row in rows if row["measure"] == "density")
    drawn = FIGURES["density"].figure(store).axes[0].lines[0].get_ydata()
    assert (density["first"], density["last"]) == ("0.2", "0.55")
    assert drawn[[0, -1]] == pytest.approx([0.2, 0.55])
    assert density["slope per generation"] == "0.05"
    assert ["density", "structural", "0", "1"] in differences.rows
    assert "t-test" not in " ".join(methods(store))
    assert "p" not in changes.header + differences.header
    assert "p tests" not in changes.caption + differences.caption


def test_bad_input(archive, tmp_path):
    with pytest.raises(ll.LesionlabError, match="lesionlab analyse"):
        ll.report(archive, tmp_path / "a.html")
    with pytest.raises(ll.LesionlabError, match=r"\.html"):
        ll.report(archive, tmp_path / "a.pdf")
    assert not list(tmp_path.iterdir())


def test_the_report_says_when_a_run_was_unfinished(tmp_path):
    with ll.ArchiveWriter(tmp_path / "run.zarr") as writer, pytest.warns(ll.UnfinishedWarning):
        writer.append(ll.open_archive(write_run(tmp_path / "whole.zarr")))
        ll.analyse(tmp_path / "run.zarr", tmp_path / "results.zarr", only=["topology"])
        ll.report(tmp_path / "results.zarr", tmp_path / "report.html")
    assert "unfinished when they were analysed: run" in "".join(
        Page(tmp_path / "report.html").texts
    )
