"""`offnormal benchmark`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from offnormal.benchmarks import BENCHMARKS


def benchmark(
    name: Annotated[str, typer.Argument(help=", ".join(BENCHMARKS))],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for results and finished cells.")],
    budget: Annotated[Literal["quick", "full"], typer.Option(help="quick only proves that each cell runs.")] = "full",
    scheduler: Annotated[str | None, typer.Option(help="Spread the cells on Dask: an address, or 'local'.")] = None,
    source: Annotated[Path | None, typer.Option(help="The data set's published files, in place of a download.")] = None,
    cells: Annotated[list[str] | None, typer.Option(help="Only the cells that match, such as '*/seed-0'.")] = None,
    device: Annotated[str, typer.Option(help="Where networks train: auto, cpu, cuda or mps.")] = "auto",
    rewrite: Annotated[bool, typer.Option("--rewrite", help="Write the finished cells out, and run none.")] = False,
    show: Annotated[bool, typer.Option("--list", help="Name the cells, and run none.")] = False,
) -> None:
    """Measure a published figure again. Finished cells are kept, so a run resumes."""
    from offnormal.benchmarks.cells import Options
    from offnormal.benchmarks.runner import choose, plan, run_benchmark

    options = Options(output, budget, source, device)
    if show:
        print("\n".join(cell.title for cell in choose(plan(name, options), cells or ["*"])))
    else:
        print(run_benchmark(name, options, [] if rewrite else cells or ["*"], scheduler), end="")
