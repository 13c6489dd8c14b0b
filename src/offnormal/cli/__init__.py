"""Arguments and wiring. A command imports what it needs when it runs, so that `--help` is instant."""

import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from offnormal.core.errors import InputError

COMMANDS = (
    "demo", "inspect", "fit", "diagnose", "evaluate", "serve", "replay", "models", "dataset", "inject", "benchmark",
    "fleet",
)  # fmt: skip

app = typer.Typer(
    help="Learn a plant or a sensor array from its history, then say what is wrong with each new sample.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _name in COMMANDS:
    if find_spec(f"{__name__}.{_name}") is None:
        continue
    _command = getattr(import_module(f"{__name__}.{_name}"), _name)
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_name)
    else:
        app.command(_name)(_command)


def main() -> None:
    """Run a command. A user's mistake gives one message and status 2."""
    try:
        app(prog_name="offnormal")
    except (InputError, OSError) as error:
        print(f"offnormal: {error}", file=sys.stderr)
        sys.exit(2)
