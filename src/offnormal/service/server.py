"""Puts the service together and runs it."""

import asyncio
import contextlib
import gc
import json
import logging
import socket
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware import Middleware
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from starlette.requests import ClientDisconnect

from offnormal.core.errors import InputError
from offnormal.service.access import Tokens, check_open
from offnormal.service.bodies import Refused
from offnormal.service.broker import Broker
from offnormal.service.channel_routes import add_channel_routes
from offnormal.service.event_routes import add_event_routes
from offnormal.service.guard import Guard
from offnormal.service.metrics import PlantMetrics
from offnormal.service.mqtt import Listener
from offnormal.service.page import add_page
from offnormal.service.plant import Plant
from offnormal.service.publisher import Publisher
from offnormal.service.routes import add_routes
from offnormal.service.samples import Refusal
from offnormal.service.settings import Settings
from offnormal.service.webhook import webhook

log = logging.getLogger(__name__)

Job = Callable[[], Awaitable[None]]

LONGEST_WAIT = 30.0  # seconds between two tries of a job that keeps failing


def serve(
    model: Path,
    folder: Path,
    settings: Settings,
    host: str,
    port: int,
    ready: Callable[[str], None] = print,
    no_token: bool = False,
) -> None:
    """Run until interrupted. `ready` is given the page's link, which carries the token where the service made it."""
    if no_token:
        check_open(settings.http, host)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("offnormal").setLevel(logging.INFO)
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)  # it logs a traceback for each try at a server that is down
    with _listen(host, port) as listener, contextlib.closing(Plant(model, folder, settings)) as plant:
        scheme = "https" if settings.http.certificate else "http"
        address = f"{scheme}://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        tokens = None if no_token else Tokens(settings.http, folder)
        try:
            config = uvicorn.Config(
                _app(plant, tokens, partial(ready, address + (tokens.link if tokens else ""))),
                log_config=None,
                access_log=False,
                lifespan="on",
                proxy_headers=False,
                server_header=False,
                ws="none",
                timeout_keep_alive=75,
                timeout_graceful_shutdown=5,
                ssl_certfile=settings.http.certificate,
                ssl_keyfile=settings.http.key,
            )
            config.load()
        except ssl.SSLError as error:
            raise InputError(f"A certificate or key of the settings cannot be used: {error}. Give PEM files.") from None
        gc.freeze()  # or every full collection walks the libraries' objects, while samples wait
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host} port {port}: {error.strerror}. Try another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or an answer's body waits 40 ms behind its header
    return listener


def _jobs(plant: Plant, broker: Broker | None) -> list[tuple[str, Job]]:
    settings = plant.settings
    jobs: list[tuple[str, Job]] = [("Upkeep", plant.tend)]
    if settings.webhook:
        jobs.append(("The webhook", webhook(plant, settings.webhook)))
    if broker and settings.mqtt:
        listener, publisher = Listener(plant, settings.mqtt, broker), Publisher(plant, settings.mqtt, broker)
        jobs += [("MQTT", job) for job in (listener.listen, publisher.publish_states, publisher.publish_events)]
        jobs += [(f"MQTT tags of {asset}", partial(listener.gather, asset)) for asset in settings.mqtt.tags]
    for number, server in enumerate(settings.opcua, 1):
        from offnormal.service.opcua import Subscriber  # asyncua takes a second to load

        jobs.append((f"OPC UA at {server.url}", Subscriber(plant, server, f"opcua-{number}").follow))
    return jobs


async def _persist(name: str, job: Job) -> None:
    """Run a job for ever, waiting longer after each failure and logging only a new one."""
    wait, last = 0.5, ""
    while True:
        began = time.monotonic()
        try:
            await job()
        except Exception as error:
            if time.monotonic() - began > LONGEST_WAIT:
                wait, last = 0.5, ""
            trouble = f"{type(error).__name__}: {error}"
            if trouble != last:
                log.warning("%s failed, and will be tried again. %s", name, trouble)
            last = trouble
        await asyncio.sleep(wait)
        wait = min(2 * wait, LONGEST_WAIT)


def _app(plant: Plant, tokens: Tokens | None, ready: Callable[[], None]) -> FastAPI:
    broker = Broker(plant, plant.settings.mqtt) if plant.settings.mqtt else None
    jobs = _jobs(plant, broker)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(_persist(name, job)) for name, job in jobs]
        if broker:
            broker.start()
        ready()
        yield
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=5)
        if broker:
            broker.stop()

    app = FastAPI(
        title="offnormal",
        version=version("offnormal"),
        description="Send a token as `Authorization: Bearer TOKEN`.",
        docs_url=None,  # those pages load their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        responses={"4XX": {"model": Refused, "description": "Nothing changed"}},
        lifespan=lifespan,
        middleware=[Middleware(Guard, tokens=tokens)],
        max_body_size=plant.settings.limits.body_bytes,
    )
    add_routes(app.router, plant)
    add_event_routes(app.router, plant)
    add_channel_routes(app.router, plant)
    add_page(app.router)
    registry = CollectorRegistry()
    registry.register(PlantMetrics(plant))
    ProcessCollector(registry=registry)

    def refuse(status: int, detail: Any) -> Response:
        plant.counts["refusals"] += 1
        return Response(json.dumps({"detail": detail}), status, media_type="application/json")

    @app.exception_handler(Refusal)
    async def refused(_: Request, error: Refusal) -> Response:
        return refuse(error.status, [{"loc": error.field, "msg": str(error)}] if error.field else error.cause)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        # The stock answer repeats the input, which may be large, or not expressible in JSON.
        return refuse(
            422, [{"loc": item["loc"][1:] or item["loc"], "msg": item["msg"]} for item in error.errors()[:10]]
        )

    @app.exception_handler(ClientDisconnect)
    async def abandoned(*_: Any) -> Response:
        return refuse(400, "the request was cut short")

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ready"}

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return app
