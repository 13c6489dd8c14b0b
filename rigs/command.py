"""The command line that the speed, load and chaos rigs share. Each rig is a list of cells, as a benchmark is."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

from offnormal.benchmarks.cells import Cell, Options
from offnormal.benchmarks.runner import choose, run_cells, write_results
from offnormal.core.errors import InputError
from offnormal.core.files import prepare

WHOLE_PRODUCT = (".",)  # as a cell's `code`: any part of the product may change a time


def main(name: str, plan: Callable[[Options], list[Cell]]) -> None:
    """Run the cells that the arguments choose, and print the table of all that are finished."""

    def run(
        cells: Annotated[list[str] | None, typer.Argument(help="Only the cells that match, such as 'long-*'.")] = None,
        output: Annotated[Path, typer.Option("--output", "-o", help="The folder for results.")] = Path("build", name),
        source: Annotated[Path | None, typer.Option(help="The files of te-braatz, in place of a download.")] = None,
        budget: Annotated[Literal["quick", "full"], typer.Option(help="quick only proves that a cell runs.")] = "full",
        show: Annotated[bool, typer.Option("--list", help="Name the cells, and run none.")] = False,
    ) -> None:
        """A finished cell is kept until the product's code changes, so a run resumes."""
        options, patterns = Options(output, budget, source), cells or ["*"]
        planned = plan(options)
        if show:
            print("\n".join(cell.title for cell in choose(planned, patterns)))
            return
        prepare(output / "results.json")
        results, errors = run_cells(planned, options, patterns)
        print(write_results(name, options, planned, results), end="")
        if errors:
            raise errors[0]

    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(run)
    try:
        app()
    except InputError as error:
        sys.exit(f"{name}: {error}")
