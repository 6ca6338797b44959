import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import lesionlab as ll
from lesionlab.cli import main
from lesionlab.cli.plot import plot_command
from lesionlab.plots import sources
from lesionlab.plots.catalogue import FIGURES, supported_figures
from lesionlab.plots.files import save_figures
from lesionlab.plots.stores import Store
from tests.plots.legibility import faults

OF_BRAINS = {"world", "trends", "density", "overlap", "networks", "weights", "raster", "matrices"}
OF_BRAINS |= {"normalised", "agents", "information"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    small = {"generations": 100, "population": 200, "starts": 1, "champions": 3, "trials": 4}
    small["record"] = "line"
    ll.evolve("forager", folder / "forager.zarr", lesion_worlds=60, test_worlds=50, **small)
    ll.analyse(folder / "forager.zarr", folder / "forager-results.zarr", add=["synergy"])
    ll.evolve("ecology", folder / "runs", replicates=1, steps=300, record_every=12)
    runs = sorted((folder / "runs").glob("*.zarr"), reverse=True)
    ll.analyse(runs, folder / "ecology-results.zarr")
    return folder


def plot(*arguments):
    return CliRunner().invoke(main, ["plot", *map(str, arguments)], catch_exceptions=False)


def legible_figures(path):
    drawn = {name: faults(figure.axes[0]) for name, figure in supported_figures(Store(path))}
    assert not {name: found for name, found in drawn.items() if found}
    return set(drawn)


def test_every_figure_of_a_forager_run(folder):
    lesions = {name for name, entry in FIGURES.items() if entry.section == "Lesions"}
    expected = OF_BRAINS | {"fitness", "synergy"} | lesions - {"synapses"}
    assert legible_figures(folder / "forager-results.zarr") == expected


def test_every_figure_of_an_ecology_with_its_twin(folder):
    expected = OF_BRAINS | {"comparison", "normalised-comparison", "population"}
    assert legible_figures(folder / "ecology-results.zarr") == expected
    assert Store(folder / "ecology-results.zarr").examples.run == "driven-0"


def test_the_world_shows_the_path_and_the_items(folder):
    life = ll.open_archive(folder / "forager.zarr").isel(agent=-1).lesionlab.forager_life()
    lines = {line.get_label(): line for line in life.lesionlab.plot.forager_world().lines}
    np.testing.assert_array_equal(lines["path"].get_data(), [life.path_x, life.path_y])
    x, y = lines["food"].get_data()
    assert life.food_zone.values[y, x].tolist() == [1] * 30


def test_synapse_lesions_give_their_network(folder, tmp_path):
    options = {"elements": "synapses", "budget": 600, "worlds": 20}
    ll.lesion(folder / "forager.zarr", tmp_path / "synapses.zarr", sample=1, **options)
    store = Store(tmp_path / "synapses.zarr")
    assert not faults(FIGURES["synapses"].figure(store).axes[0])
    assert "40 largest of 150" in FIGURES["contributions"].figure(store).axes[0].get_ylabel()


@pytest.mark.parametrize(
    ("store", "name"),
    [
        ("forager-results.zarr", "contributions"),
        ("forager.zarr", "contributions"),
        ("ecology-results.zarr", "trends"),
    ],
)
def test_the_main_figure(folder, tmp_path, store, name):
    assert plot(folder / store, "--out", tmp_path / "main.png").exit_code == 0
    (named,) = save_figures(folder / store, tmp_path, figure=name)
    assert named.read_bytes() == (tmp_path / "main.png").read_bytes()


def test_results_without_their_archive_give_what_they_can(folder, tmp_path):
    moved = shutil.copytree(folder / "forager-results.zarr", tmp_path / "results.zarr")
    wanted = ["contributions", "last-contributions", "raster"]
    assert [name for name, _ in supported_figures(Store(moved), wanted)] == wanted[:2]
    assert "not in place" in plot(moved, "--out", tmp_path / "a.png", "--figure", "raster").output


def test_a_thinned_archive_says_so(folder, monkeypatch):
    monkeypatch.setattr(sources, "MOST_AGENTS_OF_AN_ARCHIVE", 10)
    store = Store(folder / "runs" / "driven-0.zarr")
    every = -(-store.examples.archive().sizes["agent"] // 10)
    assert FIGURES["trends"].figure(store).get_suptitle() == f"one agent in {every}"


def test_real_polyworld_clustering_and_efficiency_rise(external, tmp_path):
    ll.import_polyworld(external / "polyworld" / "every_150th", tmp_path / "run.zarr")
    *_, clustering, efficiency = FIGURES["trends"].figure(Store(tmp_path / "run.zarr", 15)).axes
    rising, efficient = (ax.lines[0].get_ydata() for ax in (clustering, efficiency))
    assert len(rising) == 15
    assert rising[-3:].min() > rising[0] + 0.2
    assert efficient[-3:].min() > efficient[0] + 0.05


@pytest.mark.parametrize(
    ("store", "arguments", "message"),
    [
        ("forager.zarr", ["a.docx"], ".png, .pdf or .svg"),
        ("forager.zarr", ["kept.png"], "already exists"),
        ("forager.zarr", ["kept.png/all"], "kept.png"),
        ("forager.zarr", ["a.png", "--figure", "pie"], "'trends'"),
        ("ecology-results.zarr", ["a.png", "--figure", "descent"], "--evaluate"),
        ("ecology-results.zarr", ["a.png", "--by", "colour"], "'condition'"),
        ("absent.zarr", ["a.png"], "absent.zarr"),
    ],
)
def test_bad_input(folder, tmp_path, store, arguments, message):
    (tmp_path / "kept.png").write_text("mine")
    result = plot(folder / store, "--out", tmp_path / arguments[0], *arguments[1:])
    assert result.exit_code == 1
    assert message in result.output
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_help_and_the_manual_name_every_figure(request):
    manual = (request.config.rootpath / "docs" / "figures.md").read_text()
    assert all(name in plot_command.help and f"`{name}`" in manual for name in FIGURES)
