from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from offnormal import nets
from offnormal.core.errors import InputError
from offnormal.core.training import Training
from offnormal.nets.examples import Examples
from offnormal.nets.export import export
from offnormal.nets.inputs import Inputs
from offnormal.nets.loop import choose_device, train_network
from offnormal.nets.network import Network
from offnormal.nets.precision import stated_precision

RECIPE = nets.Recipe(epochs=5, batch=16, optimizer="adamp", schedule="step", decay_every=2, learning_rate=0.01)


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    def build(channels, length, classes):
        layers = nn.Conv1d(channels, 4, 3, padding=1), nn.BatchNorm1d(4), nn.Flatten(), nn.Dropout(0.2)
        return nn.Sequential(*layers, nn.Linear(4 * length, classes))

    monkeypatch.setitem(nets.REGISTRY, "tiny", nets.Entry("tiny", build, "process", recipe=RECIPE))


def examples(seed=0, count=65, shift=1.0, share=0.5):
    rng = np.random.default_rng(seed)
    targets = (rng.random(count) < share).astype(int)
    return Examples(rng.normal(size=(count, 2, 4)) + shift * targets[:, None, None], targets)


def train(train=examples, validation=None, *, recipe=None, balanced=False, **training):
    validation, training = validation or examples(99), Training(**{"device": "cpu"} | training)
    return train_network("tiny", train, validation, classes=2, recipe=recipe, balanced=balanced, training=training)


def same(one, other):
    weights = zip(one.net.state_dict().values(), other.net.state_dict().values(), strict=True)
    return one.epochs == other.epochs and all(torch.equal(*pair) for pair in weights)


def interrupted_at(stop):
    def draw(epoch):
        if epoch == stop:
            raise KeyboardInterrupt
        return examples(epoch)

    return draw


def test_a_seed_reproduces_the_network_and_leaves_the_caller_s_generator_alone():
    before = torch.get_rng_state()
    assert same(train(seed=1), train(seed=1))
    assert not same(train(seed=1), train(seed=2))
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("optimizer", ["adam", "adamp"])
def test_an_interrupted_fit_resumes_exactly(tmp_path, optimizer):
    recipe, drawn = replace(RECIPE, optimizer=optimizer), []
    with pytest.raises(KeyboardInterrupt):
        train(interrupted_at(3), recipe=recipe, checkpoints=tmp_path)
    resumed = train(lambda epoch: drawn.append(epoch) or examples(epoch), recipe=recipe, checkpoints=tmp_path)
    assert drawn == [0, 3, 4]
    assert same(resumed, train(recipe=recipe))
    assert same(resumed, train(interrupted_at(1), recipe=recipe, checkpoints=tmp_path))


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"epochs": 4},
        {"balanced": True},
        {"recipe": replace(RECIPE, label_smoothing=0.1)},
        {"train": examples(7)},
        {"validation": examples(8)},
    ],
)
def test_a_checkpoint_is_not_taken_up_by_another_fit(tmp_path, change):
    with pytest.raises(KeyboardInterrupt):
        train(interrupted_at(3), checkpoints=tmp_path)
    assert same(train(checkpoints=tmp_path, **change), train(**change))


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: b"hello"])
def test_a_damaged_checkpoint_is_named(tmp_path, damage):
    train(checkpoints=tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=f"{path.name} is damaged"):
        train(checkpoints=tmp_path)


def test_it_stops_when_validation_stops_improving_and_keeps_the_best_epoch():
    contrary = examples(99, shift=-1.0)
    trained = train(validation=contrary, recipe=replace(RECIPE, epochs=50, patience=3))
    assert len(trained.epochs) == trained.best + 3 < 50
    answers = trained.net(torch.tensor(contrary.values, dtype=torch.float32)).argmax(1).numpy()
    best = max(epoch["validation_accuracy"] for epoch in trained.epochs)
    assert (answers == contrary.targets).mean() == pytest.approx(best, abs=1e-5)


def test_a_plateau_does_not_stop_it_before_its_least_epochs():
    trained = train(validation=examples(99, shift=-1.0), recipe=replace(RECIPE, epochs=50, patience=1, least_epochs=9))
    assert trained.best + 1 < len(trained.epochs) == 9


def test_balancing_finds_a_rare_class():
    rare = torch.tensor(examples(5, 300, shift=0.5, share=1).values, dtype=torch.float32)
    train_set, validation = examples(0, 1000, 0.5, 0.03), examples(1, 1000, 0.5, 0.03)
    plain, balanced = (train(train_set, validation, balanced=flag, epochs=2).net(rare).argmax(1) for flag in (0, 1))
    assert plain.float().mean() < 0.3 < 0.6 < balanced.float().mean()


def test_windows_gathered_from_rows_equal_those_cut_beforehand():
    rows, ends = np.random.default_rng(0).normal(size=(80, 2)), np.arange(3, 80, 2)
    cut = np.array([rows[end - 3 : end + 1].T for end in ends])
    assert same(train(Examples(rows, ends % 3 % 2, ends, 4)), train(Examples(cut, ends % 3 % 2)))


def test_the_bar_goes_to_standard_error_and_only_when_asked(capsys):
    export(train().net, examples().values[:1])
    assert capsys.readouterr() == ("", "")
    train(progress=True)
    output, errors = capsys.readouterr()
    assert not output and "kept epoch" in errors


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"device": "abacus"}, "device 'abacus'"),
        ({"device": "cuda:99"}, "device 'cuda:99'"),
        ({"epochs": 0}, "one epoch"),
        ({"train": examples(count=1)}, "two windows"),
        ({"train": examples(shift=np.nan)}, "not a number"),
    ],
)
def test_what_cannot_be_trained_gets_a_clear_error(arguments, message):
    with pytest.raises(InputError, match=message):
        train(**arguments)


def test_auto_passes_over_a_gpu_that_cannot_be_used(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert torch.ones(1, device=choose_device("auto")).item() == 1


@pytest.mark.parametrize("bfloat16", [False, True])
def test_only_training_is_mixed_and_only_where_the_recipe_says(monkeypatch, bfloat16):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    seen, module = set(), nn.Sequential(nn.Flatten(), nn.Linear(8, 2))
    module.register_forward_hook(lambda layer, given, made: seen.add((layer.training, made.dtype)))
    nets.REGISTRY["tiny"] = replace(nets.REGISTRY["tiny"], build=lambda **sizes: module)
    train(recipe=replace(RECIPE, bfloat16=bfloat16), epochs=1)
    assert seen == {(True, torch.bfloat16 if bfloat16 else torch.float32), (False, torch.float32)}


def test_training_turns_tf32_off_and_puts_the_caller_s_setting_back():
    operators = torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn
    before, seen = [one.fp32_precision for one in operators], set()
    module = nn.Sequential(nn.Flatten(), nn.Linear(8, 2))
    module.register_forward_hook(lambda *_: seen.update(one.fp32_precision for one in operators if module.training))
    nets.REGISTRY["tiny"] = replace(nets.REGISTRY["tiny"], build=lambda **sizes: module)
    train(epochs=1)
    assert seen == {"ieee"} and [one.fp32_precision for one in operators] == before
    assert "tf32" in before


def test_a_recurrent_layer_is_left_out_of_cuda_s_autocast():
    class Watched(nn.GRU):
        def forward(self, x):
            return torch.is_autocast_enabled("cuda"), x.dtype

    layer, x = Watched(2, 2), torch.zeros(1, 2, dtype=torch.bfloat16)
    torch.set_autocast_enabled("cuda", True)  # the flag alone needs no GPU
    try:
        with stated_precision(layer):
            assert layer(x) == (False, torch.float32) and torch.is_autocast_enabled("cuda")
        assert layer(x) == (True, torch.bfloat16)
    finally:
        torch.set_autocast_enabled("cuda", False)


def test_an_epoch_draws_its_number_of_windows_with_fresh_healthy_variation():
    seen, module = [], nn.Sequential(nn.Flatten(), nn.Linear(8, 2))
    module.register_forward_hook(lambda layer, given, made: seen.extend(given[0]) if layer.training else None)
    nets.REGISTRY["tiny"] = replace(nets.REGISTRY["tiny"], build=lambda **sizes: module)
    recipe = replace(RECIPE, inputs="plain", healthy_noise=2.0, epoch_windows=500)
    train(examples(count=900, shift=0), recipe=recipe, epochs=1)
    assert len(seen) == 500 and torch.stack(seen).var().item() == pytest.approx(1 + 2**2, rel=0.15)


def test_a_graph_holds_no_path_of_this_machine_and_is_the_same_each_time():
    net = train(epochs=1).net
    first, second = (export(net, examples().values[:2]).onnx for _ in range(2))
    assert first == second and b".py" not in first


def test_a_graph_that_differs_from_its_network_is_refused():
    class Branching(nn.Module):
        def forward(self, x):
            return x.sum(2) * (1 if x.shape[0] == 2 else 2)

    with pytest.raises(InputError, match="Branching"):
        export(Network(Inputs(), Branching(), examples().values), examples().values[:4])


@pytest.mark.parametrize(
    "answer", [lambda x: x, lambda x: x[:, 0, :1], lambda x: (x[:, 0], x[:, 1]), lambda x: x[:1, 0]]
)
def test_a_module_whose_outputs_do_not_fit_its_task_is_told_so(answer):
    module = nn.Linear(1, 1)
    module.forward = answer
    nets.REGISTRY["tiny"] = replace(nets.REGISTRY["tiny"], build=lambda **sizes: module)
    with pytest.raises(InputError, match=r"its task needs \[\(2, 2\)\]"):
        train()


@pytest.mark.parametrize("optimizer", ["adam", "adamp"])
def test_a_module_written_the_usual_way_trains(optimizer):
    class Usual(nn.Module):
        def __init__(self, channels, length, classes):
            super().__init__()
            self.convs = nn.Sequential(nn.Conv2d(1, 3, 3, padding=1), nn.Conv2d(3, 3, 3, padding=1))
            self.last = nn.LazyLinear(classes)

        def forward(self, x):
            return self.last(self.convs(x.unsqueeze(1)).view(x.size(0), -1))

    nets.REGISTRY["tiny"] = replace(nets.REGISTRY["tiny"], build=Usual)
    assert train(recipe=replace(RECIPE, optimizer=optimizer, schedule="constant")).epochs[-1]["accuracy"] > 0.75
