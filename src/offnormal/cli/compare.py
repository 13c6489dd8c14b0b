"""`offnormal compare`."""

from pathlib import Path
from typing import Annotated

import typer

from offnormal.cli.loading import loading
from offnormal.cli.options import AsJson, Config, Data, Events, LabelColumn, Page
from offnormal.core.files import protect


def compare(
    old: Annotated[Path, typer.Argument(help="The model in use.")],
    new: Annotated[Path, typer.Argument(help="The model that may take its place.")],
    data: Data,
    label_column: LabelColumn = None,
    events: Events = None,
    config: Config = None,
    as_json: AsJson = False,
    output: Page = None,
) -> None:
    """Say which of two models does better on the same data, with their events and the smallest changes they see."""
    with loading():
        from offnormal import load, reader
        from offnormal.api import comparison
    from offnormal.cli.terminal import MOST_LINES, prepare_page, progress_lines, say, show_json, show_table, write_page
    from offnormal.report.comparison import SIDES, comparison_page, origins, overview, sizes, verdict

    if output:
        protect([old, new, *reader.files(data), *filter(None, [events, config])], [output])
        prepare_page(output)
    models, names = (load(old), load(new)), {"old": str(old), "new": str(new)}
    with progress_lines("Comparing"):
        found = comparison.compare(*models, data, events=events, label_column=label_column, config=config)
    if output:
        write_page(output, comparison_page(found, {"old": old.name, "new": new.name}))
    if as_json:
        show_json(found)
        return
    banner = verdict(found)
    say(" ".join([f"{banner.headline}.", *banner.sentences]))
    say("")
    show_table(["", "Old", "New"], overview(found))
    say("")
    show_table(["Smallest lasting change that alarms", "Old", "New", ""], sizes(found["channels"]))
    for side in SIDES:
        say("")
        say(f"The {side} model, {names[side]}:")
        for line in origins(found, side):
            say(f"- {line}")
        if listed := found[side]["events"][-MOST_LINES:]:
            rows = [(one["run"], one["onset"], one["cleared"] or "still open", one["diagnosis"]) for one in listed]
            show_table(["Run", "Onset", "Cleared", "Diagnosis"], rows)
        if len(found[side]["events"]) > MOST_LINES:
            say(f"These are its last {MOST_LINES} events; --json gives them all.")
