"""`offnormal diagnose`."""

from pathlib import Path
from typing import Annotated

import typer

from offnormal.cli.options import Config, Data, ModelFile, Start, Until
from offnormal.core.files import protect

FAULT_FOUND = 3  # 1 is a crash and 2 a user's mistake


def diagnose(
    model: ModelFile,
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for rows, events and the report.")],
    repair: Annotated[
        bool, typer.Option("--repair", help="Also write estimates for failed and missing readings.")
    ] = False,
    expected: Annotated[bool, typer.Option("--expected", help="Also write what each channel should read.")] = False,
    ageing: Annotated[
        bool, typer.Option("--ageing", help="Also write an array's ageing, and its readings corrected for that.")
    ] = False,
    fail_on_fault: Annotated[
        bool, typer.Option("--fail-on-fault", help=f"Exit with status {FAULT_FOUND} if there is an event.")
    ] = False,
    start: Start = None,
    until: Until = None,
    config: Config = None,
) -> None:
    """Say for each row whether something is wrong: rows.csv, events.csv, notices.csv and report.html."""
    import offnormal
    from offnormal.api.results import FILES, OPTIONS, PAGE, write_results
    from offnormal.cli.terminal import progress_bar, say, show_events, tell

    protect([model, *filter(None, [config])], [output / name for name in FILES])
    loaded = offnormal.load(model)
    with progress_bar("Diagnosing") as progress:
        report = write_results(
            loaded, data, output, repair, expected, ageing, start=start, until=until, config=config, progress=progress
        )
    show_events(report)
    asked = {"--repair": repair, "--expected": expected, "--ageing": ageing}
    for name, option in OPTIONS.items():
        if not asked[option] and (output / name).exists():
            tell(f"- {output / name} is from an earlier diagnosis: give {option} to write it again.")
    say(f"The report is in {output / PAGE}")
    if fail_on_fault and report.cases():
        raise typer.Exit(FAULT_FOUND)
