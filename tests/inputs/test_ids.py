import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import lesionlab as ll
from lesionlab.core.errors import InputError
from lesionlab.inputs import align_labels
from lesionlab.inputs.stacking import stack_agents

ID_LISTS = st.lists(
    st.lists(st.integers(-3, 400), min_size=1, max_size=5, unique=True), min_size=2, max_size=4
)


def agent(ids):
    """Each value tells which neurons it belongs to."""
    own = np.array(ids, float)
    return ll.recording(
        own * np.ones((4, 1)),
        dims=("time", "neuron"),
        neurons=ids,
        weight=1000 * own[:, None] + own,
        role=["input"] * len(ids),
    )


@settings(max_examples=15)
@given(ID_LISTS, st.booleans())
def test_aligned_agents_are_what_xarray_makes_of_their_labels(ids, lazy):
    agents = [agent(own) for own in ids]
    stacked = stack_agents(agents)
    assert stacked.sizes["neuron"] == max(map(len, ids))
    aligned = align_labels(stacked.chunk(agent=1, target=2) if lazy else stacked)
    expected = xr.concat(agents, "agent", join="outer", fill_value={"role": ""})
    xr.testing.assert_equal(aligned, expected.reindex_like(aligned))
    assert aligned.neuron.values.tolist() == sorted({each for own in ids for each in own})


def test_alignment_is_lazy_but_for_the_ids(never_compute):
    stacked = stack_agents([agent([5, 1]), agent([9])])
    lazy = stacked.assign(weight=stacked.weight.chunk(agent=1))
    assert align_labels(lazy, neurons=[9, 1]).weight.chunks == ((1, 1), (2,), (2,))


def test_a_matrix_of_results_can_be_aligned():
    noise = np.random.default_rng(0).normal(size=(300, 3))
    noise[1:, 1] += 3 * noise[:-1, 0]
    lives = [noise, noise[:, [1, 0]]]
    run = ll.recording(lives, dims=("time", "neuron"), neurons=[[-1, 57, 0], [57, -1]])
    flow = align_labels(ll.transfer_entropy(run))
    expected = ll.transfer_entropy(ll.recording(noise, dims=("time", "neuron")))[0, 1].item()
    np.testing.assert_allclose(flow.sel(source=-1, target=57), expected)
    assert flow.sel(source=0).isnull().all("target").values.tolist() == [False, True]


def test_names_that_all_agents_share_stay_labels():
    first = ll.recording([[1.0, 2.0]], dims=("time", "neuron"), neurons=["a", "b"], fitness=1)
    stacked = stack_agents([first, first.sel(neuron=["b", "a"]).drop_vars("fitness")])
    assert "neuron_id" not in stacked.coords and (stacked.activation.sel(neuron="b") == 2).all()
    np.testing.assert_array_equal(stacked.fitness, [1, np.nan])


def test_elements_of_different_agents_are_followed_by_name():
    masks = [[0, 0], [1, 0], [0, 1], [1, 1]]
    tables = [ll.lesion_table(masks, [0, 1, 2, 3], elements=list(own)) for own in ("ab", "ca")]
    results = ll.shapley(xr.DataTree(stack_agents(tables))).to_dataset()
    values = align_labels(xr.DataTree(results)).shapley
    np.testing.assert_allclose(values.sel(element=list("abc")), [[1, 2, np.nan], [2, np.nan, 1]])


def test_bad_ids_are_named():
    stacked = stack_agents([agent([5, 1]), agent([9])])
    with pytest.raises(InputError, match="No agent has the ids 4"):
        align_labels(stacked, neurons=[4])
    with pytest.raises(InputError, match="same neuron_id twice"):
        align_labels(stacked.assign_coords(neuron_id=stacked.neuron_id * 0))
    many = stack_agents([agent(list(range(n, n + 10))) for n in range(0, 3600, 120)])
    with pytest.raises(InputError, match="Select fewer agents"):
        align_labels(many.isel(agent=list(range(30)) * 110))
