"""Mistakes get one message and lose nothing."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import polars as pl
import pytest
from spine.plants import pump, upset

import offnormal
from offnormal.report import Report

QUICK = ("--watch", "process")
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and file modes")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rewritten(source, target, change):
    """A copy of a model file, with each member put through `change`."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))


@pytest.fixture
def folder(command, history, reactor_file, tmp_path, monkeypatch):
    """The working folder, with data, a model and its results."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(history / "healthy.csv", "data.csv")
    shutil.copy(reactor_file, "model")
    command("diagnose", "model", history / "CAF-step.csv", "-o", "out", "--repair")
    return tmp_path


@pytest.fixture
def refused(command, folder):
    """Check that a command ends with one line that has these words in it, and changes no file."""

    def check(line, *words):
        before = contents(folder)
        done = command(*line.split(), status=2)
        message = done.stderr.splitlines()[-1]
        assert message.startswith("offnormal: ")
        assert all(word in message for word in words), message
        assert (done.stdout, contents(folder)) == ("", before)

    return check


def test_a_missing_file_is_named(refused):
    for line in (
        "fit absent.csv -o model",
        "fit data.csv --events absent.csv -o model",
        "fit data.csv --config absent.csv -o model",
        "diagnose model data.csv absent.csv -o out",
        "diagnose absent.csv data.csv -o out",
        "evaluate model absent.csv",
        "inspect absent.csv",
    ):
        refused(line, "absent.csv")


def test_data_that_cannot_be_learned_is_refused(refused):
    data = pl.read_csv("data.csv")
    data.select("time", note=pl.format("note {}", pl.int_range(pl.len()))).write_csv("words.csv")
    refused("fit words.csv -o model", "words.csv", "no column of readings")
    data.head(20).write_csv("short.csv")
    refused("fit short.csv -o model", "short", "Too few", "20")
    data.with_columns(fault=pl.lit("running")).write_csv("faulty.csv")
    refused("fit faulty.csv --label-column fault -o model", "No healthy rows", "'running'", "--healthy")
    Path("empty.csv").touch()
    refused("fit empty.csv -o model", "empty.csv")
    refused("fit data.csv --label-column faults -o model", "'faults'")
    refused("fit data.csv --from 2030-01-01 -o model", "--from")


def test_data_without_the_models_channels_is_refused(refused):
    pl.read_csv("data.csv").select("time", "T", "TC").write_csv("narrow.csv")
    refused("diagnose model narrow.csv -o out", "narrow.csv", "'TF'")
    pl.read_csv("data.csv").drop("fault").write_csv("unlabelled.csv")
    refused("evaluate model unlabelled.csv", "unlabelled", "--label-column")


def test_one_absent_channel_is_named_and_the_others_are_judged(command, folder):
    pl.read_csv("data.csv").drop("TF").write_csv("data.csv")
    assert "'TF'" in command("diagnose", "model", "data.csv", "-o", "out").stderr
    assert pl.read_csv("out/rows.csv")["state"].mode().to_list() == ["normal"]


def test_a_damaged_or_newer_model_is_refused(refused):
    whole = Path("model").read_bytes()
    Path("cut").write_bytes(whole[: len(whole) // 2])
    rewritten("model", "flipped", lambda name, content: content[:-1] + b"x" if name == "arrays/0.npy" else content)
    rewritten("model", "emptied", lambda name, content: b"{}" if name == "manifest.json" else content)
    for name in ("cut", "flipped", "emptied"):
        refused(f"diagnose {name} data.csv -o out", name, "damaged")
        refused(f"inspect {name}", name, "damaged")
    refused("diagnose data.csv model -o out", "data.csv", "not a model file")
    rewritten("model", "newer", lambda _, content: content.replace(b'"format": 3', b'"format": 4'))
    refused("diagnose newer data.csv -o out", "newer format 4", "Upgrade")


def test_a_place_that_cannot_be_written_is_refused(refused):
    refused("fit data.csv -o data.csv/model", "Cannot write")
    refused("fit data.csv -o out", "out is a folder")
    refused("diagnose model data.csv -o data.csv", "Cannot write")
    refused("evaluate model data.csv -o data.csv/page.html", "Cannot write")
    refused("demo -o data.csv", "Cannot write")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("[fit]\non_dealy = 3", ["plant.toml, [fit] on_dealy", "on_delay"]),
        ("[fit]\nhysteresis = 2", ["plant.toml, [fit] hysteresis", "1"]),
        ("[read]\ntimezone = 'Mars'", ["plant.toml, [read] timezone", "Europe/Berlin"]),
        ("[read]\n[Fit]\nseed = 1", ["plant.toml", "[Fit]"]),
        ("seed = 1", ["plant.toml", "outside any table"]),
        ("[fit]\nwatch = process", ["plant.toml", "line 2"]),
        ("[fit]\ninputs = ['wind']", ["'wind'", "not a channel"]),
        ("[fit]\nrun_when = 'T is on'", ["'T is on'", "not a comparison"]),
        ("[fit]\nrun_when = 'T > 1 and Q'", ["not a comparison"]),
    ],
)
def test_a_mistake_in_the_settings_is_named(refused, settings, words):
    Path("plant.toml").write_text(settings)
    refused("fit data.csv -o model --config plant.toml", *words)


def test_options_override_a_settings_file_that_the_service_shares(command, folder):
    Path("plant.toml").write_text("[fit]\nwatch = 'process'\nseed = 5\non_delay = 7\n[limits]\nassets = 3\n")
    command("fit", "data.csv", "-o", "model", "--config", "plant.toml", "--seed", 6, "--input", "tf")
    model = json.loads(command("inspect", "model", "--json").stdout)
    assert (model["watch"], model["seed"], model["alarm"]["on_delay"], model["inputs"]) == ("process", 6, 7, ["TF"])
    command("diagnose", "model", "data.csv", "-o", "out", "--config", "plant.toml")


def test_no_command_overwrites_its_input(refused, folder):
    os.link("data.csv", "alias.csv")
    Path("plant.toml").write_text("[fit]")
    Path("log.csv").write_text("start,end,cause\n2000-01-01 01:00,2000-01-01 02:00,leak\n")
    for line in (
        "fit data.csv -o data.csv",
        "fit data.csv -o alias.csv",
        "fit . -o out/../data.csv",
        "fit data.csv --events log.csv -o log.csv",
        "fit data.csv --config plant.toml -o plant.toml",
        "diagnose model out/repaired.csv -o out --repair",
        "evaluate model data.csv -o model",
        "evaluate model data.csv -o data.csv",
        "inspect model -o model",
        "inject data.csv -o data.csv",
    ):
        refused(line, "is an input")


def test_no_command_overwrites_what_a_user_keeps_under_the_same_name(refused):
    Path("events.csv").write_text("start,end,cause\n")
    refused("diagnose model data.csv -o .", "events.csv")
    refused("fit data.csv -o events.csv", "events.csv", "not a model")
    refused("inspect model -o events.csv", "events.csv", "not an HTML page")
    refused("evaluate model data.csv -o events.csv", "events.csv", "not an HTML page")
    with pytest.raises(offnormal.InputError, match="not a model"):
        offnormal.load("model").save("data.csv")
    shutil.copy("model", "plant.offnormal")
    refused("demo -o .", "plant.offnormal")


def test_a_corrected_events_file_outlasts_the_next_diagnosis(command, folder, history):
    again, log = ("diagnose", "model", history / "CAF-step.csv", "-o", "out"), Path("out/events.csv")
    found = log.read_text()
    for number, name in enumerate(("new feed", "rich feed"), 1):
        log.write_text(found.replace("CAF step", name))
        assert f"events-edited-{number}.csv" in command(*again).stderr
    command(*again)
    faults = {path.name: pl.read_csv(path)["fault"].item() for path in folder.glob("out/events*")}
    assert faults == {"events.csv": "CAF step", "events-edited-1.csv": "new feed", "events-edited-2.csv": "rich feed"}


@posix
def test_a_private_output_stays_private(command, folder):
    Path("out/rows.csv").chmod(0o600)
    command("diagnose", "model", "data.csv", "-o", "out")
    assert Path("out/rows.csv").stat().st_mode & 0o777 == 0o600


def test_a_diagnosis_that_fails_at_its_end_leaves_the_earlier_results(refused, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Report, "html", full)
    refused("diagnose model data.csv -o out --repair", "No space")


@posix
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
@pytest.mark.parametrize(
    ("line", "begun"),
    [
        ("diagnose model long.parquet -o out --repair", "out/.rows.csv.*"),
        ("fit data.csv -o model --watch sensors --sensor-model shape-net --epochs 1000", ".model.checkpoints"),
    ],
    ids=["diagnose", "fit"],
)
def test_a_stopped_command_leaves_the_earlier_outputs(folder, line, begun, stop):
    pl.concat([pl.read_csv("data.csv").drop("time", "fault")] * 1000).write_parquet("long.parquet")
    before = contents(folder)
    with subprocess.Popen(
        [sys.executable, "-m", "offnormal", *line.split()],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it as ignored
    ) as process:
        while not any(path.stat().st_size for path in folder.glob(begun)):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(getattr(signal, stop))
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (130 if stop == "SIGINT" else -9)
    after = contents(folder)
    assert after.items() >= before.items()
    assert stop == "SIGKILL" or not any(path.suffix == ".part" for path in after)


def test_users_text_cannot_drive_the_terminal(command, folder):
    title = "\x1b]0;owned\x07[bold]"
    assert "\x1b" not in command("inspect", f"{title}.csv", status=2).stderr
    upset(pump(600, 0), "leak", 400).with_columns(pl.col("fault").replace("leak", title)).write_csv("pump.csv")
    fitted = command("fit", "pump.csv", "--label-column", "fault", "-o", "model", *QUICK)
    for done in (fitted, command("diagnose", "model", "pump.csv", "-o", "out")):
        assert "[bold]" in done.stdout
        assert "\x1b" not in done.stdout + done.stderr


def test_inspect_describes_data(command, history):
    described = json.loads(command("inspect", history, "--label-column", "fault", "--json").stdout)
    assert (described["runs"], described["rows"], described["period_s"]) == (4, 2550, 60)
    assert described["channels"] == ["T", "TF", "TC", "TCF", "CAF", "CA", "Q", "QC", "QF"]
    assert "Rows: 2550" in command("inspect", history).stdout


def test_until_and_from_share_no_row(command, history):
    inspect = ("inspect", history / "healthy.csv", "--json")
    parts = [json.loads(command(*inspect, flag, "2000-01-01 10:00").stdout) for flag in ("--until", "--from")]
    assert [part["rows"] for part in parts] == [600, 900]
