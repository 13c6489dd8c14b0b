"""`offnormal inspect`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from offnormal.cli.loading import loading
from offnormal.cli.options import AsJson, Config, Events, Healthy, LabelColumn, Page, Start, Until
from offnormal.core.errors import InputError
from offnormal.core.files import protect


def inspect(
    files: Annotated[list[Path], typer.Argument(help="A model file, or data files and folders.")],
    label_column: LabelColumn = None,
    events: Events = None,
    healthy: Healthy = None,
    start: Start = None,
    until: Until = None,
    config: Config = None,
    as_json: AsJson = False,
    output: Page = None,
) -> None:
    """Show what a data file or a model holds, and what was assumed in reading it."""
    with loading():
        from offnormal import load, reader
        from offnormal.api.model import is_model
        from offnormal.api.settings import settle
    from offnormal.cli.terminal import prepare_page, progress_bar, show_data, show_json, show_model, write_page

    if len(files) == 1 and is_model(files[0]):
        from offnormal.report import model_page

        if output:
            protect(files, [output])
            prepare_page(output)
        model = load(files[0]).diagnoser
        facts = {
            "watch": model.watch,
            "classes": model.classes,
            "reading": model.reading,
            "alarm": asdict(model.detector.rules),
        }
        show_json(asdict(model.schema) | facts | asdict(model.summary)) if as_json else show_model(model)
        if output:
            write_page(output, model_page(model, title=files[0].name))
    elif output:
        raise InputError(f"-o writes a page about a model, and {files[0]} is not one. Leave -o out.")
    else:
        settings = settle(reader.ReadSettings, "read", config, {"label_column": label_column, "healthy": healthy})
        with progress_bar("Reading") as progress:
            chunks = reader.stream(files, settings, events=events, start=start, until=until, progress=progress)
            described = reader.describe(chunks)
        show_json(described) if as_json else show_data(described)
