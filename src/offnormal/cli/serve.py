"""`offnormal serve`."""

from pathlib import Path
from typing import Annotated

import typer

from offnormal.core.errors import InputError
from offnormal.core.text import printable


def serve(
    model: Annotated[Path, typer.Argument(help="The model file. When it changes, the new model is taken up.")],
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8750,
    state: Annotated[
        Path | None, typer.Option(help="The folder for events and state. By default, MODEL.state beside the model.")
    ] = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file of assets, MQTT, OPC UA and receivers.")] = None,
    no_token: Annotated[
        bool,
        typer.Option(
            "--no-token", help="Let every user of this machine do everything. It works only on a loopback address."
        ),
    ] = False,
    send_test: Annotated[
        bool, typer.Option("--send-test", help="Send each receiver of the settings a test message, and end.")
    ] = False,
) -> None:
    """Watch assets live over HTTP, MQTT and OPC UA, with a page for operators."""
    try:
        from offnormal.service import server, settings
    except ModuleNotFoundError as error:
        raise InputError(f"{error.name} is not installed. Install offnormal with its `live` extra.") from None

    if send_test:
        if not (causes := server.send_tests(settings.load_settings(config))):
            raise InputError("There is no receiver. Give --config a file with [notify], [webhook] or [mqtt].")
        for name, cause in causes.items():
            print(printable(f"{name}: {f'not delivered: {cause}' if cause else 'delivered'}"))
        raise typer.Exit(1 if any(causes.values()) else 0)

    def ready(address: str) -> None:
        print(f"The live page is at {address}", flush=True)

    folder = state or Path(f"{model}.state")
    server.serve(model, folder, settings.load_settings(config), host, port, ready, no_token)
