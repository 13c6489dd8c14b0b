"""`offnormal accept`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from offnormal.cli.options import Config, Data, Events, ModelFile, Start, Until
from offnormal.core.files import protect

if TYPE_CHECKING:
    from offnormal.api.model import Model


def accept(
    model: ModelFile,
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write. It may be MODEL itself.")],
    serviced: Annotated[
        bool,
        typer.Option("--serviced", help="These rows are the new normal. The old levels will alarm if they return."),
    ] = False,
    start: Start = None,
    until: Until = None,
    events: Events = None,
    config: Config = None,
) -> None:
    """Teach a model that these rows are healthy too. It needs a day or two of them, and not the history."""
    import offnormal
    from offnormal import reader
    from offnormal.api.model import prepare_model
    from offnormal.cli.terminal import progress_lines, say
    from offnormal.report.words import acceptance

    protect([*reader.files(data), *filter(None, [events, config])], [output])
    prepare_model(output)
    old = offnormal.load(model)
    with progress_lines("Accepting"):
        new = old.accept(data, serviced, events=events, start=start, until=until, config=config)
    say(acceptance(new.summary.accepted[-1]))
    if not (output.exists() and output.samefile(model)):
        _say_if_sharper(str(model), old, new)
    write_model(new, output)


def write_model(model: "Model", path: Path) -> None:
    """Save a model, and say where the one that it replaces is kept, and what is lost with it."""
    from offnormal.api.comparison import forgotten, replace_model
    from offnormal.cli.terminal import say

    kept, old = replace_model(model, path)
    if old:
        _say_if_sharper("The model that it replaces", old, model)
        if lost := forgotten(old, model):
            say("Warning: the model that it replaces knew these, and this one does not.")
            for line in lost:
                say(f"- {line}")
            say("A fit starts afresh. To keep them, give it the earlier data and its labels too.")
    if kept:
        say(f"To have the replaced model back, copy {kept} to {path}")
    say(f"The model is in {path}")


def _say_if_sharper(name: str, old: "Model", new: "Model") -> None:
    from offnormal.api.comparison import sharpness
    from offnormal.cli.terminal import say, show_table
    from offnormal.report.comparison import sizes

    if duller := [line[:3] for line in sizes(sharpness(old, new)) if line[3]]:
        say(f"{name} was sharper:")
        show_table(["Smallest lasting change that alarms", "Before", "Now"], duller)
