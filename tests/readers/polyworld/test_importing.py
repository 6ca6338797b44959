"""The importer on small run directories that the tests write."""

import gzip
import json
import shutil

import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

from lesionlab.cli.import_polyworld import import_command
from lesionlab.core.errors import InputError, StoreError
from lesionlab.readers.polyworld import assembly
from lesionlab.readers.polyworld.importing import SkippedWarning, import_polyworld
from lesionlab.readers.polyworld.logs import Logs

N_NEURONS = 13
COLOURS = "2-2 3-3 4-4"
SYNAPSES = [(3, 5, 2.0, 0.1), (3, 5, -0.5, -0.1), (12, 8, -1e-10, -1e-10), (0, 12, 1.0, 0.0)]


def activations(agent, n_steps=3):
    return np.random.default_rng(agent).random((n_steps, N_NEURONS)).round(5).astype(np.float32)


def function_text(agent, header=None, n_steps=3, end="end fitness = 2.5\n"):
    header = header or f"version 1\nbrainFunction {agent} {N_NEURONS} 5 7 4 10 {COLOURS}"
    rows = activations(agent, n_steps)
    return header + "\n" + "".join(f"{i} {v:g}\n" for row in rows for i, v in enumerate(row)) + end


def anatomy_text(agent):
    cells = np.zeros((N_NEURONS + 1, N_NEURONS + 1))
    for source, target, weight, _ in SYNAPSES:
        cells[target, source] += weight
    cells[6, -1] = 4
    header = f"brain {agent} fitness=0 numneurons+1={N_NEURONS + 1} maxWeight=4 maxBias=8"
    rows = ["".join(f"{cell / 8:+.4f} " for cell in row) + ";\n" for row in cells]
    return f"{header} redinput=2-2 greeninput=3-3 blueinput=4-4\n" + "".join(rows)


def synapse_text(agent):
    header = f"synapses {agent} maxweight=4 numsynapses=4 numneurons={N_NEURONS}"
    rows = [" ".join(map(str, synapse)) + "\n" for synapse in SYNAPSES]
    return f"{header} numinputneurons=5 numoutputneurons=7\n" + "".join(rows)


def whole_run():
    files = {
        "endStep.txt": "13\n",
        "normalized.wf": "InitSeed 7 # unused\nLogisticSlope 0.5;\nSheets {\n LogisticSlope 9\n}\n"
        "MaxSynapseWeight 4.0\nMaxBiasWeight MaxSynapseWeight\nInitFood ( 1 if x else 2 )\n",
        "BirthsDeaths.log": "% header\n10 BIRTH 2 1 9\n10 CREATION 10\n11 VIRTUAL 0 1 2\n",
        "lifespans.txt": "#datalib\n\n#<L>\n2\t10\tNATURAL\t13\tFIGHT\n#</L>\n#SIZE 3",
        "population.txt": "#<Population>\n1    5\n2    6\n",
        "genome/agents/genome_2.txt": "0\n255\n7\n",
    }
    for agent in (2, 10):
        files[f"brain/function/brainFunction_{agent}.txt"] = function_text(agent)
        files[f"brain/anatomy/brainAnatomy_{agent}_birth.txt"] = anatomy_text(agent)
        files[f"brain/synapses/synapses_{agent}_birth.txt"] = synapse_text(agent)
    return files


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


@pytest.fixture
def imported(tmp_path_factory):
    def run(files):
        folder = tmp_path_factory.mktemp("run")
        return import_polyworld(write(folder / "run", files), folder / "run.zarr").load()

    return run


def test_a_whole_run(imported):
    run = imported(whole_run())
    assert run.agent.values.tolist() == [2, 10]
    assert run.birth_cause.values.tolist() == ["mating", "created"]
    assert run.population.values.tolist() == [5, 6]
    assert (run.seed, run.condition, run.notes) == (7, "driven", "")
    assert json.loads(run.settings) == {
        "InitSeed": 7,
        "LogisticSlope": 0.5,
        "MaxSynapseWeight": 4,
        "MaxBiasWeight": 4,
    }
    life = run.sel(agent=2)
    np.testing.assert_array_equal(life.activation, activations(2))
    assert (life.birth, life.death, life.death_cause, life.fitness) == (10, 13, "fight", 2.5)
    assert life.parents.values.tolist() == [1, 9]
    assert life.genome.values.tolist() == [0, 255, 7]
    assert " ".join(life.neuron_group.values) == (
        "random energy red green blue eat mate fight move turn light focus internal"
    )
    assert np.argwhere(life.wiring.values).tolist() == [[0, 12], [3, 5], [12, 8]]
    assert life.weight.sel(stage="birth", source=3, target=5) == 1.5
    assert life.weight.sel(stage="death").isnull().all()
    assert life.bias[6] == 4
    assert life.synapse_weight.values[:2].tolist() == [2, -0.5]


@pytest.mark.parametrize(
    "save",
    [
        lambda name, text: (
            (f"{name}.gz", gzip.compress(text.encode())) if "/" in name else (name, text)
        ),
        lambda name, text: (name, text.replace("\n", "\r\n")),
        lambda name, text: (name, "\ufeff" + text),
        lambda name, text: (name, text.replace("\n", "\n\n")),
    ],
    ids=["gzip", "crlf", "byte-order mark", "empty rows"],
)
def test_the_way_that_files_are_saved_changes_nothing(imported, save):
    saved = dict(save(name, text) for name, text in whole_run().items())
    xr.testing.assert_equal(imported(saved), imported(whole_run()))


@pytest.mark.parametrize(
    ("fields", "n_outputs", "birth", "red"),
    [
        ("", 0, np.nan, 0),
        ("5", 7, np.nan, 0),
        ("5 4", 7, np.nan, 0),
        ("5 4 10", 7, 10, 0),
        (f"5 4 10 {COLOURS}", 7, 10, 1),
    ],
)
def test_old_headers_without_logs(imported, fields, n_outputs, birth, red):
    text = function_text(1, f"brainFunction 1 {N_NEURONS} {fields}")
    run = imported({"brain/function/brainFunction_1.txt": text})
    np.testing.assert_array_equal(run.activation[0], activations(1))
    np.testing.assert_array_equal([run.birth, run.death], [[birth], [birth + 3]])
    assert (run.role == "output").sum() == n_outputs
    assert (run.neuron_group == "red").sum() == red
    assert "no lifespans.txt" in run.notes


@pytest.mark.parametrize(
    ("worldfile", "names"),
    [
        ("YawEncoding Oppose\n", ["counter-turn", "light", "focus"]),
        ("EnableGive True\n", ["light", "focus", "give"]),
        ("", ["", "", ""]),
    ],
)
def test_an_eighth_output_is_named_by_the_settings(imported, worldfile, names):
    text = function_text(1, f"version 1\nbrainFunction 1 {N_NEURONS} 5 8 4 10 {COLOURS}")
    run = imported({"brain/function/brainFunction_1.txt": text, "normalized.wf": worldfile})
    assert run.neuron_group.values[0, 9:].tolist() == ["turn", *names]


@pytest.mark.parametrize("lacking", ["anatomy", "synapses"])
def test_either_kind_of_file_gives_the_wiring_and_weights(imported, lacking):
    run = imported({name: text for name, text in whole_run().items() if lacking not in name})
    xr.testing.assert_allclose(
        run[["wiring", "weight"]], imported(whole_run())[["wiring", "weight"]]
    )


def test_duplicates_count_once_and_stand_in_for_missing_or_damaged_files(imported):
    files = whole_run() | {
        "brain/function/brainFunction_2.txt.gz": gzip.compress(function_text(2).encode()),
        "brain/function/brainFunction_10.txt": function_text(10)[:200],
        "brain/Recent/1000/brainFunction_10.txt": function_text(10),
        "brain/bestSoFar/1000/0_brainFunction_5.txt": function_text(5),
    }
    with pytest.warns(SkippedWarning):
        run = imported(files)
    assert run.agent.values.tolist() == [2, 5, 10]
    assert run.n_steps.values.tolist() == [3, 3, 3]
    assert "lists of the best, which favour the fit: 1." in run.notes


def test_survivors_and_empty_lives(imported):
    run = imported(
        {
            "endStep.txt": "13\n",
            "brain/function/incomplete_brainFunction_1.txt": function_text(1, end=""),
            "brain/function/incomplete_brainFunction_2.txt": function_text(2, n_steps=0, end=""),
        }
    )
    assert run.death_cause.values.tolist() == ["survived"] * 2
    assert run.n_steps.values.tolist() == [3, 0]
    assert run.fitness.isnull().all()


@pytest.mark.parametrize(
    ("content", "reason", "n_steps"),
    [
        (function_text(2, end="")[:-2], "cut off", 2),
        (function_text(2, end=""), "cut off", 3),
        (function_text(2).replace("\n3 ", "\n4 "), "not in order", 0),
        (function_text(2).replace("0.", "0,"), "line 3 is damaged", 0),
        (function_text(3), "names agent 3", 0),
        (function_text(2, "brainFunction 2 99999999"), "the limit is", 0),
        (function_text(2, "version 2\nbrainFunction 2 13"), "not known", 0),
        ("", "empty", 0),
        ("hello\n", "does not begin with", 0),
    ],
    ids=range(9),
)
def test_a_damaged_file_is_named_and_costs_nothing_else(imported, content, reason, n_steps):
    with pytest.warns(SkippedWarning, match=f"brainFunction_2.txt: .*{reason}"):
        run = imported(whole_run() | {"brain/function/brainFunction_2.txt": content})
    assert run.n_steps.values.tolist() == [n_steps, 3]
    assert run.wiring.sum(["source", "target"]).values.tolist() == [3, 3]


def test_a_flipped_bit_in_gzip_data_is_noticed(imported):
    packed = bytearray(gzip.compress(function_text(4).encode(), compresslevel=0))
    packed[120] ^= 1
    with pytest.warns(SkippedWarning, match="gzip data is damaged"):
        run = imported(whole_run() | {"brain/function/brainFunction_4.txt.gz": bytes(packed)})
    assert run.n_steps.sel(agent=4) == 0


def test_a_cut_log_gives_no_wrong_parent(imported):
    files = whole_run() | {"BirthsDeaths.log": "10 BIRTH 2 1 9\n10 BIRTH 10 2 1"}
    del files["endStep.txt"]
    run = imported(files)
    assert run.parents.count("parent").values.tolist() == [2, 0]
    assert "cut off" in run.notes


@pytest.fixture
def long_run(tmp_path):
    files = {
        f"brain/function/brainFunction_{n}.txt": function_text(n, n_steps=n) for n in range(1, 70)
    }
    return write(tmp_path / "run", files)


def test_a_stopped_import_resumes_from_a_copy_of_the_run(long_run, tmp_path, monkeypatch):
    whole = import_polyworld(long_run, tmp_path / "whole.zarr")
    read_block, seen = assembly.Run.read_block, []

    def read_or_stop(run, entries):
        if entries[0].agent > 1 and run.folder.name == "run":
            raise RuntimeError("stopped")
        seen.extend(entry.agent for entry in entries)
        return read_block(run, entries)

    monkeypatch.setattr(assembly.Run, "read_block", read_or_stop)
    with pytest.raises(RuntimeError, match="stopped"):
        import_polyworld(long_run, tmp_path / "out.zarr")
    resumed = import_polyworld(shutil.copytree(long_run, tmp_path / "copy"), tmp_path / "out.zarr")
    xr.testing.assert_identical(resumed, whole)
    assert sorted(seen) == list(range(1, 70))


def test_workers_write_the_same_archive(long_run, tmp_path, request):
    threaded = import_polyworld(long_run, tmp_path / "threads.zarr").load()
    request.getfixturevalue("on_workers")
    xr.testing.assert_identical(import_polyworld(long_run, tmp_path / "workers.zarr"), threaded)


def test_bad_input_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a Polyworld run"):
        import_polyworld(tmp_path, tmp_path / "out.zarr")
    run = write(tmp_path / "run", whole_run())
    import_polyworld(run, tmp_path / "out.zarr")
    with pytest.raises(StoreError, match="already exists"):
        import_polyworld(run, tmp_path / "out.zarr")
    with pytest.raises(InputError, match="not a lockstep run"):
        import_polyworld(run, tmp_path / "twin.zarr", passive_of=tmp_path / "out.zarr")


def test_the_command_says_what_it_skipped(tmp_path):
    run = write(tmp_path / "run", whole_run() | {"genome/agents/genome_2.txt": "300\n"})
    result = CliRunner().invoke(import_command, ["polyworld", str(run), str(tmp_path / "out.zarr")])
    assert result.exit_code == 0, result.output
    assert "Imported 2 agents" in result.stdout
    assert "genome_2.txt: it is cut off, or holds something other than bytes" in result.stderr


def test_a_missing_last_line_end_matters_only_where_a_number_could_be_cut(imported):
    anatomy, synapses = (
        "brain/anatomy/brainAnatomy_2_birth.txt",
        "brain/synapses/synapses_2_birth.txt",
    )
    run = imported(whole_run() | {anatomy: anatomy_text(2).rstrip()})
    xr.testing.assert_equal(run, imported(whole_run()))
    with pytest.warns(SkippedWarning, match="last line end"):
        imported(whole_run() | {synapses: synapse_text(2).rstrip()})


def test_an_empty_log_and_an_absurd_number_are_noted(imported):
    run = imported(whole_run() | {"BirthsDeaths.log": "", "population.txt": f"1 5\n{10**30} 6\n"})
    assert "BirthsDeaths.log, which gives the parents, is empty" in run.notes
    assert "population.txt that are malformed were skipped: 1" in run.notes


def test_rows_in_a_second_gzip_member_are_not_lost_in_silence(imported):
    first, longer = (function_text(4, n_steps=n, end="").encode() for n in (1, 3))
    packed = gzip.compress(first) + gzip.compress(longer[len(first) :])
    with pytest.warns(SkippedWarning, match="rows after 1 are lost"):
        imported(whole_run() | {"brain/function/incomplete_brainFunction_4.txt.gz": packed})


def test_a_file_that_unpacks_past_the_limit_is_skipped(imported, monkeypatch):
    monkeypatch.setattr("lesionlab.readers.polyworld.brain_files.MAX_BYTES", 5000)
    packed = gzip.compress(function_text(4, n_steps=100).encode())
    with pytest.warns(SkippedWarning, match="limit of 5,000 bytes"):
        imported(whole_run() | {"brain/function/brainFunction_4.txt.gz": packed})


@pytest.mark.parametrize(
    "line",
    [
        "12 BIRTH 2",
        "12 BIRTH 2 5",
        "12 BIRTH 2 5 6 7 8 9",
        "12 BIRTH 2 5 six",
        "12 BIRTH 2 5 6\0\0",
        "12.5 BIRTH 2 5 6",
        "-12 BIRTH 2 5 6",
        "12 BORN 2 5 6",
        '"12 BIRTH 2 5 6',
        "12,BIRTH,2,5,6",
        "NA",
    ],
)
def test_a_malformed_line_of_a_log_is_counted_and_changes_nothing(tmp_path, line):
    text = f"{line}\n  % indented\n10 BIRTH 2 1 9\n13 DEATH 2\n{line}\n14 DEATH 3\n"
    logs = Logs(write(tmp_path, {"BirthsDeaths.log": text}), [2], finished=True)
    assert logs.facts == {2: {"birth": 10, "parents": (1, 9), "death": 13}}
    assert (logs.n_others, logs.notes[0][-2:]) == (1, "2.")
