import numpy as np
import pandas as pd
import pytest

import lesionlab as ll
from lesionlab.lineages.descent import line_of_descent
from lesionlab.lineages.phylogeny import write_phylogeny
from lesionlab.readers.phylogeny import read_phylogeny

TABLE = """id,ancestor_list,origin_time,destruction_time,fitness,genome
4,[NONE],0,7,0.5,abc
9,[none],0,3,0.25,abd
11,"[4, 9]",2,inf,1.5,=bd
12,[11],6,inf,2.75,
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "tree.csv").write_text(text)
        return read_phylogeny(tmp_path / "tree.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [TABLE, "Run 3\n\n" + TABLE.replace(",", ";").replace(".", ","), TABLE.replace("[none]", "[]")],
)
def test_a_standard_table_gives_parents_and_births(read, text):
    tree = read(text)
    np.testing.assert_array_equal(tree.parents, [[np.nan] * 2] * 2 + [[4, 9], [11, np.nan]])
    np.testing.assert_array_equal(tree.death, [7, 3, np.nan, np.nan])
    assert line_of_descent(tree).fitness.values.tolist() == [0.5, 1.5, 2.75]
    assert tree.genome_column.values.tolist() == ["abc", "abd", "=bd", ""]


def test_a_founder_is_its_own_ancestor_id(read):
    tree = read("id,ancestor_id\n0,0\n1,0\n2,1\n")
    assert line_of_descent(tree, 2).agent.values.tolist() == [0, 1, 2]


def test_a_table_survives_the_round_trip_and_its_text_stays_text(read, tmp_path):
    tree = read(TABLE)
    again = read(write_phylogeny(tree, tmp_path / "out.csv").read_text())
    assert again.drop_vars("genome_column").identical(tree.drop_vars("genome_column"))
    assert again.genome_column.values[2] == "'=bd"


def test_an_elite_has_one_row_and_so_has_an_unrecorded_ancestor(tmp_path):
    run = ll.recording(
        wiring=np.zeros((3, 2, 2)),
        genome_id=[5, 5, 8],
        parents=[(1, 1), (1, 1), (5, 1)],
        birth=[1, 2, 2],
        fitness=[0.5, 0.75, 2],
    )
    assert write_phylogeny(run, tmp_path / "out.csv").read_text().splitlines() == [
        "id,ancestor_list,fitness,origin_time",
        "1,[NONE],,",
        "5,[1],0.75,1",
        '8,"[5,1]",2.0,2',
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("ancestor_list", "mother"), "needs the columns id and ancestor_list"),
        (TABLE.replace("\n9,", "\n4,"), "line 3, column 'id'.*stands twice"),
        (TABLE.replace("\n9,", "\n9.5,"), "is no id"),
        (TABLE.replace("[11]", "[eleven]"), "line 5.*no list of ids"),
        (TABLE.replace('"', ""), "line 4: there are 7 cells"),
    ],
)
def test_a_bad_table_names_the_cause(read, text, message):
    with pytest.raises(ll.InputError, match=message):
        read(text)


def test_bit_strings_and_hashes_stay_text():
    codes = {"bits": ["0011", "1100"], "hash": [str(2**60), str(2**60 + 1)]}
    run = ll.read_phylogeny(pd.DataFrame({"id": [1, 2], "ancestor_id": [1, 1], **codes}))
    assert {name: run[name].values.tolist() for name in codes} == codes
