"""Arguments and wiring. A command imports what it needs when it runs, so that `--help` is instant."""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer

import offnormal
from offnormal.core.errors import InputError
from offnormal.core.text import printable

COMMANDS = (
    "demo", "inspect", "fit", "diagnose", "evaluate", "accept", "compare", "summary", "serve", "replay", "models",
    "dataset", "inject", "benchmark", "fleet",
)  # fmt: skip
INTERRUPTED = 130

app = typer.Typer(
    help="Learn a plant or a sensor array from its history, then say what is wrong with each new sample.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _name in COMMANDS:
    _command = getattr(import_module(f"{__name__}.{_name}"), _name)
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_name)
    else:
        app.command(_name)(_command)


def _version(asked: bool) -> None:
    if asked:
        print(f"offnormal {offnormal.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version and exit.")] = False,
) -> None:
    pass


def main() -> None:
    """Run a command. A user's mistake gives one message and status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has no code for most of the world's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    # Polars passes Ctrl+C on twice, and the second may come while a reader is being cleared away.
    sys.unraisablehook = lambda raised: None if _interrupted(raised.exc_value) else sys.__unraisablehook__(raised)
    try:
        app(prog_name="offnormal")
    except (InputError, OSError) as error:
        print(*map(printable, f"offnormal: {error}".split("\n")), sep="\n", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        if not _interrupted(error):
            raise
        sys.exit(INTERRUPTED)


def _interrupted(error: BaseException | None) -> bool:
    """Ctrl+C inside compiled code, or while it loads, comes out wrapped in another error."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt) or _interrupted(error.__cause__ or error.__context__)
    )
