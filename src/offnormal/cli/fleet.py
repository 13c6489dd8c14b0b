"""`offnormal fleet`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from offnormal.cli.options import Config, Healthy, LabelColumn
from offnormal.core.errors import InputError

if TYPE_CHECKING:
    from offnormal.fleet.assets import FleetResult

fleet = typer.Typer(
    help="Fit or diagnose many assets on Dask, each with its own folder and model.", no_args_is_help=True
)

Assets = Annotated[Path, typer.Argument(help="A folder that holds a folder of data for each asset.")]
Scheduler = Annotated[str, typer.Option(help="A Dask scheduler's address; its workers must see the same folders.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes of the local cluster. Default: one a core.")]


@fleet.command()
def fit(
    assets: Assets,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the models.")],
    label_column: LabelColumn = None,
    events: Annotated[str | None, typer.Option(help="The file name of the event log in each asset's folder.")] = None,
    healthy: Healthy = None,
    watch: Annotated[Literal["both", "process", "sensors"] | None, typer.Option(help="Default: both.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="Train each network for at most this many.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The same seed gives the same models on a CPU.")] = None,
    config: Config = None,
    scheduler: Scheduler = "local",
    workers: Workers = None,
) -> None:
    """Fit a model for each asset. A rerun fits only those whose data or settings changed."""
    from offnormal.fleet.assets import fit_jobs, run_jobs
    from offnormal.fleet.cluster import connect

    given = {"label_column": label_column, "healthy": healthy, "watch": watch, "epochs": epochs, "seed": seed}
    options = {name: value for name, value in given.items() if value is not None}
    jobs = fit_jobs(assets, output, options, events, config)
    with connect(scheduler, workers) as client:
        outcome = run_jobs(client, jobs)
        _conclude(outcome, f"The models are in {output}.")


@fleet.command()
def diagnose(
    models: Annotated[Path, typer.Argument(help="The folder that fleet fit wrote.")],
    assets: Assets,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")],
    repair: Annotated[bool, typer.Option("--repair", help="Also write each asset's repaired.csv.")] = False,
    state: Annotated[
        Path | None, typer.Option(help="The folder for the assets' state. Default: with the results.")
    ] = None,
    config: Config = None,
    scheduler: Scheduler = "local",
    workers: Workers = None,
) -> None:
    """Diagnose each asset, going on from its last job, and rank them on one page."""
    from offnormal.fleet.assets import diagnose_jobs, rank, run_jobs
    from offnormal.fleet.cluster import connect
    from offnormal.fleet.ranking import PAGE

    jobs = diagnose_jobs(models, assets, output, repair, state, config)
    with connect(scheduler, workers) as client:
        outcome = run_jobs(client, jobs)
        rank(outcome, output, state)
        _conclude(outcome, f"Open {output / PAGE}.")


def _conclude(outcome: "FleetResult", where: str) -> None:
    done, skipped, failed = len(outcome.results) - len(outcome.skipped), len(outcome.skipped), len(outcome.errors)
    print(f"Assets: {done} done, {skipped} up to date, {failed} failed. {where}", file=sys.stderr)
    if failed:
        reasons = "".join(f"\n  {name}: {error}" for name, error in sorted(outcome.errors.items()))
        raise InputError(f"Mend these assets and run the command again; the others will be skipped.{reasons}")
