"""`offnormal demo`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from offnormal.core.errors import InputError
from offnormal.core.files import prepare

KNOWN, LEFT_OUT, FAILED_SENSOR = 4, 5, "TC"  # catalyst decay, fouling, the coolant's temperature
ONSET, ROWS = 200, 500
MARK = ".offnormal-demo"  # in a folder that the demo began, and so may fill again


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to fill.")] = Path("offnormal-demo"),
    live: Annotated[bool, typer.Option("--live", help="Then play the new runs into the live page.")] = False,
) -> None:
    """Simulate a reactor, fit on its history, and diagnose a known fault, a new one and a failed sensor."""
    import offnormal
    from offnormal.api.results import PAGE, write_results
    from offnormal.cli.terminal import say, show_table, tell
    from offnormal.datasets import cstr
    from offnormal.datasets.catalog import write_run
    from offnormal.report.words import diagnosis, moment

    if live:
        try:
            from offnormal.service.demo import show_live
        except ModuleNotFoundError as error:
            raise InputError(f"{error.name} is not installed. Install offnormal with its `live` extra.") from None

    _claim(output)
    tell("Simulating a stirred tank reactor...")
    history = [cstr.simulate(0, 3000, seed=1000, name="healthy")]
    history += [cstr.simulate(fault, 450, 100, seed=1000 + fault) for fault in range(1, 7) if fault != LEFT_OUT]
    sound, place = cstr.simulate(0, ROWS, seed=2003, name="failed-sensor"), list(cstr.UNITS).index(FAILED_SENSOR)
    assert sound.labels is not None
    values, labels = sound.values.copy(), sound.labels.copy()
    values[ONSET:, place], labels[ONSET:] = values[ONSET, place], f"{FAILED_SENSOR}: stuck"
    new = {
        "nothing": cstr.simulate(0, ROWS, seed=2000, name="all-well"),
        f"{cstr.LABELS[KNOWN]}, seen in training": cstr.simulate(KNOWN, ROWS, ONSET, 2001, name="known-fault"),
        f"{cstr.LABELS[LEFT_OUT]}, never seen": cstr.simulate(LEFT_OUT, ROWS, ONSET, 2002, name="new-fault"),
        f"sensor {FAILED_SENSOR} stuck": replace(sound, values=values, labels=labels),
    }
    files: dict[str, list[Path]] = {"history": [], "new": []}
    for folder, runs in (("history", history), ("new", new.values())):
        for run in runs:
            files[folder].append(output / folder / f"{run.name}.csv")
            named = tuple(f"{name} [{run.units[name]}]" for name in run.channels)
            write_run(replace(run, channels=named), files[folder][-1])

    tell("Learning from its history...")
    offnormal.fit(files["history"], label_column="fault", progress=True).save(output / "plant.offnormal")
    tell("Diagnosing four new runs...")
    report = write_results(offnormal.load(output / "plant.offnormal"), files["new"], output / "results", repair=True)
    rows = []
    for done, run in new.items():
        found = [
            f"{case.event.state} ({diagnosis(case.event)}) from {moment(case.event.onset, run.clock)[-5:]}"
            for case in report.cases()
            if case.event.run == run.name
        ]
        since = "" if done == "nothing" else f", from {moment(run.time[ONSET], run.clock)[-5:]}"
        rows.append((run.name, done + since, "; ".join(found) or "nothing"))
    show_table(["Run", "What was done", "What was found"], rows)
    say(f"Open {output / 'results' / PAGE}")
    if live:
        show_live(output / "plant.offnormal", files["new"], output)


def _claim(folder: Path) -> None:
    """A user's own history, model or results are never written over."""
    prepare(folder / MARK)
    if not any(folder.iterdir()):
        (folder / MARK).touch()
    taken = [name for name in ("history", "new", "plant.offnormal", "results") if (folder / name).exists()]
    if taken and not (folder / MARK).exists():
        raise InputError(f"{folder / taken[0]} exists, and the demo would write over it. Give a new folder with -o.")
