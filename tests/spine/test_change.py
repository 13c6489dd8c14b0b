"""A service in an event log, and the commands `accept` and `compare`."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from spine.plants import alarmed, machine

import offnormal

ROW = pl.int_range(pl.len())
COOLER = {"bearing": pl.col("bearing") - 12}
OURS = "run,onset,raised,cleared,state,fault,sensors\n"
LOGS = {  # the service is at row 2880, 2024-03-03 00:00
    "a moment between rows": "start,end,cause\n2024-03-02 23:59:30,-,Serviced\n",
    "no end": "start,end,cause\n2024-03-03 00:00,,serviced\n",
    "a span": "start,end,cause\n2024-03-02 21:00,2024-03-02 23:59,SERVICED\n2024-03-02 20:00,2024-03-03 00:05,test\n",
    "an outcome": OURS + "history,2024-03-03T00:00:00,2024-03-03T00:03:00,2024-03-04T00:00:00,serviced,,\n",
    "an edited event": OURS + "history,2024-03-03T00:00:00,2024-03-03T00:03:00,,serviced,bias,bearing\n",
}


def stepped(table, row, size):
    return table.with_columns(pl.col("bearing") + size * (row <= ROW))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("change")
    offnormal.fit(machine(6000, 0)).save(folder / "old.offnormal")
    stepped(machine(4500, 1), 2880, -12).write_csv(folder / "history.csv")
    machine(1000, 2).with_columns(**COOLER).write_csv(folder / "later.csv")
    return folder


@pytest.mark.parametrize("log", LOGS.values(), ids=LOGS)
@pytest.mark.parametrize("verb", ["fit", "accept"])
def test_the_rows_after_a_logged_service_are_the_new_normal(command, folder, tmp_path, verb, log):
    (tmp_path / "log.csv").write_text(log)
    given = [folder / "old.offnormal"] * (verb == "accept") + [folder / "history.csv"]
    command(verb, *given, "--events", tmp_path / "log.csv", "-o", tmp_path / "new")
    model = offnormal.load(tmp_path / "new")
    assert model.classes == () and alarmed(model.diagnose(folder / "later.csv").rows) == 0
    assert alarmed(model.diagnose(machine(300, 3)).rows[20:]) == 1  # the old level has gone
    if verb == "accept":
        assert model.summary.accepted[0].serviced and 1610 < model.summary.accepted[0].rows <= 1620
    else:
        assert model.summary.rows["normal"] >= 4254
    assert [one.label for one in model.evaluate(folder / "history.csv", events=tmp_path / "log.csv").classes] == [
        "normal"
    ]


def test_each_of_several_services_between_files_moves_the_rows_before_it(tmp_path):
    history = stepped(stepped(machine(9000, 0), 3000, -6), 6000, -5)
    for part in range(3):
        history[3000 * part : 3000 * part + 2900].write_csv(tmp_path / f"part-{part}.csv")
    log = pl.DataFrame({"start": history["time"][[2950, 5950]], "end": "-", "cause": "serviced"})
    model, plain = offnormal.fit(tmp_path, events=log), offnormal.fit(machine(9000, 0))
    assert model.summary.detectable["bearing"] < 1.1 * plain.summary.detectable["bearing"]
    assert model.diagnose(stepped(machine(2000, 1), 0, -11)).events.is_empty()


@pytest.mark.parametrize("logged", [True, False])
def test_the_newest_level_is_normal_whatever_the_files_are_called(folder, tmp_path, logged):
    history = stepped(machine(6000, 0), 3000, -12)
    history[:2900].write_csv(tmp_path / "before.csv")
    history[3000:].write_csv(tmp_path / "after.csv")
    log = pl.DataFrame({"start": history["time"][[2950]], "end": "-", "cause": "serviced"}) if logged else None
    models = [offnormal.fit(tmp_path, events=log)]
    if logged:
        models.append(offnormal.load(folder / "old.offnormal").accept(tmp_path, events=log))
    for model in models:
        assert alarmed(model.diagnose(folder / "later.csv").rows) == 0
        assert alarmed(model.diagnose(machine(300, 3)).rows[20:]) == 1
        assert not any("No event" in note for note in model.summary.notes)


def test_a_model_that_is_replaced_is_kept_and_said_to_have_been_sharper(command, folder, tmp_path):
    path = shutil.copy(folder / "old.offnormal", tmp_path / "unit.offnormal")
    originals = [path.read_bytes()]
    noise = pl.Series(np.random.default_rng(0).normal(0, 3, 1000))
    machine(1000, 2).with_columns(pl.col("bearing") + noise).write_csv(tmp_path / "later.csv")
    said = command("accept", path, tmp_path / "later.csv", "--until", "2024-03-01 10:00", "-o", path).stdout
    assert "600 rows of the run later" in said and "healthy too" in said and "was sharper" in said
    assert "600 rows of the run later" in command("inspect", path, "-o", tmp_path / "model.html").stdout
    assert "600 rows of the run later" in (tmp_path / "model.html").read_text(encoding="utf-8")
    originals.append(path.read_bytes())
    assert "was sharper" not in command("fit", folder / "history.csv", "--until", "2024-03-03", "-o", path).stdout
    originals.append(path.read_bytes()[:-9])  # one that does not open is kept too
    path.write_bytes(originals[-1])
    command("accept", folder / "old.offnormal", folder / "later.csv", "--serviced", "-o", path)
    assert {one.read_bytes() for one in (tmp_path / "unit.offnormal.replaced").iterdir()} == set(originals)


def test_a_refused_accept_changes_nothing(command, folder, tmp_path):
    path = shutil.copy(folder / "old.offnormal", tmp_path / "unit.offnormal")
    command("accept", path, folder / "later.csv", "--until", "2024-03-01 00:05", "-o", path, status=2)
    assert "is an input" in command("accept", path, folder / "later.csv", "-o", folder / "later.csv", status=2).stderr
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == (folder / "old.offnormal").read_bytes()


def test_compare_shows_two_models_side_by_side(command, folder, tmp_path):
    old, new, data = folder / "old.offnormal", tmp_path / "new.offnormal", tmp_path / "a&b.csv"
    command("accept", old, folder / "later.csv", "--serviced", "-o", new)
    machine(1000, 4).with_columns(**COOLER, fault=pl.lit("normal")).write_csv(data)
    found = json.loads(command("compare", old, new, data, "--label-column", "fault", "--json").stdout)
    assert found["old"]["false_alarms"] > 0.99 and found["new"]["false_alarms"] == 0
    assert found["verdict"] == "The new model is better: it raises fewer false alarms"
    assert [one["cleared"] for one in found["old"]["events"]] == [None] and found["new"]["events"] == []
    assert found["new"]["accepted"][0]["parent"] == found["old"]["fingerprint"]
    assert {one["channel"]: one["old"] for one in found["channels"]} == offnormal.load(old).summary.detectable
    assert not any(one["duller"] for one in found["channels"])
    said = command("compare", old, new, data, "-o", tmp_path / "page.html").stdout
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert all(text in said and text in page for text in ("as the new normal", "still open", "1,000 of 1,000"))
    assert said.startswith("Without labels: the new model alarms less.")
    assert "a&amp;b" in page and "of the healthy rows" not in said


def test_a_fit_warns_of_the_faults_accepts_and_services_that_the_replaced_model_knew(command, folder, tmp_path):
    path, log, history = tmp_path / "unit.offnormal", tmp_path / "log.csv", folder / "history.csv"
    log.write_text("start,end,cause\n2024-03-01 05:00,2024-03-01 06:00,leak\n2024-03-03 00:00,,serviced\n")
    machine(1000, 5).with_columns(pl.col("time") + pl.duration(days=30)).write_csv(april := tmp_path / "april.csv")
    assert "Warning" not in command("fit", history, "--events", log, "-o", path).stdout
    assert "Warning" not in command("accept", path, april, "-o", path).stdout
    shutil.copy(path, twin := tmp_path / "twin.offnormal")

    said = " ".join(command("fit", history, "--until", "2024-03-02", "-o", path).stdout.split())
    for lost in ("The fault 'leak'", "Accepted 1,000 rows of the run april", "The service before 2024-03-03T00:0"):
        assert lost in said
    assert "Warning" not in command("fit", history, april, "--events", log, "-o", twin).stdout
