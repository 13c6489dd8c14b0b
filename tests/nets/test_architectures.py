import numpy as np
import onnx
import pytest
import torch

from offnormal import nets
from offnormal.nets.dmca_bigrun import Depthwise
from offnormal.nets.export import export
from offnormal.nets.inputs import ProcessPlanes
from offnormal.nets.layers import conv2d
from offnormal.nets.network import Network


def test_mam_net_has_the_sizes_of_its_table_6():
    net = nets.create("mam-net", channels=14, length=75, classes=6).eval()
    (resnet, lstm), fusion = net.encoder
    x = window = torch.rand(1, 14, 75)
    sizes = {}
    for name, layer in resnet.named_children():
        x = layer(x)
        sizes[name] = tuple(x.shape[1:])
    assert sizes == {
        "image": (1, 75, 14),
        "conv1": (64, 75, 14),
        "pool": (64, 38, 7),
        "conv2": (64, 38, 7),
        "conv3": (128, 19, 4),
        "conv4": (256, 10, 2),
        "conv5": (512, 5, 1),
        "gap": (512,),
    }
    assert [len(stage) for stage in resnet[3:7]] == [3, 4, 6, 3]
    assert lstm(window).shape == (1, 512)
    assert fusion.weight.shape == (1024, 1024)
    linear = [[tuple(p.shape) for p in head.parameters() if p.dim() == 2] for head in net.heads.values()]
    assert linear == [[(512, 1024), (outputs, 512)] for outputs in (2, 6, 15)]


def test_the_pooling_mix_is_learned_though_its_column_is_split_off():
    torch.manual_seed(0)
    attention = nets.create("dmca-bigrun", channels=9, length=32, classes=7).attention
    attention(torch.randn(16, 30, 8)).square().sum().backward()
    assert attention.mix.softmax(0).tolist() == [0.5, 0.5]
    assert attention.mix.grad.abs().min() > 1e-4


def test_the_graph_of_dmca_bigrun_also_gives_its_attention_and_each_channel_s_contribution():
    windows = np.random.default_rng(0).normal(size=(5, 9, 30))
    layers = nets.create("dmca-bigrun", channels=27, length=30, classes=7)
    graph = export(Network(ProcessPlanes(windows), layers, windows), windows)
    names = [output.name for output in onnx.load_from_string(graph.onnx).graph.output]
    assert names == ["logits_0", "attention", "contributions"]
    logits, attention, contributions = graph(5 * windows)
    assert (logits.shape, attention.shape, contributions.shape) == ((5, 7), (5, 8), (5, 9))
    assert np.array([attention.sum(axis=1), contributions.sum(axis=1)]) == pytest.approx(1, abs=1e-5)


def test_the_sensitivity_is_the_gradient_of_the_attended_energy_of_the_stem():
    net, x = nets.create("dmca-bigrun", channels=3, length=14, classes=4), torch.randn(6, 3, 14, requires_grad=True)
    net(3 * x)  # so that batch norm has a scale of its own
    logits, attention, sensitivity = net.eval().explain(x)
    energy = net.stem(x).square() * attention.detach().repeat_interleave(4, 1)[:, None, :14]
    torch.testing.assert_close(sensitivity, torch.autograd.grad(energy.sum() / 2, x)[0])
    assert torch.equal(logits, net(x))


def test_the_attention_of_mam_net_is_a_share_on_each_two_rows():
    net, windows = nets.create("mam-net", channels=3, length=20, classes=6).eval(), torch.rand(2, 3, 20)
    logits, attention, _ = net.explain(windows)
    assert all(torch.equal(*pair) for pair in zip(logits, net(windows), strict=True))
    assert attention.shape == (2, 10) and attention.sum(1).tolist() == pytest.approx([1, 1])


def test_even_kernels_keep_the_two_paths_aligned():
    net = nets.create("dmca-bigrun", channels=3, length=13, classes=4, coarse=(16, 7), fine=4, hidden=32)
    assert net(torch.rand(2, 3, 13)).shape == (2, 4)


@pytest.mark.parametrize("kernel", [4, 17])
def test_a_depthwise_convolution_is_the_same_in_training_and_in_use(kernel):
    layer, x = Depthwise(6, kernel), torch.rand(3, 6, 32)
    torch.testing.assert_close(layer.train()(x), layer.eval()(x))


def test_the_literal_reading_sees_the_newest_row_alone():
    net = nets.create("dmca-bigrun-row", channels=9, length=4, classes=3).eval()
    windows = torch.rand(2, 9, 4)
    assert torch.equal(net(windows), net(windows[:, :, -1:]))


@pytest.mark.parametrize(("kernel", "stride"), [(1, 2), (3, 1), (3, 2), (7, 1)])
def test_the_shortcut_for_a_map_one_column_wide_is_the_whole_convolution(kernel, stride):
    conv, x = conv2d(4, 6, kernel, stride)[0], torch.randn(2, 4, 9, 1)
    torch.testing.assert_close(conv(x), torch.nn.Conv2d.forward(conv, x))
