"""Puts the service together and runs it."""

import asyncio
import contextlib
import gc
import json
import logging
import ssl
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware import Middleware
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect

from offnormal.core.errors import InputError
from offnormal.service.broker import LOST, Broker
from offnormal.service.link import Link
from offnormal.service.notify.receivers import receivers_of
from offnormal.service.plant import LivePlant
from offnormal.service.routes.access import Tokens, check_open
from offnormal.service.routes.assets import add_asset_routes
from offnormal.service.routes.bodies import Refused
from offnormal.service.routes.channels import add_channel_routes
from offnormal.service.routes.connections import ListeningSocket
from offnormal.service.routes.events import add_event_routes
from offnormal.service.routes.guard import Guard
from offnormal.service.routes.metrics import PlantMetrics
from offnormal.service.routes.models import add_model_routes
from offnormal.service.routes.page import add_page
from offnormal.service.routes.receivers import add_receiver_routes, trial_message
from offnormal.service.routes.summary import add_summary_route
from offnormal.service.samples import Refusal
from offnormal.service.settings import Settings
from offnormal.service.tasks import Tasks

Result = TypeVar("Result")

SMALL_BODY = 64 * 1024  # bytes of any request but samples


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
    with (
        ListeningSocket(host, port, settings.limits.connections) as listener,
        contextlib.closing(LivePlant(model, folder, settings)) as plant,
    ):
        scheme = "https" if settings.http.certificate else "http"
        address = f"{scheme}://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        tokens = None if no_token else Tokens(settings.http, folder)
        with _readable_keys():
            config = uvicorn.Config(
                _app(plant, tokens, listener, partial(ready, address + (tokens.link if tokens else ""))),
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
        gc.freeze()  # or every full collection walks the libraries' objects, while samples wait
        gc.set_threshold(250_000)  # a turn makes many objects that live until its end
        with contextlib.suppress(KeyboardInterrupt):
            _run(uvicorn.Server(config).serve([listener]))


def send_tests(settings: Settings) -> dict[str, str | None]:
    """Send each receiver a test message. Gives why it did not arrive, or None. A running service is not disturbed."""

    async def send_all() -> dict[str, str | None]:
        broker = Broker(settings.mqtt, "", Link("mqtt")) if settings.mqtt else None
        receivers = receivers_of(settings, broker)
        connection = asyncio.gather(*([broker.run()] if broker else []), return_exceptions=True)
        sent = await asyncio.gather(
            *(one.send([trial_message()]) for one in receivers.values()), return_exceptions=True
        )
        causes = {name: str(error) if error else None for name, error in zip(receivers, sent, strict=True)}
        if broker and causes["mqtt"] == LOST:
            causes["mqtt"] = broker.link.trouble
        connection.cancel()
        await asyncio.wait([connection])
        return causes

    with _readable_keys():
        return _run(send_all())


def _run(work: Coroutine[Any, Any, Result]) -> Result:
    with asyncio.Runner(
        loop_factory=asyncio.SelectorEventLoop
    ) as runner:  # `Broker` and `ListeningSocket` need that kind
        return runner.run(work)


@contextlib.contextmanager
def _readable_keys() -> Iterator[None]:
    try:
        yield
    except ssl.SSLError as error:
        raise InputError(f"A certificate or key of the settings cannot be used: {error}. Give PEM files.") from None


def _app(plant: LivePlant, tokens: Tokens | None, listener: ListeningSocket, ready: Callable[[], None]) -> FastAPI:
    tasks = Tasks(plant)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        tasks.start()
        ready()
        yield
        await tasks.stop()

    app = FastAPI(
        title="offnormal",
        version=version("offnormal"),
        description="Send a token as `Authorization: Bearer TOKEN`. After a 503 or a lost connection, send again.",
        docs_url=None,  # those pages load their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        responses={"4XX": {"model": Refused, "description": "Nothing changed"}},
        lifespan=lifespan,
        middleware=[
            Middleware(Guard, tokens=tokens, listener=listener),
            Middleware(RequestBodyLimitMiddleware, SMALL_BODY),
        ],
    )
    add_asset_routes(app.router, plant)
    add_event_routes(app.router, plant)
    add_summary_route(app.router, plant)
    add_channel_routes(app.router, plant)
    add_receiver_routes(app.router, plant, tasks.couriers)
    add_model_routes(app.router, plant)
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
        """It needs no token."""
        return {"status": "ready"}

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return app
