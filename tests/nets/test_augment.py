import numpy as np
import pytest
import torch

from offnormal.core.training import Training
from offnormal.nets import Recipe
from offnormal.nets.augment import Augmentation, random_faults
from offnormal.nets.examples import Examples
from offnormal.nets.loop import train_network


def plant():
    """Health, a large step, a small step, a ramp and a random swing, all in the first channel. The last is constant."""
    rng, rows = np.random.default_rng(0), 1000
    added = [0, 5, 0.5, np.linspace(0, 9, rows), rng.normal(0, 4, rows)]
    values = 50 + rng.normal(size=(5 * rows, 3)) * [1, 1, 0]
    values[:, 0] += np.concatenate([np.broadcast_to(one, rows) for one in added])
    return Examples(values[:, :, None], np.repeat(np.arange(5), rows))


def test_only_a_fault_that_swings_about_the_healthy_mean_is_scaled_and_sometimes_mirrored():
    examples = plant()
    windows, classes = torch.tensor(examples.values).float(), torch.tensor(examples.targets)
    torch.manual_seed(0)
    made = Augmentation(Recipe(fault_scaling=0.4), examples, torch.device("cpu"))(windows, classes)
    assert torch.equal(made[classes < 4], windows[classes < 4])
    centre = windows[classes == 0, 0].mean()
    sizes = ((made - centre) / (windows - centre))[classes == 4, 0]
    assert (sizes < 0).float().mean().item() == pytest.approx(0.25, abs=0.05)
    assert sizes.abs().log().std().item() == pytest.approx(0.4, abs=0.05)


def test_two_faults_that_mirror_each_other_stay_apart():
    def pulses(seed):
        rng, classes = np.random.default_rng(seed), np.arange(600) % 3
        windows = rng.normal(size=(600, 1, 8))
        windows[np.arange(600), 0, rng.integers(8, size=600)] += np.array([0, 20, -20])[classes]
        return Examples(windows, classes)

    assert random_faults(pulses(0)).tolist() == [1, 2]
    recipe = Recipe(epochs=8, learning_rate=0.01, schedule="one-cycle", fault_scaling=0.4)
    net = train_network("mrcnn", pulses(0), None, classes=3, recipe=recipe, training=Training(device="cpu")).net
    answers = net(torch.tensor(pulses(1).values).float()).argmax(1).numpy()
    assert (answers == pulses(1).targets).mean() > 0.95
