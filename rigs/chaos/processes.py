"""The processes of the chaos run, all on loopback: a service, Mosquitto, and a webhook's receiver."""

import json
import multiprocessing
import random
import secrets
import socket
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self, cast

import httpx
import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from offnormal.core.errors import InputError
from offnormal.service.server import serve
from offnormal.service.settings import load_settings
from rigs.broker import HOST, Broker, free_port

FAILING = 0.3  # of the posts to the receiver


class WatchedBroker(Broker):
    """With one client that sends samples and hears what is published."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._heard: dict[str, list[bytes | bytearray]] = defaultdict(list)
        self._subscribed, self._turn, self._confirmed = threading.Event(), threading.Lock(), threading.Semaphore(0)
        self._client = client = Client(CallbackAPIVersion.VERSION2, "chaos", clean_session=False)
        client.reconnect_delay_set(1, 1)
        client.on_connect = self._on_connect
        client.on_publish = lambda *_: self._confirmed.release()
        client.on_subscribe = lambda *_: self._subscribed.set()
        client.on_message = lambda _, __, message: self._heard[message.topic].append(message.payload)

    def __enter__(self) -> Self:
        self._start()
        self._client.connect_async(HOST, self.port)
        self._client.loop_start()
        self._subscribed.wait(60)
        return self

    def __exit__(self, *_: Any) -> None:
        self._client.disconnect()
        self._client.loop_stop()
        self._stop()

    def publish(self, topic: str, text: str) -> None:
        """One at a time, since a client that reconnects may change the order of those in flight."""
        with self._turn:
            self._client.publish(topic, text, qos=1)
            self._confirmed.acquire()

    def heard(self, topic: str) -> list[dict[str, Any]]:
        return list(map(json.loads, self._heard[topic].copy()))

    def _on_connect(self, client: Client, *_: Any) -> None:
        cast(socket.socket, client.socket()).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.subscribe([("offnormal/+/rows", 1), ("offnormal/+/events", 1)])


class Webhook(ThreadingHTTPServer):
    """While it is `failing`, some posts get an error, a demand to wait, or no answer."""

    def __init__(self) -> None:
        super().__init__((HOST, 0), _Post)
        self.messages: list[dict[str, Any]] = []
        self.failing, self.failures, self.chance = True, 0, random.Random(1)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: Any) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: Any) -> None:
        pass  # the service was killed in the middle of a post


class _Post(BaseHTTPRequestHandler):
    server: Webhook

    def do_POST(self) -> None:
        server, message = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = (
            server.chance.choice([0, 429, 500, 503]) if server.failing and server.chance.random() < FAILING else 200
        )
        server.failures += status != 200
        if status == 200:
            server.messages.append(message)
        if status:
            self.send_response(status)
            self.send_header("Retry-After", "1")
            self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


def _serve(model: Path, folder: Path, port: int) -> None:
    sys.stdout = sys.stderr = (folder / "log.txt").open("a", encoding="utf-8", buffering=1)
    serve(model, folder / "state", load_settings(folder / "live.toml"), HOST, port)


class Service:
    """Forked from a process that has done the imports, which are most of the cost of a start."""

    def __init__(self, model: Path, folder: Path, broker: WatchedBroker, receiver: Webhook) -> None:
        port, token = free_port(), secrets.token_hex()
        (folder / "token").write_text(token)
        (folder / "live.toml").write_text(
            f"http.token.file = 'token'\nlimits.rows = 100000\nmqtt.url = 'mqtt://{HOST}:{broker.port}'\n"
            f"webhook.url = 'http://{HOST}:{receiver.server_port}'\n"
        )
        self._arguments = model, folder, port
        self._processes: Any = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
        self._processes.set_forkserver_preload([__name__])
        headers = {"Authorization": f"Bearer {token}"}
        self._http = httpx.Client(base_url=f"http://{HOST}:{port}/v1/", headers=headers, timeout=120, trust_env=False)

    def __enter__(self) -> Self:
        self._start()
        while not all(link["connected"] for link in self.ask("links")["links"]):  # the broker keeps nothing before
            time.sleep(0.05)
        return self

    def __exit__(self, *_: Any) -> None:
        self._stop()
        self._http.close()

    def restart(self) -> None:
        self._stop()
        self._start()

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._stop()
        yield
        self._start()

    def fill_disk(self, seconds: float, relieved: bool) -> None:
        """Let every write fail for a time, by a limit on the size of its files."""
        process = psutil.Process(self._process.pid)
        soft, hard = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (1, hard))
        time.sleep(seconds)
        if relieved:
            process.rlimit(psutil.RLIMIT_FSIZE, (soft, hard))
            time.sleep(seconds)

    def ask(self, route: str, body: Any = None) -> Any:
        """As a client should: again after a lost connection or a 503."""
        while self._process.exitcode in (None, -9, -15):
            try:
                if (answer := self._http.request("POST" if body else "GET", route, json=body)).status_code != 503:
                    return answer.json()
            except httpx.TransportError:
                pass
            time.sleep(0.05)
        raise InputError(f"The service ended by itself. See {self._arguments[1] / 'log.txt'}.")

    def _start(self) -> None:
        process = self._processes.Process(target=_serve, args=self._arguments, daemon=True)
        process.start()
        self._process = process

    def _stop(self) -> None:
        self._process.kill()
        self._process.join()
