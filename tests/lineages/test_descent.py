import numpy as np
import pytest
import xarray as xr

import lesionlab as ll
from lesionlab.lineages.descent import line_of_descent


def family(**facts):
    return ll.recording(wiring=np.zeros((len(facts["parents"]), 2, 2)), **facts)


SEXUAL = family(
    agents=[10, 11, 12, 13, 14, 15],
    parents=[(), (), (10, 11), (11,), (12, 13), (13, 12)],
    birth=[0, 0, 1, 1, 2, 2],
    fitness=[9, 0, 0, 0, 2, 1],
)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [10, 12, 14]),
        ({"parent": 1}, [11, 13, 14]),
        ({"agent": 15}, [11, 13, 15]),
        ({"agent": 10}, [10]),
    ],
)
def test_the_line_does_not_depend_on_the_order_of_agents(options, expected):
    for run in (SEXUAL, SEXUAL.isel(agent=[4, 0, 5, 3, 1, 2]).chunk(agent=2)):
        assert line_of_descent(run, **options).agent.values.tolist() == expected


def test_an_elite_is_on_the_line_in_each_of_its_generations():
    run = family(
        agents=range(7),
        genome_id=[1, 2, 2, 3, 2, 4, 4],
        parents=[(), (), (), (1,), (), (2,), (2,)],
        birth=[0, 0, 1, 1, 2, 2, 3],
    )
    assert line_of_descent(run).agent.values.tolist() == [1, 2, 5, 6]


def test_each_run_has_its_own_line():
    other = SEXUAL.assign(fitness=-SEXUAL.fitness)
    lines = line_of_descent(xr.concat([SEXUAL, other], "run"))
    assert [lines.agent.values[row].tolist() for row in lines.present.values] == [
        [10, 12, 14],
        [11, 13, 15],
    ]


def test_a_line_that_stops_short_says_so():
    line = line_of_descent(SEXUAL.drop_sel(agent=10))
    assert line.agent.values.tolist() == [12, 14] and not line.reaches_founder


@pytest.mark.parametrize(
    ("run", "options", "message"),
    [
        (SEXUAL.drop_sel(agent=12), {}, "parent of agent 14 was not recorded"),
        (SEXUAL.drop_vars("parents"), {}, "no variable 'parents'"),
        (SEXUAL, {"agent": 3}, "no agent 3"),
        (SEXUAL, {"parent": 2}, "at most 1"),
        (family(agents=[0, 1], parents=[(1,), (0,)], birth=0), {}, "its own ancestor"),
    ],
)
def test_a_line_that_cannot_be_followed_names_the_cause(run, options, message):
    with pytest.raises(ll.InputError, match=message):
        line_of_descent(run, **options)
