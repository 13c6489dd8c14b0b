"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ModelFile = Annotated[Path, typer.Argument(help="The model file that fit wrote.")]
Data = Annotated[list[Path], typer.Argument(help="Files or folders. A file, or a sheet, is a run.")]
LabelColumn = Annotated[str | None, typer.Option(help="The column that names each row's fault.")]
Events = Annotated[Path | None, typer.Option(help="An event log: start, end and cause. Other rows are healthy.")]
Healthy = Annotated[
    str | None, typer.Option(help="The healthy label, unless it is a usual one such as normal, ok or 0.")
]
Start = Annotated[str | None, typer.Option("--from", metavar="TIME", help="Leave out the rows before this time.")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Leave out the rows from this time on.")]
Config = Annotated[Path | None, typer.Option(help="A TOML file of settings.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone.")]
Page = Annotated[Path | None, typer.Option("--output", "-o", help="Also write an HTML page to this file.")]
