import itertools

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import lesionlab as ll
from lesionlab.core.errors import InputError

CLEAN = "cat,V1,SC,MT,score\nAda,1,1,1,0.9\nBo,0,1,1,0.15\nCy,0,0,1,-0.7\nDi,1,0,0,1200.5\n"
MASKS = [[1, 1, 1], [0, 1, 1], [0, 0, 1], [1, 0, 0]]
SCORES = [0.9, 0.15, -0.7, 1200.5]
SAVED_AS = {
    "clean": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "byte-order mark": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title": lambda text: "Cooling study, March\n\n" + text,
    "padded title": lambda text: (
        "Cooling study" + "," * text.split("\n")[0].count(",") + "\n" + text
    ),
    "empty rows": lambda text: text.replace("\n", "\n\n", 3) + ",,,\n\n",
    "spaces": lambda text: text.replace(",", " , "),
}


@pytest.fixture
def read(tmp_path):
    def read(text, scores=None, ones="intact", **options):
        (tmp_path / "table.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        if scores is not None:
            options["scores"] = tmp_path / "scores.csv"
            options["scores"].write_bytes(scores.encode())
        return ll.read_lesion_table(tmp_path / "table.csv", ones=ones, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        *(save(CLEAN) for save in SAVED_AS.values()),
        CLEAN.replace("1200.5", '"1,200.5"').replace("-", "\u2212"),
        CLEAN.replace("score", "Score").replace("cat", ""),
        CLEAN.replace(",1,1,1,", ",TRUE,yes,1.0,") + "Mean,0.5,0.5,0.75,300\nSource: us\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    table = read(text)
    assert table.element.values.tolist() == ["V1", "SC", "MT"]
    assert table.intact.values.tolist() == MASKS
    assert table.performance.values.tolist() == SCORES


@pytest.mark.parametrize("form", SAVED_AS)
def test_public_tables_read_the_same_however_they_were_saved(external, read, form):
    save, folder = SAVED_AS[form], external / "lesion-tables"
    for path in folder.glob("landscapes/*.csv"):
        frame, table = pd.read_csv(path), read(save(path.read_text()))
        assert table.dropped_rows == frame.fitness.isna().sum()
        expected = ll.lesion_table(frame.dropna().filter(like="pos"), frame.fitness.dropna())
        xr.testing.assert_allclose(table, expected, rtol=1e-12, atol=0)
    loads, nihss = folder / "stroke/roi_data.csv", folder / "stroke/nihss_scores.csv"
    table = read(save(loads.read_text()), save(nihss.read_text()), ones="lesioned", deficit=True)
    xr.testing.assert_allclose(
        table, ll.lesion_table(1 - pd.read_csv(loads) / 100, -pd.read_csv(nihss).nihss)
    )


def test_workbooks(tmp_path):
    frame = pd.DataFrame(MASKS, columns=[1, 2, 3]).assign(score=SCORES)
    with pd.ExcelWriter(tmp_path / "cats.xlsx") as book:
        frame.to_excel(book, sheet_name="data", startrow=2, startcol=1)
        frame[:2].to_excel(book, sheet_name="pilot")
    table = ll.read_lesion_table(tmp_path / "cats.xlsx", ones="intact", sheet="data")
    xr.testing.assert_equal(table, ll.lesion_table(MASKS, SCORES, elements=["1", "2", "3"]))
    with pytest.raises(InputError, match="sheets data, pilot"):
        ll.read_lesion_table(tmp_path / "cats.xlsx", ones="intact")
    (tmp_path / "cats.xlsx").write_text(CLEAN)
    with pytest.raises(InputError, match="as a workbook"):
        ll.read_lesion_table(tmp_path / "cats.xlsx", ones="intact")


@pytest.mark.parametrize(
    "loads", ["0,50\n20,0\n100,10", "0,.5\n.2,0\n1,.1", "0%,50%\n20%,0%\n100%,10%"]
)
def test_lesion_loads_and_deficits(read, loads):
    table = read(f"a,b\n{loads}\n", "nihss\n3\n5\n12\n", ones="lesioned", deficit=True)
    np.testing.assert_allclose(table.intact, [[1, 0.5], [0.8, 1], [0, 0.9]])
    assert table.performance.values.tolist() == [-3, -5, -12]


def test_a_second_file_is_matched_by_its_ids_and_may_hold_tasks(read):
    table = read("id,a,b\n7,1,1\n9,0,1\n4,1,0\n", "ID,see,move\n4,0.4,\n7,0.7,70\n5,0.5,50\n")
    assert table.task.values.tolist() == ["see", "move"] and table.dropped_rows == 1
    np.testing.assert_array_equal(table.performance, [[0.7, 70], [0.4, np.nan]])


def test_an_empty_line_among_scores_is_a_missing_score(read):
    table = read("a,b\n1,1\n0,1\n1,0\n", "score\n3\n\n5\n")
    assert table.intact.values.tolist() == [[1, 1], [1, 0]] and table.dropped_rows == 1


def test_other_columns_are_passed_over_and_named(read):
    text = "n,age,a,b,c,acc\n1,61,1,1,1,0.9\n2,45,0,1,1,0.5\n3,70,1,0,1,NA\n4,52,1,1,0,0.2\n"
    table = read(text, performance="ACC")
    assert (table.ignored_columns, table.dropped_rows) == ("n, age", 1)
    assert read(text, performance="acc", ignore=["age", "b"]).element.values.tolist() == ["a", "c"]
    assert read(text, performance=["acc", "age"], elements=["c", "a"]).performance.shape == (4, 2)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN, {"ones": "yes"}, "ones must be"),
        (CLEAN, {"performance": "acc"}, "no column 'acc', only .'cat', 'V1'"),
        (CLEAN.replace("0.15", "#DIV/0!"), {}, "line 3, column 'score'.*not a number"),
        (CLEAN.replace("Ada,1", "Ada,l"), {}, "line 2, column 'V1'.*not a number"),
        (CLEAN.replace("Cy,0", "Cy,-1"), {}, "column 'V1'"),
        (CLEAN.replace("0.15", "0,15"), {}, "line 3: there are 6 cells under 5 names"),
        (CLEAN.replace("Bo,0,", "Bo,"), {}, "line 3: there are 4 cells under 5 names"),
        (CLEAN.replace("SC", "V1"), {}, "named 'V1'"),
        (CLEAN.encode("utf-16"), {}, "not UTF-8"),
        ("", {}, "holds no table"),
        ("1,0,0.5\n0,1,0.25\n1,1,0.75\n", {}, "needs a header"),
        ("a;b;score\n1;0;1,250\n0;1;980\n", {}, "decimals or thousands"),
        ("a,b,x,y\n1,0,.2,.3\n0,1,.4,.5\n", {}, "cannot tell which column.*'x', 'y'"),
        ("a,b,rt,score\n1,0,.2,.3\n0,1,.4,.5\n", {}, "'rt' is graded"),
        (
            "a,b,age,score\n0,30,61,3\n12,0,45,5\n",
            {"ones": "lesioned"},
            "'age' .* is never wholly intact",
        ),
        ("a,b,sex,score\n0,30,1,3\n12,0,0,5\n", {"ones": "lesioned"}, "'sex' holds only 0 and 1"),
        ("a,b,c,score\n0,.3,0,3\n.2,0,45,5\n", {}, "column 'c'.*scale with percent"),
        ("a,b\n1,0\n0,1\n1,1\n", {"scores": "score\n1\n2\n"}, "has 3 rows but"),
    ],
)
def test_doubtful_files_name_the_cause(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_a_score_that_counts_upwards_is_no_row_number(tmp_path):
    (path := tmp_path / "t.csv").write_text("n,a,b,Score\n1,0,0,0\n2,1,0,1\n3,0,1,2\n4,1,1,3\n")
    table = ll.read_lesion_table(path, ones="intact")
    assert table.performance.values.tolist() == [0, 1, 2, 3] and table.ignored_columns == "n"


def test_an_unused_score_is_no_element(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,b,score,speed\n0,0,0,7\n90,0,40,5\n0,60,30,6\n")
    table = ll.read_lesion_table(path, ones="lesioned", performance="speed")
    assert table.element.values.tolist() == ["a", "b"]


DESIGN = pd.DataFrame(itertools.product([0, 1], repeat=3), columns=list("ABC"))
ADDITIVE = DESIGN @ [1, 2, 3]
BITS = DESIGN.astype(str).agg("".join, axis=1)
LETTERS = DESIGN.apply(
    lambda column: column.map({"A": "Kr", "B": "rK", "C": "+-"}[column.name].__getitem__)
)
LOADS = pd.DataFrame(
    np.random.default_rng(0).uniform(0, 100, (40, 3)).round(1), columns=list("ABC")
)


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"genotype": BITS}, {}),
        ({"genotype": BITS, "note": "x"}, {"configuration": "genotype"}),
        ({"g": BITS.astype(int)}, {"configuration": "g", "elements": list("ABC")}),
        (DESIGN.map(["KO", "WT"].__getitem__), {"ones": None, "intact": "WT"}),
        (LETTERS, {"ones": None, "intact": "rK-"}),
        (LETTERS, {"ones": None, "intact": list("rK-")}),
        (LETTERS[list("CAB")], {"ones": None, "intact": {"A": "r", "B": "K", "C": "-"}}),
        (
            {"g": LETTERS.agg("".join, axis=1)},
            {"ones": None, "configuration": "g", "intact": "rK-"},
        ),
        (
            {"cut": ["A;B;C", "A, B", "C+A", "A", "B;C", "B", "C", "none"]},
            {"ones": "lesioned", "configuration": "cut", "elements": list("ABC")},
        ),
        (DESIGN.add_prefix("pos").assign(sex=[0, 1] * 4), {"elements": "pos*"}),
    ],
)
def test_masks_may_be_written_in_other_ways(read, columns, options):
    table = read(csv(**columns, fitness=ADDITIVE), **options)
    np.testing.assert_array_equal(table.intact, DESIGN)
    np.testing.assert_allclose(ll.shapley(table), [1, 2, 3])


@pytest.mark.parametrize("place", [0, 2, 7])
def test_initials_are_no_row_of_totals(read, place):
    patients = np.roll(["SD", "HM", "SM", "KC", "EP", "DF", "PV", "JB"], place)
    text = csv(patient=patients, **DESIGN, score=ADDITIVE)
    assert read(text).sizes["configuration"] == 8
    assert read(text + "Mean,.5,.5,.5,3\nSD,.5,.5,.5,2\n").sizes["configuration"] == 8


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({**DESIGN, "age": range(61, 85, 3), "Barthel": ADDITIVE}, {}, "Name it with performance"),
        ({**LOADS, "grade": np.arange(40) % 5, "score": 1}, {}, "'grade' is a small count"),
        ({**LOADS, "age": 41 + np.arange(40)[::-1], "score": 1}, {}, "'age' holds whole numbers"),
        ({**LOADS.round(), "grade": np.arange(40) % 5, "score": 1}, {}, "'grade' is a small count"),
        ({**LOADS / 100, "sex": np.arange(40) % 2, "score": 1}, {}, "'sex' holds only 0 and 1"),
        ({**DESIGN, "generation": [0, 1] * 4, "score": 1}, {}, "'generation' seems to tell 2"),
        ({**pd.concat([DESIGN] * 2), "cat": [*"x" * 8, *"y" * 8], "score": 1}, {}, "with agent"),
        ({"g": BITS.astype(int), "score": 1}, {}, "lost leading zeros"),
        ({"A": list("WXYW"), "score": 1}, {"ones": None, "intact": "W"}, "has two states"),
        ({**LETTERS, "score": 1}, {"ones": None, "intact": "rK"}, "a state of each of"),
        ({**LETTERS, "score": 1}, {"ones": None, "intact": "rKZ"}, "has two states"),
        ({"cut": ["A", "Z"], "score": 1}, {"configuration": "cut", "elements": ["A"]}, "line 3"),
        ({**DESIGN, "who": [*"aaaabbb", ""], "score": 1}, {"agent": "who"}, "line 9.*whose row"),
    ],
)
def test_what_would_be_a_guess_names_the_option(read, columns, options, message):
    with pytest.raises(InputError, match=message):
        read(csv(**columns), **options)


def test_agents_are_fitted_apart_and_repeats_together():
    frames = [
        DESIGN.assign(org=f"o{n}", gen=500 * n, score=DESIGN[own]) for n, own in enumerate("AB")
    ]
    frame = pd.concat([*frames, frames[1][:3]]).sample(frac=1, random_state=0)
    table = ll.read_lesion_table(frame, ones="intact", agent="org", birth="gen").sortby("birth")
    assert table.agent.values.tolist() == ["o0", "o1"] and table.birth.values.tolist() == [0, 500]
    np.testing.assert_allclose(ll.shapley(table), np.eye(2, 3), atol=1e-12)
    same_name = ll.read_lesion_table(
        frame.assign(org="best"), ones="intact", agent="org", birth="gen"
    )
    assert set(same_name.agent.values) == {"best at 0", "best at 500"}
    with pytest.raises(InputError, match="'gen' seems to tell 2 agents apart"):
        ll.read_lesion_table(frame.assign(org="best"), ones="intact", agent="org")
    assert ll.read_lesion_table(frames[0], ones="intact", elements=["A", "B"]).intact.shape == (
        8,
        2,
    )
    repeated = pd.concat(DESIGN.assign(replicate=n, score=ADDITIVE) for n in (1, 2))
    assert ll.read_lesion_table(repeated, ones="intact").intact.shape == (16, 3)


def test_covariates_come_from_either_file_and_are_no_elements(read):
    first = "id,a,b,treated\n7,1,1,0\n9,0,1,1\n4,1,0,1\n"
    second = "id,nihss,age,sex\n4,4,64,f\n7,7,67,m\n9,9,,f\n"
    table = read(first, second, covariates=["treated", "age", "sex"], deficit=True)
    assert table.covariate.values.tolist() == ["treated", "age", "sex=m"]
    np.testing.assert_array_equal(table.covariate_value, [[0, 67, 1], [1, np.nan, 0], [1, 64, 0]])
    assert table.performance.values.tolist() == [-7, -9, -4] and table.sizes["element"] == 2


PAIR = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "score": [0.0, 1.0, 2.0, 3.0]})


def test_an_agent_may_lack_an_element():
    whole = pd.concat([PAIR.assign(c=0), PAIR.assign(c=1, score=PAIR.score + 4)])
    frame = pd.concat([whole.assign(who="x"), PAIR.assign(who="y")])[["c", *PAIR, "who"]]
    table = ll.read_lesion_table(frame, ones="intact", agent="who")
    values = ll.shapley(table).transpose("agent", "element")
    np.testing.assert_allclose(values, [[4, 2, 1], [np.nan, 2, 1]])


@pytest.mark.parametrize("ids", [["1.1", "1.10"], [str(2**60), str(2**60 + 1)], ["1", "2", "2b"]])
def test_agents_whose_ids_look_like_one_number_stay_apart(ids):
    frame = pd.concat([PAIR.assign(who=each) for each in ids])
    assert ll.read_lesion_table(frame, ones="intact", agent="who").agent.values.tolist() == ids


@pytest.mark.parametrize("name", ["network", "brain_name", "seed"])
def test_networks_and_seeds_are_not_pooled(name):
    with pytest.raises(ll.InputError, match="2 agents apart"):
        ll.read_lesion_table(pd.concat(PAIR.assign(**{name: n}) for n in (7, 8)), ones="intact")


UNEVEN = pd.concat([DESIGN[:5], DESIGN[4:]], ignore_index=True).assign(score=np.arange(9) / 7)


@pytest.mark.parametrize(
    "labels", [[*"xxxxxyyyy"], [3] * 5 + [8] * 4, ["x", "", "", "", "", "y", "", "", ""]]
)
def test_agents_with_designs_of_their_own_are_not_pooled(read, labels):
    for files in (
        [csv(**UNEVEN, critter=labels)],
        [csv(**UNEVEN[list("ABC")]), csv(score=UNEVEN.score, critter=labels)],
    ):
        with pytest.raises(InputError, match="'critter' seems to tell 2 agents apart"):
            read(*files)
        assert read(*files, ignore="critter").intact.shape == (9, 3)


@pytest.mark.parametrize(
    "columns",
    [
        {"Sex": [*"mmmmmffff"]},
        {"site": [*"xxxxxyyyy"], "Patient ID": [*"abcdefghi"]},
        {"size": 2 + UNEVEN[list("ABC")].sum(axis=1)},
        {"remark": ["", "", "moved", "", "", "", "", "", ""]},
        {"steps": [12, 40, 12, 33, 51, 40, 7, 19, 88]},
    ],
)
def test_columns_that_tell_no_agents_apart_are_passed_over(read, columns):
    assert read(csv(**UNEVEN, **columns)).ignored_columns == ", ".join(columns)


def test_every_agent_may_lack_several_elements():
    frame = pd.concat([PAIR.assign(who="x"), PAIR.set_axis(["c", "d", "score"], axis=1)])
    table = ll.read_lesion_table(frame.fillna({"who": "y"}), ones="intact", agent="who")
    np.testing.assert_allclose(ll.shapley(table).sel(agent="y"), [np.nan, np.nan, 2, 1])


def test_a_total_lesion_is_not_dropped_as_a_row_of_totals():
    frame = PAIR.assign(extent=["partial", "total"] * 2)
    with pytest.raises(ll.InputError, match="line 3 begins like a row of totals"):
        ll.read_lesion_table(frame[["extent", *PAIR]], ones="intact")
    assert ll.read_lesion_table(frame, ones="intact").sizes["configuration"] == 4


@pytest.mark.parametrize("words", [["none", "left", "right", "total"], ["a", "a", "mean", "mean"]])
def test_last_rows_that_are_no_totals_are_not_dropped(read, words):
    with pytest.raises(ll.InputError, match="begins like a row of totals"):
        read(csv(lesion=words, **PAIR.assign(score=[9, 5, 4, 1])))
    assert read(csv(lesion=[*"wxyz"], **PAIR) + "Total,2,2,6\n").sizes["configuration"] == 4
