import json

from click.testing import CliRunner

from lesionlab.archive.opening import open_archive
from lesionlab.cli import main


def evolve(*arguments):
    return CliRunner().invoke(main, ["evolve", "forager", *map(str, arguments)])


def test_options_win_over_the_file_and_the_preset(tmp_path):
    file = tmp_path / "small.toml"
    file.write_text("generations = 9\nlesion_worlds = 2\nchampions = 2\ntrials = 3\n")
    options = ["--preset", "paper", "--settings", file, "--generations", 4, "--set", "trials=1"]
    result = evolve(tmp_path / "a.zarr", *options)
    assert "4 generations and 2 agents" in result.output
    run = open_archive(tmp_path / "a.zarr")
    assert (run.sizes["individual"], run.sizes["trial"]) == (100, 1)
    assert json.loads(run.attrs["settings"])["selection"] == "proportional"


def test_a_bad_setting_is_named(tmp_path):
    result = evolve(tmp_path / "a.zarr", "--set", "seed=3")
    assert result.exit_code == 1
    assert "seed is not a setting" in result.output
