"""The service under load: many assets, each sending one sample a second over its own HTTP connection."""

import asyncio
import json
import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from offnormal.benchmarks import chaos
from offnormal.benchmarks.cells import Cell, Options
from offnormal.core.errors import InputError
from offnormal.core.run import Run
from offnormal.datasets import catalog

CODE = ("core", "method", "reader", "store", "service")
TOKEN = secrets.token_hex()
FAULTY = 10  # one asset in so many plays a fault, so that events are part of the load


def cells(options: Options) -> list[Cell]:
    assets, seconds = (20, 10) if options.quick else (500, 600)
    source = catalog.locate("te-braatz", options.source)
    settings = {"source": source, "assets": assets, "seconds": seconds, "quick": options.quick}
    kills = 10 if options.quick else 200
    return [
        Cell("live", measure, settings, seconds + (20 if options.quick else 240), CODE),
        Cell("chaos", chaos.measure, {"kills": kills}, 20 + 2 * kills, CODE),
    ]


def measure(folder: Path, source: Path, assets: int, seconds: int, quick: bool) -> dict[str, Any]:
    """Fit the Tennessee Eastman plant, and hold its model under load."""
    from offnormal import fit

    plant = catalog.load("te-braatz", source)
    model = folder / "plant.offnormal"
    fit(list(plant.train[:2] if quick else plant.train)).save(model)
    return hold(model, plant.test, folder / "state", assets, seconds)


def hold(model: Path, runs: tuple[Run, ...], state: Path, assets: int, seconds: int) -> dict[str, Any]:
    """Load a service in its own process, kill it, and count what a second one finds. `runs[0]` is healthy."""
    shutil.rmtree(state, ignore_errors=True)
    bodies = [_bodies(run[:seconds]) for run in runs]
    plays = [bodies[0 if asset % FAULTY else 1 + asset // FAULTY % (len(runs) - 1)] for asset in range(assets)]
    service, port = _start(model, state)
    try:
        figures = asyncio.run(_load(port, service.pid, plays, seconds))
    finally:
        _stop(service)
    figures["state_mb"] = sum(file.stat().st_size for file in state.iterdir()) / 1e6
    service, port = _start(model, state)
    try:
        kept = asyncio.run(_count_rows(port, assets))
    finally:
        _stop(service)
    shutil.rmtree(state)
    return {"assets": assets, "channels": len(runs[0].channels), "lost": assets * seconds - kept, **figures}


def _bodies(run: Run) -> list[bytes]:
    """Encoded beforehand, so that the client takes little of the machine."""
    from offnormal.service.replay import samples_of

    return [json.dumps({"samples": [sample]}).encode() for sample in samples_of(run)]


def _start(model: Path, state: Path) -> tuple[subprocess.Popen[str], int]:
    command = [sys.executable, "-m", "offnormal", "serve", str(model), "--port", "0", "--state", str(state)]
    environment = os.environ | {"OFFNORMAL_TOKEN": TOKEN}
    service = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
    announcement = service.stdout.readline() if service.stdout else ""
    if not announcement:
        raise InputError("The service did not start. Its message is above.")
    return service, urlsplit(announcement.split()[-1]).port or 0


def _stop(service: subprocess.Popen[str]) -> None:
    service.kill()
    service.communicate()


async def _ask(connection: tuple[asyncio.StreamReader, asyncio.StreamWriter], request: str, body: bytes = b"") -> Any:
    """The rows that answer one request. A full HTTP client would cost as much as the service does."""
    reader, writer = connection
    head = f"{request} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    writer.write(f"{head}\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode() + body)
    headers = (await reader.readuntil(b"\r\n\r\n")).lower()
    length = int(headers.partition(b"content-length:")[2].split()[0])
    return json.loads(await reader.readexactly(length)).get("rows", [])


async def _load(port: int, process: int, plays: list[list[bytes]], seconds: int) -> dict[str, Any]:
    import psutil

    service, loop = psutil.Process(process), asyncio.get_running_loop()
    connections = [await asyncio.open_connection("127.0.0.1", port) for _ in plays]
    latency = np.full((len(plays), seconds), np.nan)
    memory = []
    start, busy = loop.time() + 1, sum(service.cpu_times()[:2])

    async def send(asset: int) -> None:
        for second, body in enumerate(plays[asset]):
            due = start + second + asset / len(plays)
            await asyncio.sleep(due - loop.time())
            if len(await _ask(connections[asset], f"POST /v1/assets/unit-{asset}/samples", body)) == 1:
                latency[asset, second] = loop.time() - due  # from when it was due, so that a backlog counts
        connections[asset][1].close()

    async def watch() -> None:
        for second in range(seconds):
            await asyncio.sleep(start + second + 1 - loop.time())
            memory.append(service.memory_info().rss / 1e6)

    await asyncio.gather(watch(), *map(send, range(len(plays))))
    busy = sum(service.cpu_times()[:2]) - busy
    median, tail, worst = 1000 * np.nanpercentile(latency, [50, 99, 100])
    return {
        "samples": latency.size,
        "unanswered": int(np.isnan(latency).sum()),
        "median_ms": median,
        "p99_ms": tail,
        "worst_ms": worst,
        "cores_busy": busy / (loop.time() - start),
        "cpu_ms_a_sample": 1000 * busy / latency.size,
        "memory_early_mb": memory[seconds // 5],
        "memory_end_mb": memory[-1],
        "memory_peak_mb": max(memory),
    }


async def _count_rows(port: int, assets: int) -> int:
    connection = await asyncio.open_connection("127.0.0.1", port)
    counts = [len(await _ask(connection, f"GET /v1/assets/unit-{asset}/rows?limit=10000")) for asset in range(assets)]
    connection[1].close()
    return sum(counts)
