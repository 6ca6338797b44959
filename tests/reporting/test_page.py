import re
from html.parser import HTMLParser

import numpy as np
import pytest
from click.testing import CliRunner

import lesionlab as ll
from lesionlab.cli import main
from lesionlab.plots.catalogue import FIGURES
from lesionlab.plots.stores import Store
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


def write_run(path, seed=0, lesioned=False, **attrs):
    """Eight agents whose wiring gains one link in each generation."""
    random = np.random.default_rng(seed)
    places = random.permutation(np.flatnonzero(~np.eye(5, dtype=bool)))
    wiring = np.array([np.isin(range(25), places[: 4 + n]).reshape(5, 5) for n in range(8)])
    lives = [random.random((40 if agent else 1, 5)) for agent in range(8)]
    run = ll.recording(lives, dims=("time", "neuron"), wiring=wiring, birth=range(8))
    if lesioned:
        masks = np.array(list(np.ndindex(2, 2, 2)))
        table = ll.lesion_table(masks, masks @ [5, 3, 2], elements=[MARKUP, "b", "c"])
        run = run.assign(intact=table.intact, performance=table.performance.expand_dims(agent=8))
    with ll.ArchiveWriter(path, attrs=attrs) as writer:
        writer.append(run)
    return path


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    return write_run(folder / "run.zarr", lesioned=True, model=MARKUP, settings=MARKUP)


def test_the_page_stands_alone_and_labels_stay_text(archive, tmp_path):
    ll.analyse(archive, tmp_path / "results.zarr")
    arguments = ["report", str(tmp_path / "results.zarr"), "--out", str(tmp_path / "a.html")]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0

    page = Page(tmp_path / "a.html")
    assert not page.tags & {"script", "link", "iframe"}
    assert all(address.startswith(("#", "data:image/png")) for address in page.addresses)
    assert sum(address.startswith("data:") for address in page.addresses) >= 8
    assert page.texts.count(MARKUP) == 3
    *_, row = (
        at for at, text in enumerate(page.texts) if text == MARKUP and page.texts[at + 1] == "0.5"
    )
    assert page.texts[row + 3] == "5"
    assert "the life is shorter than 32 steps" in page.texts
    assert "already exists" in CliRunner().invoke(main, arguments).output


@pytest.mark.parametrize(
    ("analysis", "options", "said", "unsaid"),
    [
        ("topology", {}, "4 bins of equal width", "random graph"),
        (
            "topology",
            {"bins": [0, 0.5, 1], "history": 2},
            "0, 0.5, 1. .* history of 2 steps",
            "4 bins",
        ),
        ("topology", {"rule": "significance", "alpha": 0.01}, "0.01 against 200", "Lizier"),
        ("topology", {"density": 0.25, "nulls": 2}, "25% .* 2 random graphs of equal degrees", "@"),
        ("topology", {"threshold": 0.1, "estimator": "gaussian"}, "Gaussian.*0.1 bits", "bins"),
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
    assert re.search("For information: .* 3 bins.*\nFor topology: .* 4 bins", text)


def test_agents_without_a_time_still_get_a_report_that_says_what_is_missing(tmp_path):
    lives = list(np.random.default_rng(0).random((2, 40, 2)))
    with ll.ArchiveWriter(tmp_path / "run.zarr") as writer:
        writer.append(ll.recording(lives, dims=("time", "neuron"), agents=["a", "b"]))
    ll.analyse(tmp_path / "run.zarr", tmp_path / "r.zarr", only=["information"])
    page = Page(ll.report(tmp_path / "r.zarr", tmp_path / "a.html", figures=tmp_path / "all"))
    assert "--figure raster" in page.texts
    assert (tmp_path / "all" / "raster.png").read_bytes().startswith(b"\x89PNG")
    assert page.texts[page.texts.index("information") + 1].startswith("No agent has a time")


def test_the_example_fit_comes_from_a_run_that_has_lesions(archive, tmp_path):
    ll.analyse([write_run(tmp_path / "bare.zarr"), archive], tmp_path / "r.zarr")
    store = Store(tmp_path / "r.zarr")
    (table,) = section_tables(store, "Lesions")
    assert "agent 7 of the run run" in table.caption
    assert store.table.sizes["configuration"] == 8


def test_five_conditions_give_a_panel_for_each_network(tmp_path):
    runs = [write_run(tmp_path / f"{n}.zarr", condition=f"${n}$") for n in range(5)]
    ll.analyse(runs, tmp_path / "r.zarr", only=["topology"])
    assert len(FIGURES["overlap"].figure(Store(tmp_path / "r.zarr")).axes) == 2


def test_tables_of_a_pair(tmp_path):
    driven = write_run(tmp_path / "driven.zarr", condition="driven")
    twin = {"condition": "passive", "twin_of": ll.open_archive(driven).attrs["id"]}
    passive = write_run(tmp_path / "passive.zarr", seed=1, **twin)
    ll.analyse([driven, passive], tmp_path / "r.zarr", only=["topology"])
    changes, differences = section_tables(Store(tmp_path / "r.zarr"), "Topology")
    no_value = "\N{EN DASH}"
    assert [
        "density",
        "structural",
        "driven",
        "0.2",
        "0.55",
        "50",
        no_value,
        no_value,
    ] in changes.rows
    assert ["density", "structural", "0", no_value, "1", no_value] in differences.rows
    assert "these results have 1" in differences.caption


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
