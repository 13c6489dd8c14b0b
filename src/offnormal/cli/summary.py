"""`offnormal summary`."""

from pathlib import Path
from typing import Annotated

import typer

from offnormal.cli.loading import loading
from offnormal.cli.options import AsJson, Page
from offnormal.core.files import protect


def summary(
    state: Annotated[Path, typer.Argument(help="A state folder, or the folder of a fleet's results or state.")],
    output: Page = None,
    start: Annotated[str | None, typer.Option("--from", metavar="TIME", help="Default: a week before the end.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Default: the end of the newest row.")] = None,
    as_json: AsJson = False,
) -> None:
    """Report on a week or a month, from the state alone: hours, events, services, and what is getting worse."""
    with loading():
        from offnormal.api.summary import state_files, summarise
    from offnormal.cli.terminal import prepare_page, say, show_json, write_page
    from offnormal.report.summary import headline, period_text, summary_page, summary_record

    if output:
        protect(state_files(state), [output])
        prepare_page(output)
    accounts = summarise(state, start, until)
    if as_json:
        show_json(summary_record(accounts))
    else:
        banner = headline(accounts)
        say(" ".join([f"{period_text(accounts)}.", f"{banner.headline}.", *banner.sentences]))
    if output:
        write_page(output, summary_page(accounts))
