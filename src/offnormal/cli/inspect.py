"""`offnormal inspect`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from offnormal.cli.loading import loading
from offnormal.cli.options import AsJson, Config, Events, Healthy, LabelColumn, Page, Start, Until
from offnormal.core.errors import InputError
from offnormal.core.files import protect, replacing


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
    suggest: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a settings file to start from, with a reason for each line."),
    ] = None,
) -> None:
    """Show what a data file or a model holds, and what was assumed in reading it."""
    with loading():
        from offnormal import load, reader
        from offnormal.api.model import is_model
        from offnormal.api.settings import settle
    from offnormal.cli.terminal import prepare_page, progress_bar, show_data, show_json, show_model, tell, write_page

    if suggest and is_model(files[0]):
        raise InputError(f"--suggest needs data, and {files[0]} is a model. Give the history.")
    if suggest and suggest.exists():
        raise InputError(f"{suggest} exists, and may hold your own settings. Move it, or choose another name.")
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
        read = partial(reader.stream, files, settings, events=events, start=start, until=until)
        with progress_bar("Reading") as progress:
            described = reader.describe(read(progress=progress))
        show_json(described) if as_json else show_data(described)
        if suggest:
            from offnormal.api.suggestions import suggested_settings

            with replacing(suggest) as scratch:
                scratch.write_text(suggested_settings(read, config), encoding="utf-8")
            tell(f"The suggested settings are in {suggest}")
