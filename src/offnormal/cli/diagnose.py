"""`offnormal diagnose`."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from offnormal.cli.loading import loading
from offnormal.cli.options import Config, Data, ModelFile, Start, Until
from offnormal.core.errors import InputError
from offnormal.core.files import protect

FAULT_FOUND, LITTLE_JUDGED = 3, 4  # 1 is a crash and 2 a user's mistake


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
        bool,
        typer.Option(
            "--fail-on-fault",
            help=f"Exit with {FAULT_FOUND} on an event, or {LITTLE_JUDGED} if little was judged.",
        ),
    ] = False,
    state: Annotated[
        Path | None, typer.Option(help="A state folder, so that each job continues where the last one ended.")
    ] = None,
    asset: Annotated[str | None, typer.Option(help="The asset's name in that folder. Default: the model's.")] = None,
    start: Start = None,
    until: Until = None,
    config: Config = None,
) -> None:
    """Say for each row whether something is wrong: rows.csv, events.csv, notices.csv and report.html."""
    if asset is not None and state is None:
        raise InputError("--asset names an asset of a state folder. Give --state too.")
    with loading():
        from offnormal.api import load
        from offnormal.api.results import FILES, OPTIONS, PAGE, write_results
        from offnormal.cli.terminal import progress_bar, say, show_events, tell
        from offnormal.reader import NoNewRows

        protect([model, *filter(None, [config])], [output / name for name in FILES])
        loaded = load(model)
    kept: AbstractContextManager[Any] = nullcontext()
    if state:
        from offnormal.api.job_state import remembering

        kept = remembering(state, asset, model.stem, output)
    with kept as job_state, progress_bar("Diagnosing") as progress:
        options: dict[str, Any] = {"start": start, "until": until, "config": config, "progress": progress}
        try:
            report = write_results(loaded, data, output, repair, expected, ageing, job_state=job_state, **options)
        except NoNewRows as empty:
            say(f"{empty} Nothing was judged, and {output} is as the last job left it.")
            status = FAULT_FOUND if job_state.has_events(loaded.diagnoser) else LITTLE_JUDGED
            raise typer.Exit(status if fail_on_fault else 0) from None
    show_events(report)
    asked = {"--repair": repair, "--expected": expected, "--ageing": ageing}
    for name, option in OPTIONS.items():
        if not asked[option] and (output / name).exists():
            tell(f"- {output / name} is from an earlier diagnosis: give {option} to write it again.")
    say(f"The report is in {output / PAGE}")
    standings = job_state.standings if job_state else []
    if fail_on_fault and (report.cases() or any(one.events for one in standings)):
        raise typer.Exit(FAULT_FOUND)
    if fail_on_fault and job_state and (job_state.stalled or any(one.missing for one in standings)):
        raise typer.Exit(LITTLE_JUDGED)
    if fail_on_fault and report.judged_little():
        tell("Too few rows could be judged to call the asset healthy.")
        raise typer.Exit(LITTLE_JUDGED)
