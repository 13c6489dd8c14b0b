"""Real servers on loopback, small models, and what `diagnose` says of the same files."""

import contextlib
import csv
import ipaddress
import json
import os
import re
import shutil
import socket
import ssl
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import httpx
import numpy as np
import polars as pl
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from service.launch import launch, processes
from service.mosquitto import PATH, Mosquitto

from offnormal import fit, load, reader
from offnormal.api.results import write_results
from offnormal.datasets import catalog, cstr, tennessee

NO_TRUST = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # for plain HTTP; reading the usual authorities takes time


def _until(condition, seconds=180):
    began = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, "it never happened"
        time.sleep(min(0.01 + waited / 10, 0.1))
    return result


@pytest.fixture(scope="session", autouse=True)
def _forkserver(_compiled):
    """It warms up while the first models are fitted."""
    processes()


@pytest.fixture(scope="session")
def until():
    """Wait for a condition, and give its value."""
    return _until


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            return listener.getsockname()[1]

    return find


def _table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@dataclass(frozen=True)
class Case:
    """A model, a file as samples, and the rows and events that `diagnose` gives for that file."""

    model: Path
    file: Path
    samples: list
    rows: list
    events: list

    @property
    def channels(self):
        return list(self.samples[0]["values"])

    def check_rows(self, rows, count=None):
        wanted = self.rows[:count]
        for name in ("time", "state", "fault", "sensors", "outside"):
            assert [row[name] for row in rows] == [row[name] for row in wanted], name
        for name in ("confidence", "score"):
            numbers = [float(row[name] or "nan") for row in wanted]
            given = [float("nan") if row[name] is None else row[name] for row in rows]
            assert given == pytest.approx(numbers, rel=1e-4, abs=1e-4, nan_ok=True), name

    def check_events(self, events):
        names = ("onset", "raised", "cleared", "state", "fault", "sensors")
        told = [[event[name] or "" for name in names] for event in events[::-1]]
        assert told == [[event[name] for name in names] for event in self.events]


def _case(model, file):
    write_results(load(model), file, file.with_suffix(""))
    samples = []
    for line in _table(file):
        when, _ = line.pop("time", len(samples)), line.pop("fault", None)
        values = {name: cell if cell.isalpha() else float(cell) if cell else None for name, cell in line.items()}
        samples.append({"time": when, "values": values})
    return Case(model, file, samples, *(_table(file.with_suffix("") / name) for name in ("rows.csv", "events.csv")))


@pytest.fixture(scope="session")
def case():
    """Diagnose a CSV file with a model."""
    return _case


@pytest.fixture(scope="session")
def reactor(tmp_path_factory):
    """A healthy start, a sensor that dies and is mended, a gap, and a process fault that lasts to the end."""
    folder = tmp_path_factory.mktemp("reactor")
    history = [cstr.simulate(0, 2000, 0, seed=1), cstr.simulate(1, 500, 100, seed=2)]
    fit(history).save(folder / "plant.offnormal")
    run = cstr.simulate(1, 700, 500, seed=3)
    run.values[150:220, 2] = 0
    run.values[60:63, 1] = float("nan")
    run.time[350:] += 200 * run.period
    catalog.write_run(run, folder / "unit.csv")
    made = _case(folder / "plant.offnormal", folder / "unit.csv")
    assert made.events[0]["cleared"]
    assert not made.events[-1]["cleared"]
    return made


@pytest.fixture(scope="session")
def refitted(tmp_path_factory):
    """Another model of the reactor, with the channels in another order and one fewer."""
    path = tmp_path_factory.mktemp("refitted") / "plant.offnormal"
    run = cstr.simulate(0, 1500, 0, seed=4)
    table = {"time": (run.time * 1e6).astype("datetime64[us]")}
    table |= dict(zip(run.channels[:0:-1], run.values.T[:0:-1], strict=True))
    fit(reader.read(pl.DataFrame(table)), watch="process").save(path)
    return path


@pytest.fixture(scope="session")
def undated(tmp_path_factory):
    """A file with no time, and with a valve's state in words."""
    folder = tmp_path_factory.mktemp("undated")
    noise, running = np.random.default_rng(0).normal(size=(2, 900)), np.arange(900) // 45 % 2
    table = {"flow": 5 + running + noise[0] / 10, "level": 2 + noise.sum(0), "valve": np.where(running, "ON", "OFF")}
    pl.DataFrame(table).write_csv(folder / "unit.csv")
    fit(reader.read(folder / "unit.csv")).save(folder / "plant.offnormal")
    return _case(folder / "plant.offnormal", folder / "unit.csv")


@pytest.fixture(scope="session")
def eastman(tmp_path_factory, data):
    """The Tennessee Eastman plant, and its test run of fault 1."""
    folder = tmp_path_factory.mktemp("eastman")
    plant = tennessee.read_braatz(data / "te-braatz")
    fit(list(plant.train[:2])).save(folder / "plant.offnormal")
    catalog.write_run(plant.test[1], folder / "unit.csv")
    made = _case(folder / "plant.offnormal", folder / "unit.csv")
    assert {"normal", "process_fault"} <= {row["state"] for row in made.rows}
    return made


class Service:
    """`offnormal serve` in a process of its own."""

    def __init__(self, folder, model, config="", options=(), env=None, port=0, client=None, descriptors=None):
        folder.mkdir(exist_ok=True)
        (folder / "live.toml").write_text(config, encoding="utf-8")
        self.model, self.port, self.state = model, port, folder / "state"
        self._options = ["--state", self.state, "--config", folder / "live.toml", *options]
        self._env = {name: value for name, value in os.environ.items() if name != "OFFNORMAL_TOKEN"} | (env or {})
        self._log, self._descriptors = folder / "log.txt", descriptors
        self._log.touch()
        self.http = httpx.Client(timeout=180, trust_env=False, **(client or {"verify": NO_TRUST}))

    def start(self):
        before = len(self.log)
        arguments = ["serve", self.model, "--port", self.port, *self._options]
        self.process = launch(arguments, self._env, self._log, self._descriptors)
        _until(lambda: self._address(before) or not self.process.is_alive())
        assert self.process.is_alive(), self.log
        self.link = self._address(before)[1]
        self.url, _, self.token = self.link.partition("/#token=")
        self.http.base_url = self.url
        if self.token:
            self.http.headers["Authorization"] = f"Bearer {self.token}"
        return self

    def _address(self, after):
        return re.search(r"The live page is at (\S+)\n", self.log[after:])

    def kill(self):
        self.process.kill()
        self.process.join()

    @property
    def log(self):
        return self._log.read_text(encoding="utf-8")

    def post(self, asset, samples):
        return self.http.post(f"/v1/assets/{quote(asset, safe='')}/samples", json={"samples": samples})

    def send(self, asset, samples):
        return self.post(asset, samples).raise_for_status().json()["rows"]

    def get(self, path, **query):
        return self.http.get(f"/v1/{path}", params=query).raise_for_status().json()

    def rows(self, asset):
        """No rows for an asset that has not begun. Asking for them would count as a refusal."""
        if asset not in [one["asset"] for one in self.get("assets")["assets"]]:
            return []
        return self.get(f"assets/{quote(asset, safe='')}/rows", limit=10_000)["rows"]

    def events(self, asset):
        return self.get("events", asset=asset)["events"]

    def metric(self, name):
        lines = self.http.get("/metrics").text.splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"offnormal_{name} "))


def _services(folder):
    started = []

    def start(model, config="", **options):
        started.append(Service(folder / f"service-{len(started)}", model, config, **options))
        return started[-1].start()

    yield start
    for service in started:
        service.kill()
        service.http.close()
    for service in started:
        assert "Traceback" not in service.log


@pytest.fixture
def serve(tmp_path):
    """Start services, which end with the test and must log no traceback."""
    yield from _services(tmp_path)


@pytest.fixture(scope="module")
def serve_module(tmp_path_factory):
    yield from _services(tmp_path_factory.mktemp("services"))


@pytest.fixture
def command(tmp_path):
    """Run a command to its end, check its exit status, and give what it printed."""

    def run(*arguments, status=0):
        log = tmp_path / "command.txt"
        log.write_text("")
        process = launch(arguments, dict(os.environ), log)
        process.join(300)
        assert process.exitcode == status, log.read_text(encoding="utf-8")
        return log.read_text(encoding="utf-8")

    return run


@pytest.fixture
def broker(tmp_path, free_port, until):
    if shutil.which("mosquitto", path=PATH) is None:
        pytest.skip("mosquitto is not installed")
    broker = Mosquitto(tmp_path, free_port(), until)
    yield broker
    broker.client.disconnect()
    if broker.process:
        broker.stop()
    broker.client.loop_stop()


def _receiver():
    """It answers with its `answers` first, then with 500 where it `fails`, or else 200. It keeps what it accepted."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.tries.append((time.monotonic(), self.headers["Idempotency-Key"]))
            answer = server.answers.pop(0) if server.answers else 500 if server.fails(message) else 200
            status, headers = answer if isinstance(answer, tuple) else (200 if answer == "trickle" else answer, {})
            if status == 200:
                server.messages.append(message | {"headers": dict(self.headers), "path": self.path})
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            with contextlib.suppress(OSError):
                self.wfile.write(b"ok")
                while answer == "trickle":
                    self.wfile.write(b" ")
                    time.sleep(0.1)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.messages, server.tries, server.fails = [], [], [], lambda message: False
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def receiver():
    """A webhook's receiver."""
    yield from _receiver()


@pytest.fixture
def chat():
    """Another, which stands for a chat service."""
    yield from _receiver()


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A folder of self-signed NAME.pem with NAME-key.pem, for a server, a client and a stranger."""
    folder = tmp_path_factory.mktemp("certificates")
    for name in ("server", "client", "stranger"):
        key = rsa.generate_private_key(65537, 2048)
        subject, now = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)]), datetime.now(UTC)
        names = [x509.UniformResourceIdentifier(f"urn:test:{name}"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        certificate = (
            x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .sign(key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        (folder / f"{name}.pem").write_bytes(certificate.public_bytes(pem))
        plain = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        (folder / f"{name}-key.pem").write_bytes(plain)
    return folder.as_posix()
