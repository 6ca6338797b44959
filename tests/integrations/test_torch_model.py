import copy

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import lesionlab as ll

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402

from lesionlab.integrations.torch import TorchModel  # noqa: E402


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def single_lesions(net, data, elements, **options):
    model = TorchModel(net, lambda net: net(data).square().mean(), elements, **options)
    return ll.run_lesions(model, design="single").performance.values


def edited(net, data, edit):
    """The score of a copy whose weights are changed by hand."""
    net = copy.deepcopy(net).eval()
    with torch.no_grad():
        edit(net)
        return net(data).square().mean().item()


def test_units_channels_and_layers_equal_edits_of_the_next_weights():
    net = nn.Sequential(
        nn.Conv1d(2, 3, 2), nn.Tanh(), nn.Conv1d(3, 2, 1), nn.Linear(4, 5), nn.Linear(5, 1)
    )
    data = torch.randn(6, 2, 5)
    found = single_lesions(net, data, {"1": "channels", "3": "units", "2": "layer"})
    expected = [
        edited(net, data, lambda net: None),
        *(edited(net, data, lambda net, n=n: net[2].weight[:, n].zero_()) for n in range(3)),
        *(edited(net, data, lambda net, n=n: net[4].weight[:, n].zero_()) for n in range(5)),
        edited(net, data, lambda net: net[3].weight.zero_()),
    ]
    assert_allclose(found, expected, rtol=1e-5)


def transformer():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    net = nn.Sequential(nn.TransformerEncoder(layer, 2), nn.Linear(8, 1))
    return net, torch.randn(5, 3, 8)


def test_heads_equal_edits_of_their_values_and_a_block_is_skipped():
    net, data = transformer()

    def silence(layer, head):
        rows = slice(16 + 4 * head, 20 + 4 * head)
        return lambda net: net[0].layers[layer].self_attn.in_proj_weight[rows].zero_()

    found = single_lesions(net, data, {"0.layers.*.self_attn": "heads", "0.layers.1": "block"})
    expected = [edited(net, data, silence(layer, head)) for layer in (0, 1) for head in (0, 1)]
    skipped = edited(net, data, lambda net: net[0].layers.pop(1))
    assert_allclose(found[1:], [*expected, skipped], rtol=1e-4)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.attend = nn.MultiheadAttention(6, 3)
        nn.init.normal_(self.attend.out_proj.bias)

    def forward(self, data):
        return self.attend(data, data, data)[0]


@pytest.mark.parametrize(
    ("make", "elements"),
    [
        (Attention, {"attend": "heads"}),
        (lambda: nn.Sequential(nn.Tanh(), nn.Linear(6, 2)), {"1": ("heads", 3)}),
        (lambda: nn.Sequential(nn.Tanh(), nn.Linear(6, 2)), {"0": "units"}),
    ],
)
def test_a_mean_keeps_the_mean_of_a_linear_readout_and_removes_its_variance(make, elements):
    data = torch.randn(7, 4, 6) + 1

    def evaluate(net):
        return {"mean": net(data)[..., 0].mean(), "spread": net(data)[..., 0].std()}

    scores = ll.run_lesions(TorchModel(make(), evaluate, elements, method="mean")).performance
    assert_allclose(scores[:, 0], scores[-1, 0].item(), atol=1e-6)
    assert scores[0, 1] < 1e-6 < 1e-3 < scores[-1, 1]


def test_the_module_is_left_as_it_was_after_an_error():
    net, data = transformer()
    before, state, calls = copy.deepcopy(net.state_dict()), torch.get_rng_state(), []

    def evaluate(net):
        calls.append(net(data))
        return 1 / (len(calls) < 2)

    model = TorchModel(net, evaluate, {"0.layers.0.self_attn": "heads", "1": ("heads", 2)})
    with pytest.raises(ZeroDivisionError):
        ll.run_lesions(model)
    torch.testing.assert_close(net.state_dict(), before, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), state)
    for each in net.modules():
        assert each.training and not each._forward_hooks and not each._forward_pre_hooks


def test_configurations_share_their_random_numbers_and_submodules_are_groups():
    net = nn.Sequential(nn.Identity(), nn.Identity())
    model = TorchModel(
        net, lambda net: net(torch.ones(3)).sum() + torch.rand(()), {"0": "units", "1": "units"}
    )
    table = ll.run_lesions(model, ["0", "1[2]"], design="single", repeats=3).repeat_performance
    assert_allclose(table[1:] - table[0], [[-3] * 3, [-1] * 3], atol=1e-6)
    assert len(np.unique(table[0])) == 3


def test_a_module_is_built_from_each_agent():
    def build(agent):
        net = nn.Sequential(nn.Linear(1, agent.sizes["gene"], bias=False))
        net[0].weight.data = torch.tensor(agent.genome.values[:, None], dtype=torch.float32)
        return net

    agents = xr.Dataset({"genome": (("agent", "gene"), [[1, 2, np.nan], [3, 4, 5]])})
    model = TorchModel(build, lambda net: net(torch.ones(1)).sum(), {"0": "units"})
    scores = ll.lesion(agents, model=model, design="single").performance
    assert_allclose(scores, [[3, 2, 1, np.nan], [12, 9, 8, 7]])


def test_the_input_of_a_whole_attention_module_is_not_taken_for_its_heads():
    class SelfAttention(nn.Sequential):
        pass

    net = nn.Sequential(SelfAttention(nn.Linear(4, 4), nn.Linear(4, 4)))
    with pytest.raises(ll.InputError, match="output projection"):
        TorchModel(net, lambda net: net(torch.ones(4)).sum(), {"0": ("heads", 2)})


@pytest.mark.parametrize(
    ("elements", "message"),
    [
        ({"attention": "heads"}, "No submodule is named"),
        ({"1": "heads"}, "output projection"),
        ({"1": "neurons"}, "must be one of"),
        ({"1": ("heads", 3)}, "does not divide"),
        ({"1": "block"}, "cannot be a block"),
        ({"0.layers.0.self_attn.out_proj": "units"}, "never calls"),
    ],
)
def test_refusals(elements, message):
    with pytest.raises(ll.InputError, match=message):
        single_lesions(*transformer(), elements)
