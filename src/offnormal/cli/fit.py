"""`offnormal fit`."""

import shutil
from pathlib import Path
from typing import Annotated, Literal

import typer

from offnormal.cli.accept import write_model
from offnormal.cli.options import Config, Data, Events, Healthy, LabelColumn, Start, Until
from offnormal.core.files import protect


def fit(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    label_column: LabelColumn = None,
    events: Events = None,
    healthy: Healthy = None,
    watch: Annotated[
        Literal["both", "process", "sensors"] | None,
        typer.Option(help="Default: both. Choose sensors where the process is meant to change."),
    ] = None,
    process_model: Annotated[str | None, typer.Option(help="A network from `offnormal models`.")] = None,
    sensor_model: Annotated[str | None, typer.Option(help="A network from `offnormal models`.")] = None,
    inputs: Annotated[
        list[str] | None, typer.Option("--input", help="A setpoint, command or the weather: never blamed. Repeatable.")
    ] = None,
    run_when: Annotated[
        str | None,
        typer.Option(help="The run condition, such as 'Fan speed > 0.2', or always. Default: look for stops."),
    ] = None,
    false_alarm_rate: Annotated[
        float | None, typer.Option(help="Scale all limits until this share of held-out healthy rows alarms.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="Train each network for at most this many.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same model on a CPU.")] = None,
    device: Annotated[str | None, typer.Option(help="auto (CUDA, MPS, then the CPU), cpu, cuda or mps.")] = None,
    start: Start = None,
    until: Until = None,
    config: Config = None,
) -> None:
    """Learn from a history, and write one model file. An interrupted fit resumes when it is run again."""
    import offnormal
    from offnormal import reader
    from offnormal.api.model import prepare_model
    from offnormal.cli.terminal import progress_lines, show_model, tell

    protect([*reader.files(data), *filter(None, [events, config])], [output])
    prepare_model(output)
    checkpoints = output.with_name(f".{output.name}.checkpoints")
    tell("Reading and learning...")
    with progress_lines("Learning"):
        model = offnormal.fit(
            data,
            events=events,
            start=start,
            until=until,
            config=config,
            label_column=label_column,
            healthy=healthy,
            watch=watch,
            process_model=process_model,
            sensor_model=sensor_model,
            inputs=inputs or None,
            run_when=run_when,
            false_alarm_rate=false_alarm_rate,
            epochs=epochs,
            seed=seed,
            device=device,
            checkpoints=checkpoints,
            progress=True,
        )
    show_model(model.diagnoser)
    write_model(model, output)
    shutil.rmtree(checkpoints, ignore_errors=True)
