"""What only a GPU can show. These tests are skipped without one."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from offnormal import nets
from offnormal.core.training import Training
from offnormal.nets.examples import Examples
from offnormal.nets.export import export
from offnormal.nets.loop import choose_device, train_network
from offnormal.nets.precision import stated_precision

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device")


def examples(name, seed):
    """Windows of four channels. In a faulty one, the first channel reads half as much."""
    rng = np.random.default_rng(seed)
    faulty = np.arange(256) % 2
    windows = rng.normal(10, 0.2, (256, 4, nets.entry(name).window))
    windows[faulty == 1, 0] /= 2
    return Examples(windows, np.tile(faulty[:, None], len(nets.HEADS)) if name == "mam-net" else faulty)


def train(name, recipe="tuned", draw=None, **training):
    recipe = replace(nets.entry(name).recipe_called(recipe), epochs=8)
    training = Training(device="cuda", **training)
    return train_network(
        name, draw or examples(name, 0), examples(name, 99), classes=2, recipe=recipe, training=training
    )


def test_auto_takes_the_gpu():
    assert choose_device("auto").type == "cuda"


@pytest.mark.parametrize("recipe", ["printed", "tuned"])
@pytest.mark.parametrize("name", ["dmca-bigrun", "mam-net"])
def test_a_paper_s_network_learns_on_the_gpu_and_answers_on_the_cpu(name, recipe):
    net, test = train(name, recipe).net, examples(name, 1)
    logits = net(torch.tensor(test.values, dtype=torch.float32))
    answers = (logits[0] if name == "mam-net" else logits).argmax(1).numpy()
    assert (answers == np.arange(256) % 2).mean() > 0.95
    assert export(net, test.values[:2])


def test_an_interrupted_fit_goes_on_from_its_last_epoch(tmp_path):
    drawn = []

    def draw(epoch):
        drawn.append(epoch)
        if drawn == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return examples("dmca-bigrun", epoch)

    with pytest.raises(KeyboardInterrupt):
        train("dmca-bigrun", draw=draw, checkpoints=tmp_path)
    resumed = train("dmca-bigrun", draw=draw, checkpoints=tmp_path)
    assert drawn[4:] == [0, 3, 4, 5, 6, 7]
    assert len(resumed.epochs) == 8


def test_training_leaves_the_caller_s_generator_alone():
    before = torch.cuda.get_rng_state()
    train("dmca-bigrun", seed=5)
    assert torch.equal(before, torch.cuda.get_rng_state())


def test_a_convolution_is_as_exact_as_float32():
    torch.manual_seed(0)
    layer, x = nn.Conv2d(64, 64, 3), torch.randn(32, 64, 20, 20)
    exact = layer.double()(x.double())
    with stated_precision(layer):
        error = layer.float().cuda()(x.cuda()).cpu() - exact
    assert error.norm() / exact.norm() < 1e-5  # TF32 gives about 3e-4


def test_a_recurrent_layer_stays_in_float32_under_autocast():
    layer = nn.LSTM(4, 8).cuda()
    with stated_precision(layer), torch.autocast("cuda", torch.bfloat16):
        assert layer(torch.zeros(5, 2, 4, dtype=torch.bfloat16, device="cuda"))[0].dtype == torch.float32
