import json
import subprocess
import sys
from pathlib import Path

import pytest

from offnormal import nets
from offnormal.core.errors import InputError

SHARED = {
    "__init__", "augment", "catalogue", "examples", "export", "injected", "inputs", "layers", "loop", "network",
    "precision", "registry", "resnet",
}  # fmt: skip


def test_models_lists_every_entry_with_its_source_and_size(offnormal):
    listed = {record["name"]: record for record in json.loads(offnormal("models", "--json").stdout)}
    assert set(listed) == set(nets.REGISTRY)
    assert all(record["source"] and record["summary"] and record["parameters"] for record in listed.values())
    assert (listed["dmca-bigrun"]["task"], listed["mam-net"]["task"]) == ("process", "sensor")
    assert "mam-net-locate" in offnormal("models").stdout


def test_without_the_extra_the_default_works_and_a_network_names_the_command_to_run(tmp_path):
    script = """
import sys
from pathlib import Path
sys.modules.update(dict.fromkeys(["adamp", "matplotlib", "onnx", "onnxscript"]))
import numpy as np, pytest
import offnormal
from offnormal.benchmarks.cells import Options
from offnormal.benchmarks.runner import plan
from offnormal.estimators import MAMNetClassifier

rows = np.random.default_rng(0).normal(size=(400, 3))
assert len(offnormal.fit(rows, device="cpu").diagnose(rows).rows) == 400 and plan("cstr", Options(Path()))
assert "torch" not in sys.modules
for attempt in [
    lambda: offnormal.fit(rows, sensor_model="mam-net"),
    lambda: MAMNetClassifier().fit(rows[None], [0]),
    lambda: plan("mam-net", Options(Path())),
]:
    with pytest.raises(offnormal.InputError, match=r"pip install .*nets"):
        attempt()
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


def test_no_architecture_file_is_left_out_of_the_registry():
    folder = Path(nets.__file__).parent
    files = {path.stem for path in folder.glob("*.py")} - SHARED
    builders = [getattr(entry.build, "func", entry.build) for entry in nets.REGISTRY.values()]
    assert files == {builder.__module__.rpartition(".")[2] for builder in builders}


def test_a_paper_s_networks_share_both_recipes():
    for main in map(nets.entry, ("dmca-bigrun", "mam-net")):
        rivals = [one for one in nets.REGISTRY.values() if one.source == main.source and one.window == main.window]
        assert len(rivals) > 8 and main.printed != main.recipe
        assert {(one.printed, one.recipe) for one in rivals} == {(main.printed, main.recipe)}


@pytest.mark.parametrize(("name", "task"), [("nope", "process"), ("mam-net", "process"), ("mam-net-detect", "sensor")])
def test_a_model_that_cannot_do_the_task_is_refused_with_the_choices(name, task):
    with pytest.raises(InputError, match=f"not a {task} model.*Choose from: .*cnn"):
        nets.entry(name, task)


@pytest.mark.parametrize("name", ["mam-net", "default"])
def test_a_built_in_name_cannot_be_taken(name):
    with pytest.raises(InputError, match="built-in"):
        nets.register(name, dict, "sensor")
