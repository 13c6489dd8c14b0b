"""What every entry of the registry must do."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.optim.swa_utils import update_bn

from offnormal import nets
from offnormal.core.training import Training
from offnormal.nets import resnet
from offnormal.nets.examples import Examples
from offnormal.nets.export import export
from offnormal.nets.loop import train_network
from offnormal.nets.network import outputs_of

every_entry = pytest.mark.parametrize("entry", list(nets.REGISTRY.values()), ids=lambda entry: entry.name)
# An export takes seconds, and these hold no layer that a larger relative lacks.
REPEATS = {
    "dmcan", "dmc-bigrun", "dca-bigrun", "cnn-gru", "mrcnn", "cnn", "resnet18", "resnet34", "resnet50", "resnet34-cbam",
    "bi-lstm", "mam-net-detect", "mam-net-identify", "mam-net-locate",
}  # fmt: skip


def widths(entry, channels, classes):
    if entry.task == "process":
        return [classes]
    return [{"detect": 2, "identify": classes, "locate": channels + 1}[head] for head in entry.heads]


def separable(entry, count, seed):
    """Half of the windows have a raised first channel: class 1 of every output."""
    rng = np.random.default_rng(seed)
    raised = np.arange(count) % 2
    windows = rng.normal(0.3, 0.002, (count, 3, 40))
    windows[:, 0] += raised[:, None]
    return Examples(windows, np.column_stack([raised] * len(widths(entry, 3, 2))))


@every_entry
def test_it_takes_any_number_of_channels_and_any_window(entry):
    for channels, length, classes in [(1, 4, 2), (9, 13, 7), (33, 18, 18)]:
        with torch.device("meta"):
            net = nets.create(entry.name, channels=channels, length=length, classes=classes)
        with torch.no_grad():  # only the shapes count, so the weights are never filled
            outputs = outputs_of(net.to_empty(device="cpu").eval()(torch.zeros(2, channels, length)))
        assert [tuple(output.shape) for output in outputs] == [(2, width) for width in widths(entry, channels, classes)]


@pytest.mark.parametrize("name", [one.name for one in nets.REGISTRY.values() if one.recipe.inputs == "sensor planes"])
def test_a_sensor_network_takes_the_planes_of_its_recipe(name):
    with torch.device("meta"):
        net = nets.create(name, channels=3, length=9, classes=6, planes=5)
    with torch.no_grad():
        outputs = net.to_empty(device="cpu").eval()(torch.zeros(2, 15, 9))
    assert [output.shape[1] for output in outputs] == widths(nets.entry(name), 3, 6)


@every_entry
def test_every_parameter_gets_a_gradient(entry):
    torch.manual_seed(0)
    net = nets.create(entry.name, channels=5, length=16, classes=3)
    sum(output.square().sum() for output in outputs_of(net(torch.randn(8, 5, 16)))).backward()
    assert [name for name, weights in net.named_parameters() if weights.grad is None or not weights.grad.any()] == []


@every_entry
def test_it_learns_a_separable_task_and_its_graph_agrees(entry, monkeypatch):
    if entry.name != "mam-net":  # its eleven relatives repeat its blocks, so one of each kind will do
        monkeypatch.setattr(resnet, "BLOCKS", dict.fromkeys(resnet.BLOCKS, (2, 1, 1, 1)))
    large = nets.count_parameters(entry.name, channels=3, length=40, classes=2) > 5e5
    recipe = replace(entry.recipe, epochs=9 if large else 25, learning_rate=1e-3 if large else 3e-3)
    recipe = replace(recipe, schedule="constant", bfloat16=False)  # the same arithmetic on every processor
    recipe = replace(recipe, inputs="plain", healthy_noise=0)  # planes would magnify the noise of so few windows
    count = 8 if large else 32  # on 8 windows, 25 epochs now and then learn the noise
    examples, test = separable(entry, count, 0), separable(entry, 10, 1)
    net = train_network(entry.name, examples, None, classes=2, recipe=recipe, training=Training(device="cpu")).net
    # So few steps leave batch norm's averages behind, and those of 8 windows are too rough for a deep network.
    update_bn([torch.tensor(separable(entry, 64, 2).values).float()], net)
    with torch.no_grad():
        expected = outputs_of(net(torch.tensor(test.values, dtype=torch.float32)))
    for logits, true in zip(expected, test.targets.T, strict=True):
        assert logits.argmax(1).tolist() == true.tolist()
    if entry.name not in REPEATS:
        graph = export(net, examples.values[:3])
        outputs = graph(test.values)
        assert [output.shape for output in graph(test.values[:0])] == [output[:0].shape for output in outputs]
        for output, logits in zip(outputs, expected, strict=False):
            np.testing.assert_allclose(output, logits, atol=1e-4, rtol=1e-4)
