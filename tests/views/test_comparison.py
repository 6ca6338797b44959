import networkx
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.stats import spearmanr

import lesionlab as ll
from lesionlab.core.errors import InputError
from lesionlab.information.measures import transfer_entropy
from lesionlab.lesions.designs import make_design
from lesionlab.lesions.fca.fitting import fca
from lesionlab.testing.activity import labelled
from lesionlab.views.comparison import compare_views

SIZE = 8


@pytest.fixture
def brains():
    rng = np.random.default_rng(0)
    weight = rng.normal(0, 0.3, (3, SIZE, SIZE)) * (rng.random((3, SIZE, SIZE)) < 0.6)
    values = rng.normal(size=(3, 600, SIZE))
    for step in range(1, 600):
        values[:, step] += np.einsum("as,ast->at", values[:, step - 1], weight)
    labels = {"source": range(SIZE), "target": range(SIZE), "birth": ("agent", [0, 5, 9])}
    return xr.Dataset(
        {"activation": labelled(values), "weight": (("agent", "source", "target"), weight)}, labels
    )


@pytest.fixture
def contribution():
    values = np.random.default_rng(1).normal(size=(3, SIZE))
    return xr.DataArray(values, {"agent": range(3), "element": range(SIZE)})


def test_neuron_scores_and_correlations(brains, contribution):
    found = compare_views(brains, contribution, corrected=False).isel(agent=1)
    brain = brains.isel(agent=1)
    strength, scores = abs(brain.weight.values), found.view_score
    graph = networkx.DiGraph(np.divide(1, strength, out=strength * 0, where=strength > 0))
    paths = networkx.edge_betweenness_centrality(graph, normalized=False, weight="weight")
    expected = {
        "weight": strength.sum(axis=1),
        "drive": strength.sum(axis=1) * brain.activation.values.std(axis=0),
        "degree": (strength > 0).sum(axis=1),
        "betweenness": [sum(paths[link] for link in graph.out_edges(node)) for node in graph],
        "transfer_entropy": transfer_entropy(brain).sum("target"),
    }
    for view, values in expected.items():
        assert_allclose(scores.sel(view=view), values)
        correlation = spearmanr(values, abs(contribution[1])).statistic
        assert_allclose(found.view_correlation.sel(view=view), correlation)


def test_planted_synapses_from_lesions_to_correlations(brains):
    brain = brains.isel(agent=0)
    sources, targets = np.nonzero(brain.weight.values * (1 - np.eye(SIZE)))
    ends, dims = np.eye(SIZE), ("element", "neuron")
    intact = make_design("random", len(sources), budget=300)
    table = xr.Dataset(
        {
            "intact": (("configuration", "element"), intact),
            "performance": ("configuration", intact @ abs(brain.weight.values[sources, targets])),
            "element_member": (dims, ends[sources] + ends[targets]),
            "element_source": (dims, ends[sources]),
            "element_target": (dims, ends[targets]),
        }
    )
    found = compare_views(brain, fca(table), elements=table, estimator="gaussian")
    assert found.view_correlation.sel(view="weight") > 0.99
    assert found.view_correlation.sel(view="transfer_entropy") > 0.7
    assert found.status.sel(view="degree") == "all elements tie"


def test_groups_sum_their_members_and_padding_is_left_out(brains, contribution):
    members = xr.DataArray(
        np.repeat(np.eye(4), 2, axis=1), {"element": list("abcd"), "neuron": range(SIZE)}
    )
    fits = xr.Dataset(
        {"contribution": ("element", [0.1, 0.4, np.nan, 0.2]), "element_member": members}
    )
    found, singly = compare_views(brains, fits), compare_views(brains, contribution)
    assert_allclose(found.view_score, singly.view_score.coarsen(element=2).sum())
    assert (found.view_elements == 3).all()
    wide = dict.fromkeys(("neuron", "source", "target"), range(11))
    xr.testing.assert_allclose(
        compare_views(brains.reindex(wide), fits.reindex(neuron=range(11))), found
    )


def test_agents_and_elements_align_by_label(brains, contribution):
    whole = compare_views(brains, contribution)
    some = compare_views(brains, contribution.isel(agent=[2, 0], element=slice(None, None, -1)))
    xr.testing.assert_allclose(some.view_correlation, whole.view_correlation.sel(agent=[0, 2]))
    for one in (
        compare_views(brains, contribution[1]),
        compare_views(brains.sel(agent=1), contribution),
    ):
        xr.testing.assert_allclose(one, whole.sel(agent=1))
    with pytest.raises(InputError, match="no agent in common"):
        compare_views(brains, contribution.assign_coords(agent=[7, 8, 9]))
    with pytest.raises(InputError, match="elements="):
        compare_views(brains, contribution.assign_coords(element=list("abcdefgh")))


def test_a_short_life_keeps_the_structural_views(brains, contribution):
    found = compare_views(brains.isel(time=[0]), contribution).isel(agent=0)
    assert found.view[found.status == "ok"].values.tolist() == ["weight", "degree", "betweenness"]


def test_laziness(brains, contribution, never_compute):
    assert compare_views(brains.chunk(agent=1), contribution.chunk(agent=2)).view_correlation.chunks


def test_tasks_chunks_and_workers(brains, contribution, on_workers):
    tasks = xr.concat([contribution, -contribution], "task")
    found = compare_views(brains.chunk(agent=1), tasks.chunk(agent=2), signed=True).compute()
    xr.testing.assert_identical(found, compare_views(brains, tasks, signed=True))
    assert_allclose(found.view_correlation.sum("task"), 0, atol=1e-12)


def test_numbered_elements_are_not_taken_for_neurons_where_they_could_be_synapses(
    brains, contribution
):
    with pytest.raises(InputError, match="Pass elements="):
        compare_views(brains.assign(synapse_weight=("synapse", np.ones(SIZE))), contribution)
    with pytest.raises(InputError, match="whole lesion table"):
        compare_views(brains, contribution, elements=contribution)


def test_elements_and_neurons_match_by_each_agents_own_ids():
    run = ll.recording(
        weight=[{(-1, 0): 1.0, (7, 0): 3.0, (0, 7): 2.0}, {(9, 0): 1.0, (-1, 9): 4.0, (0, 9): 2.0}]
    )
    ids = [["7", "-1", "0"], ["0", "9", "-1"]]
    contribution = xr.DataArray(
        [[0.3, 0.1, 0.2], [0.2, 0.1, 0.4]],
        {"agent": run.agent, "element": range(3), "element_id": (("agent", "element"), ids)},
        ("agent", "element"),
    )
    found = compare_views(run, contribution).sel(view="weight")
    assert_allclose(found.view_score, [[3, 1, 2], [2, 1, 4]])
    assert_allclose(found.view_correlation, 1)
    aligned = compare_views(run, ll.align_labels(contribution)).sel(view="weight")
    assert_allclose(aligned.view_score.sel(element="9"), [np.nan, 1])


def test_plain_weights_and_contributions():
    found = compare_views(np.diag([1.0, -3.0, 2.0]), [0.1, 0.6, 0.3])
    assert found.view_correlation.sel(view="weight") == 1


def outgoing_weight(agent, kept):
    return np.abs(agent.weight.values * kept).sum()


@pytest.mark.parametrize("elements", ["neurons", "synapses"])
def test_analyse_compares_the_views_of_ones_own_lesions(elements, tmp_path):
    rng = np.random.default_rng(0)
    weights = [
        {(first + node, first + (node + 1) % size): rng.uniform(1, 5) for node in range(size)}
        for first, size in [(10, 4), (20, 5)]
    ]
    with ll.ArchiveWriter(tmp_path / "run.zarr") as writer:
        writer.append(ll.recording(weight=weights))
    paths = [tmp_path / f"{name}.zarr" for name in ("run", "lesions", "results")]
    table = ll.lesion(*paths[:2], evaluate=outgoing_weight, elements=elements)
    stored = ll.analyse(paths[0], paths[2], lesions=paths[1], only=["views"])["views"]
    assert_allclose(stored["view_correlation"].sel(view="weight"), 1)
    found = compare_views(ll.open_archive(paths[0]), ll.fca(table), elements=table)
    assert_allclose(found.view_correlation.sel(view="weight"), 1)
