import hashlib
import shutil
import threading
from collections import Counter
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import polars as pl
import pytest

from offnormal import reader
from offnormal.core.errors import InputError
from offnormal.datasets import catalog, tennessee
from offnormal.datasets.download import Download
from offnormal.datasets.recording import EPOCH


def labels(runs):
    return Counter(label for run in runs for label in run.labels)


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serve a folder on loopback in place of a set's address, with an empty cache."""
    servers = []
    monkeypatch.delenv("OFFNORMAL_DATA", raising=False)
    monkeypatch.setattr(catalog, "cache", lambda name: tmp_path / "cache" / name)

    def serve(name, folder, checksums=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        entry = catalog.PUBLISHED[name]
        download = Download(f"http://127.0.0.1:{server.server_port}/", checksums or entry.download.checksums)
        monkeypatch.setitem(catalog.PUBLISHED, name, replace(entry, download=download))

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def checksum(path):
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest()}


def test_the_command_writes_runs_that_read_back_the_same(offnormal, tmp_path):
    assert "simulated" in offnormal("dataset", "cstr", "-o", tmp_path).stderr
    made = catalog.load("cstr")
    for part, runs in (("train", made.train), ("test", made.test)):
        read = {run.name: run for run in reader.read(tmp_path / part, reader.ReadSettings(label_column="fault"))}
        assert len(read) == 7
        for run in runs:
            assert read[run.name].channels == run.channels
            assert np.array_equal(read[run.name].time, run.time)
            assert np.array_equal(read[run.name].values, run.values)
            assert read[run.name].labels.tolist() == run.labels.tolist()


def test_a_wrong_name_is_explained_and_writes_nothing(offnormal, tmp_path):
    assert "Choose from" in offnormal("dataset", "nothing", "-o", tmp_path / "out", status=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["cstr", *catalog.PUBLISHED])
@pytest.mark.parametrize("source", ["absent", "empty", "text.csv"])
def test_a_wrong_source_is_explained(tmp_path, name, source):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match=r"--source|as published"):
        catalog.load(name, tmp_path / source)


def test_braatz_turns_its_healthy_file_and_starts_test_faults_at_row_160(data):
    runs = catalog.load("te-braatz", data / "te-braatz")
    assert runs.train[0].values.shape == (500, 52)
    assert runs.train[0].values.mean(axis=0) == pytest.approx(runs.test[0].values.mean(axis=0), rel=0.1)
    assert runs.train[4].labels.tolist() == ["fault 04"] * 480
    assert runs.test[4].labels.tolist() == ["normal"] * 160 + ["fault 04"] * 800


def test_skab_keeps_its_labels_out_of_the_channels_and_its_training_rows_out_of_the_score(data):
    runs = catalog.load("skab", data / "skab")
    assert {run.values.shape for run in runs.train} == {(400, 8)}
    assert labels(runs.test) == {"": 34 * 400, "anomaly": 12771, "normal": 11030}


def test_air_handler_days_agree_with_the_files_own_labels(data):
    runs = catalog.load("air-handlers", data / "air-handlers")
    assert [run.name for run in runs.train] == ["2017-09-20", "2017-09-21"]
    ours = np.concatenate([run.labels for run in sorted(runs.train + runs.test, key=lambda run: run.name)])
    theirs = pl.read_csv(data / "air-handlers" / "SZVAV.csv", infer_schema=False)[:, -1]
    assert np.array_equal(ours != "normal", theirs == "1")


def test_smellnet_trains_on_sound_runs_alone(data):
    runs = catalog.load("smellnet", data / "smellnet")
    assert (len(runs.train), len(runs.test)) == (119, 50)
    for failure, count in (("overflow", 18), ("frozen", 10)):
        assert sum(any(failure in label for label in run.labels) for run in runs.test) == count


def test_a_damaged_file_is_named(data, tmp_path):
    source = shutil.copytree(data / "skab", tmp_path / "skab", copy_function=shutil.copyfile)
    path = source / "other" / "3.csv"
    path.write_text(path.read_text().replace("2020-", "20/", 1))
    with pytest.raises(InputError, match=r"3\.csv, row 1"):
        catalog.load("skab", source)


@pytest.mark.parametrize(("name", "runs"), [("te-braatz", 22), ("skab", 34)])
def test_a_download_passes_its_listed_checksums_and_is_kept(data, publish, tmp_path, name, runs):
    publish(name, data / name)
    first = catalog.locate(name)
    publish(name, tmp_path / "nothing")
    assert catalog.locate(name) == first
    assert len(catalog.load(name).test) == runs


@pytest.mark.parametrize("served", ["d00.dat", "another"])
def test_a_changed_or_missing_download_is_refused_and_not_kept(publish, tmp_path, served):
    (tmp_path / served).write_text("changed")
    publish("te-braatz", tmp_path)
    with pytest.raises(InputError, match=r"(?s)d00\.dat.*--source"):
        catalog.load("te-braatz")
    assert not list((tmp_path / "cache" / "te-braatz").iterdir())


def test_gas_mixtures_come_from_the_original_zip_without_the_failed_sensor(data, publish, tmp_path):
    excerpt = catalog.load("gas-mixtures", data / "gas-mixtures")
    assert (excerpt.train[0].values.shape, excerpt.test[0].values.shape) == ((82_800, 16), (214_800, 15))
    time = np.concatenate([59 + np.arange(300) / 100, np.full(10, 62), 4259 + np.arange(200) / 100])
    rows = np.column_stack([time, np.zeros((len(time), 2)), excerpt.train[0].values[: len(time)]])
    with ZipFile(tmp_path / "uci.zip", "w", ZIP_DEFLATED) as archive, archive.open("ethylene_CO.txt", "w") as file:
        np.savetxt(file, rows, "%-9.2f", header="Time, CO, Ethylene, 16 sensor readings", comments="")
    publish("gas-mixtures", tmp_path, checksum(tmp_path / "uci.zip"))
    runs = catalog.load("gas-mixtures")
    assert runs.train[0].time - EPOCH == pytest.approx(60 + np.arange(41) / 20)
    assert runs.train[0].values == pytest.approx(rows[100:301:5, 3:])
    assert runs.test[0].values == pytest.approx(np.delete(rows[410::5, 3:], 1, axis=1))


def test_modulated_days_come_from_a_zip_in_a_zip_though_a_clock_steps_back(data, publish, tmp_path):
    lines = (data / "gas-modulated" / "first-15-min.csv").read_text().splitlines(keepends=True)
    with ZipFile(tmp_path / "inner", "w", ZIP_DEFLATED) as inner:
        inner.writestr("days/20161001_231809.csv", "".join(lines[:1000] + lines[977:]))
        inner.writestr("days/20160930_203718.csv", "".join(lines))
        inner.writestr("README.txt", "Notes")
    with ZipFile(tmp_path / "uci.zip", "w", ZIP_DEFLATED) as outer:
        outer.write(tmp_path / "inner", "days.zip")
    publish("gas-modulated", tmp_path, checksum(tmp_path / "uci.zip"))
    runs = catalog.load("gas-modulated")
    assert [run.name for run in runs.train + runs.test] == ["20160930_203718", "20161001_231809"]
    assert runs.train[0].values.shape == (len(lines) - 1, 19)
    assert np.array_equal(runs.train[0].values, runs.test[0].values)


def test_a_cut_zip_is_explained(tmp_path):
    (tmp_path / "uci.zip").write_bytes(b"PK\x03\x04 and no more")
    with pytest.raises(InputError, match="damaged zip"):
        catalog.load("gas-modulated", tmp_path)


def test_a_simulated_cooling_water_step_opens_its_valve_and_is_simulated_once(tmp_path, monkeypatch):
    pytest.importorskip("tep_studio")
    monkeypatch.setattr(tennessee, "cache", lambda name: tmp_path)
    run = tennessee.cached_run("short", 4, 20, seed=0)
    valve = run.values[:, run.channels.index("XMV 10")]
    assert valve[60:].mean() > valve[:60].mean() + 3 * valve[:60].std()
    assert labels([run]) == {"normal": 60, "fault 04": 20}
    monkeypatch.setattr(tennessee, "simulate", None)
    assert np.array_equal(tennessee.cached_run("short", 4, 20, seed=0).values, run.values)
