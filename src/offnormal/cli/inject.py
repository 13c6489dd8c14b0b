"""`offnormal inject`."""

from pathlib import Path
from typing import Annotated

import typer

from offnormal.cli.options import Config, Healthy, LabelColumn, Start, Until
from offnormal.core.errors import InputError
from offnormal.core.files import protect

_KINDS = "dead, stuck, spikes, noise, gain, offset, drift, saturation, low_sensitivity, dropouts or other"


def inject(
    data: Annotated[Path, typer.Argument(help="A file with one healthy run.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV or Parquet file to write.")],
    sensor: Annotated[list[str] | None, typer.Option(help="The channel that fails; repeat for several.")] = None,
    kind: Annotated[list[str] | None, typer.Option(help=f"{_KINDS}; one for all sensors, or one each.")] = None,
    onset: Annotated[float, typer.Option(help="Where the fault begins, as a share of the rows.")] = 0.5,
    end: Annotated[float, typer.Option(help="Where the sensor recovers, as a share of the rows.")] = 1.0,
    size: Annotated[float, typer.Option(help="From 0, mild, to 1, severe.")] = 0.5,
    seed: Annotated[int, typer.Option(help="Chooses the noise, and the sensor and kind if not given.")] = 0,
    label_column: LabelColumn = None,
    healthy: Healthy = None,
    start: Start = None,
    until: Until = None,
    config: Config = None,
) -> None:
    """Add sensor faults to healthy data, with the truth in the column `fault`."""
    from offnormal import reader
    from offnormal.api.settings import settle
    from offnormal.cli.terminal import say
    from offnormal.datasets import injection

    if output.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".gz"):
        raise InputError(f"{output} would hold plain CSV. End its name in .csv or .parquet.")
    protect([*reader.files(data), *filter(None, [config])], [output])
    settings = settle(reader.ReadSettings, "read", config, {"label_column": label_column, "healthy": healthy})
    runs = reader.read(data, settings, start=start, until=until)
    if len(runs) != 1:
        raise InputError(f"{data} holds {len(runs)} runs. Give a file with one.")
    run = injection.inject(runs[0], sensor or (), kind or (), onset=onset, end=end, size=size, seed=seed)
    injection.write_injected(run, output)
    first, last = int(onset * len(run)), int(end * len(run)) - 1
    since, through = reader.format_time(run.time[[first, last]], run.clock)
    truth = "" if run.labels is None else run.labels[first]
    for line in (*run.notes, f"Wrote {output} with {truth}, from {since} to {through}."):
        say(line)
