"""Fitting and diagnosing a fleet: a folder of data and a model for each asset."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import offnormal
from offnormal import reader
from offnormal.api.results import EVENTS, PAGE, REPAIRED, ROWS, write_results
from offnormal.api.settings import read_table, settle
from offnormal.core.errors import InputError
from offnormal.core.files import prepare
from offnormal.core.text import printable
from offnormal.fleet.cluster import spread
from offnormal.fleet.ranking import TABLE, Standing, standing_of, write_ranking
from offnormal.fleet.stamps import once
from offnormal.method.settings import FitSettings
from offnormal.report.words import listing

SUFFIX = ".offnormal"
Job = Callable[[], tuple[dict[str, Any], bool]]


@dataclass(frozen=True)
class Outcome:
    """What became of each asset."""

    results: dict[str, dict[str, Any]]
    skipped: tuple[str, ...]  # those of `results` that were up to date
    errors: dict[str, str]


def fit_jobs(
    assets: Path, models: Path, options: Mapping[str, Any], events: str | None = None, config: Path | None = None
) -> dict[str, Job]:
    """A job for each folder of `assets`. `options` are those of `offnormal.fit`; `events` names a log in the folder."""
    # Read here, once: a mistake in the file is not one for each asset, and workers need not see it.
    saved = read_table(config, "read") | read_table(config, "fit")
    settle(reader.ReadSettings, "read", config, {})
    settle(FitSettings, "fit", config, {})
    folders, models = _folders(assets), _outside(models, assets)
    return {name: partial(_fit, folder, models, saved | dict(options), events) for name, folder in folders.items()}


def diagnose_jobs(models: Path, assets: Path, output: Path, repair: bool = False) -> dict[str, Job]:
    """A job for each asset that has data or a model: one that lacks the other fails, and so is seen."""
    folders, modelled = _folders(assets), {path.stem for path in models.glob(f"*{SUFFIX}")}
    if not modelled:
        raise InputError(f"{models} holds no {SUFFIX} file. Give the folder that `offnormal fleet fit` wrote.")
    output = _outside(output, assets)
    return {
        name: partial(_diagnose, models.resolve() / f"{name}{SUFFIX}", assets.resolve() / name, output / name, repair)
        for name in sorted(modelled | set(folders))
    }


def run_jobs(client: Any, jobs: Mapping[str, Job]) -> Outcome:
    """Run them on a Dask client, with a line for each on standard error."""
    results, skipped, errors = {}, [], {}
    for number, (name, outcome) in enumerate(spread(client, jobs), 1):
        if isinstance(outcome, Exception):
            errors[name] = str(outcome) if isinstance(outcome, InputError | OSError) else repr(outcome)
            news = f"failed: {errors[name]}"
        else:
            results[name], ran = outcome
            news = "done" if ran else "up to date"
            if not ran:
                skipped.append(name)
        print(printable(f"[{number}/{len(jobs)}] {name}: {news}"), file=sys.stderr)
    return Outcome(results, tuple(skipped), errors)


def rank(outcome: Outcome, output: Path) -> list[Standing]:
    """Write the fleet's page and table from the outcome of `diagnose_jobs`. Gives the assets, the neediest first."""
    failed = [Standing(name, "failed", error) for name, error in outcome.errors.items()]
    return write_ranking([*(Standing(**result) for result in outcome.results.values()), *failed], output)


def _folders(assets: Path) -> dict[str, Path]:
    if not assets.is_dir():
        raise InputError(f"{assets} is not a folder. Give a folder that holds a folder of data for each asset.")
    entries = [path for path in sorted(assets.resolve().iterdir()) if not path.name.startswith(".")]
    folders = [path for path in entries if path.is_dir()]
    if not folders:
        raise InputError(f"{assets} holds no folders. Put each asset's files in a folder named for the asset.")
    if loose := [path.name for path in entries if not path.is_dir()]:
        note = f"Not read, since each asset needs its own folder in {assets}: {listing(loose)}."
        print(printable(note), file=sys.stderr)
    return {folder.name: folder for folder in folders}


def _outside(output: Path, assets: Path) -> Path:
    if output.resolve().is_relative_to(assets.resolve()):
        raise InputError(f"{output} is inside {assets}, where it would be read as data. Choose a folder outside it.")
    prepare(output / TABLE)
    return output.resolve()


def _fit(folder: Path, models: Path, options: dict[str, Any], events: str | None) -> tuple[dict[str, Any], bool]:
    model = models / f"{folder.name}{SUFFIX}"
    log = folder / events if events else None
    if log and not log.is_file():
        raise InputError(f"{log} does not exist. Give each asset its event log, with a header alone if it has none.")
    data = [path for path in reader.files(folder) if path != log]

    def fit() -> dict[str, Any]:
        offnormal.fit(data, events=log, **options).save(model)
        return {}

    settings = [options, [path.relative_to(folder).as_posix() for path in data]]
    return once(models / f".{folder.name}.done", [*data, *([log] if log else [])], settings, [model], fit)


def _diagnose(model: Path, folder: Path, output: Path, repair: bool) -> tuple[dict[str, Any], bool]:
    if not model.is_file():
        raise InputError(f"It has no model: {model} does not exist. Run `offnormal fleet fit` on its history.")
    if not folder.is_dir():
        raise InputError(f"It has a model but no data: {folder} does not exist.")
    data = reader.files(folder)

    def diagnose() -> dict[str, Any]:
        report = write_results(offnormal.load(model), folder, output, repair=repair)
        return asdict(standing_of(folder.name, output / ROWS, report))

    written = [output / name for name in (ROWS, EVENTS, PAGE, *[REPAIRED] * repair)]
    settings = [repair, [path.relative_to(folder).as_posix() for path in data]]
    return once(output / ".done", [model, *data], settings, written, diagnose)
