"""`offnormal demo`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from offnormal.core.errors import InputError
from offnormal.core.files import prepare

if TYPE_CHECKING:
    from offnormal.api.model import Model
    from offnormal.core.run import Run

KNOWN, LEFT_OUT, FAILED_SENSOR = 4, 5, "TC"  # catalyst decay, fouling, the coolant's temperature
ONSET, ROWS = 200, 500
DAY, REPLACED = 1440, {"TC": -2.5, "TCF": -3.0}  # rows; and in K, how the thermometers that a service put in read
MARK = ".offnormal-demo"  # in a folder that the demo began, and so may fill again


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to fill.")] = Path("offnormal-demo"),
    live: Annotated[bool, typer.Option("--live", help="Then play the new runs into the live page.")] = False,
) -> None:
    """Simulate a reactor, fit on its history, diagnose three kinds of fault, and accept a service."""
    import offnormal
    from offnormal.api.results import PAGE, write_results
    from offnormal.cli.terminal import say, show_table, tell
    from offnormal.datasets import cstr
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
            files[folder].append(_write(run, output / folder))

    tell("Learning from its history...")
    offnormal.fit(files["history"], label_column="fault", progress=True).save(output / "plant.offnormal")
    tell("Diagnosing four new runs...")
    model = offnormal.load(output / "plant.offnormal")
    report = write_results(model, files["new"], output / "results", repair=True)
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
    _follow_a_service(model, output / "year")
    say(f"Open {output / 'results' / PAGE}")
    if live:
        show_live(output / "plant.offnormal", files["new"], output)


def _follow_a_service(model: "Model", folder: Path) -> None:
    """Three days of one reactor: its jacket fouls, a service moves two levels, and later its catalyst decays."""
    from offnormal.api.comparison import compare
    from offnormal.cli.terminal import say, show_table, tell
    from offnormal.datasets import cstr

    tell("Following one reactor through a fault, a service and an accept...")
    moved = [REPLACED.get(name, 0.0) for name in cstr.UNITS]
    days = {
        "fouling": cstr.simulate(LEFT_OUT, ROWS, ONSET, 3000, name="1-fault"),
        f"cleaned, and {' and '.join(REPLACED)} replaced": cstr.simulate(0, DAY, seed=3001, name="2-serviced"),
        cstr.LABELS[KNOWN]: cstr.simulate(KNOWN, ROWS, ONSET, 3002, name="3-later"),
    }
    files = [
        _write(
            replace(run, time=run.time + day * DAY * run.period, values=run.values + (moved if day else 0.0)), folder
        )
        for day, run in enumerate(days.values())
    ]
    serviced = model.accept(files[1], serviced=True)
    serviced.save(folder.with_name("serviced.offnormal"))
    rows = []
    for done, file in zip(days, files, strict=True):
        both = compare(model, serviced, file)
        old, new = (
            "; ".join(f"{one['diagnosis']} from {one['onset'][11:16]}" for one in both[side]["events"]) or "nothing"
            for side in ("old", "new")
        )
        rows.append((file.stem, done, old, "" if file == files[0] else new))
    say("")
    show_table(["Day", "What happened", "The model as fitted", "After accept --serviced"], rows)


def _write(run: "Run", folder: Path) -> Path:
    from offnormal.datasets.catalog import write_run

    path = folder / f"{run.name}.csv"
    write_run(replace(run, channels=tuple(f"{name} [{run.units[name]}]" for name in run.channels)), path)
    return path


def _claim(folder: Path) -> None:
    """A user's own history, model or results are never written over."""
    prepare(folder / MARK)
    if not any(folder.iterdir()):
        (folder / MARK).touch()
    names = ("history", "new", "year", "plant.offnormal", "serviced.offnormal", "results")
    taken = [name for name in names if (folder / name).exists()]
    if taken and not (folder / MARK).exists():
        raise InputError(f"{folder / taken[0]} exists, and the demo would write over it. Give a new folder with -o.")
