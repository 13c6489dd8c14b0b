"""`offnormal dataset`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

_NAMES = (
    "chiller, cstr, te-simulated, gas-simulated, te-braatz, skab, air-handlers, gas-mixtures, gas-modulated "
    "or smellnet."
)


def dataset(
    name: Annotated[str, typer.Argument(help=_NAMES)],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for train/ and test/.")],
    source: Annotated[Path | None, typer.Option(help="The published files, in place of a download.")] = None,
) -> None:
    """Simulate or download a known data set, and write it as labelled CSV runs."""
    from offnormal.datasets import catalog

    place = catalog.locate(name, source)
    runs = catalog.load(name, place)
    catalog.write_dataset(runs, output, [place, *place.rglob("*")] if place else [])
    origin = f"Data by {catalog.PUBLISHED[name].credit}." if place else "The data is simulated."
    print(
        f"Wrote {len(runs.train)} training and {len(runs.test)} test runs to {output}, "
        f"with the label column {catalog.LABEL_COLUMN!r}. {origin}",
        file=sys.stderr,
    )
