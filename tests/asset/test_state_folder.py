"""What people typed stays, and a state that is damaged or cannot be saved spoils nothing."""

import csv
import random
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from asset.unit import Service, history, rows

import offnormal
from offnormal.api.job_state import JobState
from offnormal.store import private
from offnormal.store.database import open_store
from offnormal.store.history import EventHistory


@pytest.fixture
def night(models, tmp_path, command):
    def run(table, status=0):
        table.write_csv(tmp_path / "night.csv")
        arguments = "-o", tmp_path / "out", "--state", tmp_path / "state", "--asset", "unit"
        return command("diagnose", models["first"], tmp_path / "night.csv", *arguments, status=status)

    return run


@pytest.fixture(scope="module")
def faulty():
    return pl.concat([rows(0, 100), rows(100, 150, bearing=60)])


def retype(path, separator=",", **cells):
    with path.open(encoding="utf-8", newline="") as file:
        lines = [line | {name: cell(line) for name, cell in cells.items()} for line in csv.DictReader(file)]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.DictWriter(file, lines[0], delimiter=separator)
        table.writeheader()
        table.writerows(lines)


def notes(state):
    return [note["text"] for note in history(state)[0]["notes"]]


def test_a_note_in_the_history_may_go_back_to_an_earlier_text_but_an_old_file_reverts_none(night, faulty, tmp_path):
    night(faulty)
    for text in ("Open", "Ordered", "Open"):
        retype(tmp_path / "out" / "history.csv", note=lambda _, text=text: text)
        night(faulty)
    with closing(open_store(tmp_path / "state")) as store, store:
        EventHistory(store).add_note(EventHistory(store).find()[0]["id"], "anna", "Fitted")
    night(faulty)
    assert notes(tmp_path / "state") == ["Open", "Ordered", "Open", "Fitted"]
    assert pl.read_csv(tmp_path / "out" / "history.csv")["note"].to_list() == ["Fitted"]


@pytest.mark.parametrize(
    ("separator", "shown"),
    [
        (",", "{:.5E}".format),
        (";", lambda key: f"{key:.2E}".replace(".", ",")),
        (",", lambda key: round(key, -5)),
        ("\t", float),
    ],
)
def test_a_note_finds_its_event_after_a_spreadsheet_has_rounded_the_id(night, faulty, tmp_path, separator, shown):
    night(faulty)
    file = tmp_path / "out" / "history.csv"
    retype(file, separator, id=lambda line: shown(int(line["id"])), note=lambda _: "Lager bestellt; kommt, bald")
    night(faulty)
    assert notes(tmp_path / "state") == ["Lager bestellt; kommt, bald"]
    assert pl.read_csv(file)["id"].to_list() == [history(tmp_path / "state")[0]["id"]]


def test_an_event_with_a_note_outlasts_the_limit_on_events(models, tmp_path):
    service = Service(models["first"], tmp_path, events=1)
    for start in range(0, 4500, 1500):
        service.send(pl.concat([rows(start, start + 30, oil=-200), rows(start + 30, start + 1500)]))
        if not start:
            with service.plant.saving():
                service.plant.history.add_note(service.events[0]["id"], "anna", "Keep")
    assert [event["note"] for event in service.events] == ["Keep", None]
    service.close()


def test_a_damaged_state_gives_a_message_with_a_cure_or_is_unharmed(model, faulty, tmp_path):
    model.diagnose(faulty, state=tmp_path / "sound")
    sound, chance, refused = (tmp_path / "sound" / "state.sqlite").read_bytes(), random.Random(0), 0
    later = rows(150, 170, bearing=60)
    for trial in range(50):
        at, size = chance.randrange(len(sound)), chance.choice([1, 40, 4096])
        damaged = [sound[:at], sound[:at] + chance.randbytes(size) + sound[at + size :]][bool(trial % 5)]
        (state := tmp_path / str(trial)).mkdir()
        (state / "state.sqlite").write_bytes(damaged)
        try:
            result = model.diagnose(later, state=state)
        except offnormal.InputError as error:
            assert "is damaged" in str(error) and "Restore" in str(error)
            refused += 1
        else:
            assert result.events["id"].to_list() == [history(tmp_path / "sound")[0]["id"]]
    assert refused >= 10


@pytest.mark.parametrize("column", ["carry", "start"])
def test_a_spoiled_name_in_what_a_job_left_is_damage(model, faulty, tmp_path, column):
    for part in (faulty[:130], faulty[130:]):
        model.diagnose(part, state=tmp_path / "sound")
    with closing(sqlite3.connect(tmp_path / "sound" / "state.sqlite")) as store:
        (text,) = store.execute(f"SELECT {column} FROM jobs").fetchone()
    assert '"scan":' in text
    for name in re.finditer(r'\w":', text):
        state = shutil.copytree(tmp_path / "sound", tmp_path / str(name.start()))
        with closing(sqlite3.connect(state / "state.sqlite")) as store, store:
            store.execute(f"UPDATE jobs SET {column} = ?", [f"{text[: name.start()]}?{text[name.start() + 1 :]}"])
        with pytest.raises(offnormal.InputError, match="is damaged"):
            model.diagnose(faulty[130:], state=state)


def test_an_emptied_state_is_not_taken_for_a_new_one(night, faulty, tmp_path):
    night(faulty)
    (tmp_path / "state" / "state.sqlite").write_bytes(b"")
    for _ in range(2):
        assert "is damaged (it is empty)" in night(faulty, status=2).stderr


def test_a_state_is_copied_before_its_migration(tmp_path):
    old = Path(__file__).parents[1] / "service" / "state-2-worked" / "state.sqlite"
    shutil.copy(old, tmp_path)
    open_store(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "state-2.sqlite")) as copy:
        assert copy.execute("PRAGMA user_version").fetchone() == (2,)
        shutil.copy(old, tmp_path / "original.sqlite")
        with closing(sqlite3.connect(tmp_path / "original.sqlite")) as original:
            assert list(copy.iterdump()) == list(original.iterdump())
    assert sys.platform == "win32" or not (tmp_path / "state-2.sqlite").stat().st_mode & 0o077


def test_a_job_that_cannot_save_its_state_leaves_the_earlier_results_alone(night, faulty, tmp_path, monkeypatch):
    def save_on_a_full_disk(memory):
        memory._store.execute("PRAGMA max_page_count = 1")
        memory._store.execute("CREATE TABLE filling AS SELECT zeroblob(1000000)")

    night(faulty[:100])
    before = {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()}
    with monkeypatch.context() as patch:
        patch.setattr(JobState, "save", save_on_a_full_disk)
        assert "disk is full" in night(faulty[100:], status=2).stderr
    assert {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()} == before
    assert "goes on from" in night(faulty[100:]).stderr


def test_a_commit_reaches_the_drive_on_macos_too(tmp_path):
    with closing(open_store(tmp_path)) as store:
        assert store.execute("PRAGMA fullfsync").fetchone()[0] == 1


@pytest.mark.skipif(sys.platform == "win32", reason="it stands in for Windows' programs with shell scripts")
def test_on_windows_a_private_file_gets_an_access_list_of_its_owner_alone(tmp_path, monkeypatch):
    for name, script in {"whoami": r"printf '%s\n' 'plant\anna'", "icacls": 'printf "%s\\n" "$*" > "$1.acl"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(private, "sys", type("Windows", (), {"platform": "win32"}))
    (token := tmp_path / "admin.token").touch()
    private.make_private(token)
    assert (tmp_path / "admin.token.acl").read_text().strip() == rf"{token} /inheritance:r /grant:r plant\anna:F"


def test_a_job_with_dead_channels_does_not_pass_for_healthy(models, tmp_path, command):
    dead = rows(0, 300).with_columns(pl.when(pl.int_range(300) < 250).then("oil"))
    dead.write_csv(tmp_path / "night.csv")
    arguments = "-o", tmp_path / "out", "--state", tmp_path / "state", "--fail-on-fault"
    said = command("diagnose", models["first"], tmp_path / "night.csv", *arguments, status=4).stdout
    assert "some channels are not watched" in said and "no readings of oil" in said
