"""A model file opens in every later release, and says what it said. Each folder was written by its own release."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from spine.plants import SERVICE, gas_array, machine, pump, valve_rig

import offnormal
from offnormal.core import archive
from offnormal.datasets import cstr
from offnormal.method.engine import Engine
from offnormal.method.parts import KINDS
from offnormal.store.model_file import FORMAT

STORED = Path(__file__).parent / "stored"
NEWEST = STORED / f"format-{FORMAT}"


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def test_a_stored_model_finds_its_stored_events_and_can_be_saved_again(folder, tmp_path):
    model, stored = offnormal.load(folder / "model.offnormal"), pl.read_csv(folder / "events.csv", infer_schema=False)
    result = model.diagnose(folder / "data.csv")
    diagnosis = ["state", "fault", "sensors"]
    assert result.events[diagnosis].rows() == stored[diagnosis].fill_null("").rows()
    row = {time: at for at, time in enumerate(result.rows["time"].cast(pl.String))}
    for found, wanted in zip(result.events.to_dicts(), stored.to_dicts(), strict=True):
        imagined = (folder.name, wanted["fault"]) == ("format-2-options", "CAF step")  # its toy network was early
        assert row[str(found["raised"])] == pytest.approx(520 if imagined else row[wanted["raised"]], abs=10)
        assert (found["cleared"] is None) == (wanted["cleared"] is None)
    model.save(tmp_path / "again")
    assert offnormal.load(tmp_path / "again").diagnose(folder / "data.csv").rows.equals(result.rows)


def healthy_run(folder, model):
    """A new run of the plant that a stored model was fitted on."""
    plants = {
        "TC": lambda: cstr.simulate(0, 1000, seed=77),
        "g0": lambda: gas_array(2000, 77),
        "speed": lambda: pump(np.repeat([80, 40], 500) if "modes" in folder.name else 1000, 77),
        "bearing": lambda: machine(1500, 77).with_columns(**SERVICE if "serviced" in folder.name else {}),
        "inlet": lambda: valve_rig(30, 77),
    }
    return next(simulate() for channel, simulate in plants.items() if channel in model.channels)


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def test_a_stored_model_is_quiet_on_a_healthy_run(folder):
    model = offnormal.load(folder / "model.offnormal")
    imagined = {"QC noise"} if folder.name == "format-2-options" else set()  # by its toy network, in any release
    assert set(model.diagnose(healthy_run(folder, model)).events["fault"]) <= imagined


def test_every_kind_of_part_is_in_a_stored_model():
    manifests = ""
    for path in STORED.glob(f"format-{FORMAT}*/model.offnormal"):
        with zipfile.ZipFile(path) as file:
            manifests += file.read("manifest.json").decode()
    assert set(KINDS) - set(re.findall(r'"\$kind": ?"(.*?)"', manifests)) == set()


def test_format_1_keeps_what_it_knew_and_says_that_a_new_fit_does_better():
    with zipfile.ZipFile(STORED / "format-1-run-condition/model.offnormal") as file:
        old = json.loads(file.read("manifest.json"))["model"]
    model = offnormal.load(STORED / "format-1-run-condition/model.offnormal")
    assert (list(model.channels), model.summary.rows) == (old["schema"]["channels"], old["summary"]["rows"])
    assert (model.diagnoser.schema.inputs, model.diagnoser.condition.settle) == (("speed", "outside"), 15)
    assert "A new fit" in model.summary.notes[-1]


def test_the_newest_format_gives_its_stored_verdicts():
    rows = offnormal.load(NEWEST / "model.offnormal").diagnose(NEWEST / "data.csv").rows
    stored = pl.read_csv(NEWEST / "verdicts.csv")
    for name in ("state", "fault", "sensors"):  # another processor rounds differently, which may move a change by a row
        assert (rows[name] != stored[name]).sum() <= 2
    for name in ("confidence", "score"):
        assert ((rows[name] - stored[name]).abs() > 0.01).sum() <= 10


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_asset_goes_on_with_its_open_event(number):
    folder = STORED / f"format-{number}"
    rest = offnormal.read(folder / "data.csv")[0][-40:]
    model, state = offnormal.load(folder / "model.offnormal").diagnoser, (folder / "monitor.state").read_bytes()
    verdicts = Engine(model, state=state).advance(rest.time, rest.values)
    assert set(verdicts.fault[10:]) == {"CAF step"}
    (event,) = verdicts.events
    assert event.number and event.raised < rest.time[0]


def arrays(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        if isinstance(value, np.ndarray):
            yield tree, key
        elif isinstance(value, dict | list) and key != "occurrences":  # which no loop reads
            yield from arrays(value)


def test_a_forged_array_is_refused_before_any_compiled_loop_reads_it(tmp_path):
    tree = archive.unpack((NEWEST / "model.offnormal").read_bytes())
    forgeries = [(part, key, part[key][..., :-1]) for part, key in arrays(tree) if part[key].shape[-1] > 1]
    forest = tree["model"]["classifier"]["voter"]
    forgeries += [(forest, "right", 0 * forest["right"]), (forest, "feature", forest["feature"] + 10**6)]
    for part, key, forged in (
        one for one in forgeries if one[1] not in ("roots", "spans", "calibration")
    ):  # fewer of those are whole
        (tmp_path / "forged").write_bytes(forge(tree, part, key, forged))
        with pytest.raises(offnormal.InputError, match="damaged"):
            offnormal.load(tmp_path / "forged")


def forge(tree, part, key, forged):
    true, part[key] = part[key], forged
    packed, part[key] = archive.pack(tree), true
    return packed


def test_a_zip_bomb_is_refused_unread(tmp_path):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb:
        bomb.writestr("manifest.json", b" " * 2**27)
    (tmp_path / "bomb").write_bytes(file.getvalue())
    with pytest.raises(offnormal.InputError, match="damaged") as refusal:
        offnormal.load(tmp_path / "bomb")
    assert "unpacks to more" in str(refusal.value.__cause__)


def test_a_part_from_a_later_release_asks_for_an_upgrade(tmp_path):
    tree = archive.unpack((NEWEST / "model.offnormal").read_bytes())
    (tmp_path / "later").write_bytes(forge(tree, tree["model"]["detector"]["charts"][0], "$version", 99))
    with pytest.raises(offnormal.InputError, match="Upgrade offnormal"):
        offnormal.load(tmp_path / "later")
