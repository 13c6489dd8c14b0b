"""The service under load: many assets, each with one sample a second, while a page is open and metrics are read."""

import asyncio
import contextlib
import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from offnormal import fit
from offnormal.benchmarks.cells import Cell, Options
from offnormal.core.run import Run
from offnormal.datasets import catalog
from offnormal.service.replay import samples_of
from rigs.broker import HOST, Broker
from rigs.command import WHOLE_PRODUCT
from rigs.load.service import serving
from rigs.load.sources import Http, Load, over_http, over_mqtt

FAULTY = 10  # one asset in so many plays a fault, so that events are part of the load
FIRST_ROW = 150  # of each test run, whose fault begins at row 160
PAGE = ("me", "assets", "worklist?limit=1", "links", "receivers", "worklist")  # what its first view asks for
POLL, SCRAPE = 2, 15  # seconds between two polls of the page, and two readings of the metrics


def cells(options: Options) -> list[Cell]:
    source, quick = catalog.locate("te-braatz", options.source), options.quick

    def load(name: str, assets: int, **way: Any) -> Cell:
        seconds = 5 if quick else 60
        settings = {"source": source, "assets": 20 if quick else assets, "seconds": seconds, "quick": quick} | way
        return Cell(name, measure, settings, seconds + (20 if quick else 120), WHOLE_PRODUCT)

    return [
        load("live", 500),
        load("batches", 3000, batch=5),
        load("mqtt", 3000, batch=5, mqtt=True),
        load("mqtt-single", 3000, mqtt=True),
    ]


def measure(folder: Path, source: Path, assets: int, seconds: int, quick: bool, **way: Any) -> dict[str, Any]:
    """Fit the Tennessee Eastman plant, and hold its model under load."""
    plant = catalog.load("te-braatz", source)
    model = folder / "plant.offnormal"
    fit(list(plant.train[:2] if quick else plant.train)).save(model)
    return hold(model, [run[FIRST_ROW:] for run in plant.test], folder / "run", assets, seconds, **way)


def hold(
    model: Path, runs: list[Run], folder: Path, assets: int, seconds: int, batch: int = 1, mqtt: bool = False
) -> dict[str, Any]:
    """Load a service in its own process, kill it, and count what a second one finds. `runs[0]` is healthy.

    Each asset sends `batch` samples at a time, on an HTTP connection of its own or through a broker.
    """
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    plays = [0 if asset % FAULTY else 1 + asset // FAULTY % (len(runs) - 1) for asset in range(assets)]
    load = Load([samples_of(run[:seconds]) for run in runs], plays, batch)
    with Broker(folder) if mqtt else contextlib.nullcontext() as broker:
        settings = f"mqtt.url = 'mqtt://{HOST}:{broker.port}'" if broker else ""
        with serving(model, folder, settings) as service:
            figures = asyncio.run(_watched(load, service.process, service.port, broker.port if broker else None))
    figures["state_mb"] = sum(file.stat().st_size for file in (folder / "live-state").iterdir()) / 1e6
    killed = time.monotonic()
    with serving(model, folder) as service:  # without the broker, which would send again what was lost
        figures["restart_s"] = time.monotonic() - killed
        kept, events = asyncio.run(_count(service.port, assets))
    shutil.rmtree(folder)
    lost = assets * seconds - kept
    return {"assets": assets, "channels": len(runs[0].channels), "lost": lost, "events": events, **figures}


async def _watched(load: Load, process: int, port: int, broker: int | None) -> dict[str, Any]:
    service, memory = psutil.Process(process), list[float]()

    async def watch(page: Http) -> None:
        for second in range(load.seconds):
            await load.until(second + 1)
            memory.append(service.memory_info().rss / 1e6)
            if second % POLL == 0:
                for route in PAGE:
                    await page.ask(f"GET /v1/{route}")
            if second % SCRAPE == 0:
                await page.ask("GET /metrics")

    async with Http(port) as page:
        while not all(link["connected"] for link in (await page.get("links"))["links"]):
            await asyncio.sleep(0.1)
        busy = sum(service.cpu_times()[:2])
        await asyncio.gather(watch(page), over_mqtt(load, broker) if broker else over_http(load, port))
    busy = sum(service.cpu_times()[:2]) - busy
    median, tail, worst = 1000 * np.nanpercentile(load.latency, [50, 99, 100])
    return {
        "samples": load.latency.size,
        "unanswered": int(np.isnan(load.latency).sum()),
        "median_ms": median,
        "p99_ms": tail,
        "worst_ms": worst,
        "p99_last_half_ms": 1000 * np.nanpercentile(load.latency[:, load.seconds // 2 :], 99),  # all have long begun
        "cores_busy": busy / load.now(),
        "cpu_ms_a_sample": 1000 * busy / load.latency.size,
        "memory_early_mb": memory[load.seconds // 5],
        "memory_end_mb": memory[-1],
        "memory_peak_mb": max(memory),
    }


async def _count(port: int, assets: int) -> tuple[int, int]:
    """The rows and the faults that are kept."""
    async with Http(port) as http:
        rows = [len((await http.get(f"assets/unit-{n}/rows?limit=10000")).get("rows", [])) for n in range(assets)]
        return sum(rows), len((await http.get("events?limit=10000"))["events"])
