"""Fitting and diagnosing a fleet: a folder of data and a model for each asset."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import offnormal
from offnormal import reader
from offnormal.api.comparison import forgotten, replace_model
from offnormal.api.job_state import recorded, remembering
from offnormal.api.results import result_names, write_results
from offnormal.api.tables import HISTORY
from offnormal.core.errors import InputError
from offnormal.core.files import prepare
from offnormal.core.text import printable
from offnormal.fleet.cluster import spread
from offnormal.fleet.ranking import TABLE, RankedAsset, Watch, write_ranking
from offnormal.fleet.settings import FleetAssetSettings, settings_of
from offnormal.fleet.stamps import once
from offnormal.report.page import share_plotly
from offnormal.report.words import listing
from offnormal.store.database import FILE

SUFFIX, STATE = ".offnormal", "state"
Job = Callable[[], tuple[dict[str, Any], bool]]


@dataclass(frozen=True)
class FleetResult:
    """What became of each asset."""

    results: dict[str, dict[str, Any]]
    skipped: tuple[str, ...]  # those of `results` that were up to date
    errors: dict[str, str]


class _Follower(partial[tuple[dict[str, Any], bool]]):
    """A job that waits for the others, since it needs what one of them writes."""


def fit_jobs(
    assets: Path, models: Path, options: Mapping[str, Any], events: str | None = None, config: Path | None = None
) -> dict[str, Job]:
    """A job for each folder of `assets`. `options` are those of `offnormal.fit`; `events` names a log in the folder."""
    folders, models = _folders(assets), _outside(models, assets)
    settings, jobs = settings_of({*folders, *_modelled(models)}, config, options), dict[str, Job]()
    for name, folder in folders.items():
        if (sister := settings[name].sister) and (sister not in settings or settings[sister].sister):
            raise InputError(
                f"{config}: the sister of {name} must be an asset with a history of its own, not {sister}."
            )
        jobs[name] = (_Follower if sister else partial)(_fit, folder, models, settings[name], events)
    return jobs


def diagnose_jobs(
    models: Path,
    assets: Path,
    output: Path,
    repair: bool = False,
    state: Path | None = None,
    config: Path | None = None,
) -> dict[str, Job]:
    """A job for each asset that has data or a model: one that lacks the other fails, and so is seen."""
    folders, modelled = _folders(assets), _modelled(models)
    if not modelled:
        raise InputError(f"{models} holds no {SUFFIX} file. Give the folder that `offnormal fleet fit` wrote.")
    output, settings = _outside(output, assets), settings_of(modelled | set(folders), config, {})
    share_plotly(output)
    models, assets, states = models.resolve(), assets.resolve(), state and _outside(state, assets)
    return {
        name: partial(
            _diagnose,
            models / f"{name}{SUFFIX}",
            assets / name,
            output / name,
            _state_of(name, output, states),
            {"repair": repair} | settings[name].read,
        )
        for name in sorted(settings)
    }


def run_jobs(client: Any, jobs: Mapping[str, Job]) -> FleetResult:
    """Run them on a Dask client, with a line for each on standard error."""
    results, skipped, errors = {}, [], {}
    waves = ({name: job for name, job in jobs.items() if isinstance(job, _Follower) == late} for late in (False, True))
    for number, (name, outcome) in enumerate((done for wave in waves for done in spread(client, wave)), 1):
        if isinstance(outcome, Exception):
            errors[name] = str(outcome) if isinstance(outcome, InputError | OSError) else repr(outcome)
            news = f"failed: {errors[name]}"
        else:
            results[name], ran = outcome
            news = "done" if ran else "up to date"
            if not ran:
                skipped.append(name)
            elif warning := results[name].get("warning"):
                news = f"{news}. {warning}"
        print(printable(f"[{number}/{len(jobs)}] {name}: {news}"), file=sys.stderr)
    return FleetResult(results, tuple(skipped), errors)


def rank(outcome: FleetResult, output: Path, state: Path | None = None) -> list[RankedAsset]:
    """Write the fleet's page and table from the outcome of `diagnose_jobs`. Gives the assets, the neediest first."""
    failed = [_failed(name, error, _state_of(name, output, state)) for name, error in outcome.errors.items()]
    return write_ranking([*(RankedAsset(**result) for result in outcome.results.values()), *failed], output)


def _state_of(name: str, output: Path, states: Path | None) -> Path:
    return states / name if states else output / name / STATE


def _failed(name: str, error: str, state: Path) -> RankedAsset:
    """A job that fails ends no event."""
    try:
        records = recorded(state, name) if (state / FILE).exists() else []
    except (InputError, OSError):  # the job has failed on that state too, and says why
        records = []
    if any(one.events for one in records):
        return RankedAsset(name, "failed", unwatched=f"Not diagnosed: {error}").as_recorded(records)
    return RankedAsset(name, "failed", error)


def _modelled(models: Path) -> set[str]:
    return {path.stem for path in models.glob(f"*{SUFFIX}")}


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


def _fit(folder: Path, models: Path, own: FleetAssetSettings, events: str | None) -> tuple[dict[str, Any], bool]:
    model = models / f"{folder.name}{SUFFIX}"
    log = folder / events if events else None
    if log and not log.is_file():
        raise InputError(f"{log} does not exist. Give each asset its event log, with a header alone if it has none.")
    data = [path for path in reader.files(folder) if path != log]

    sister = [models / f"{own.sister}{SUFFIX}"] if own.sister else []

    def fit() -> dict[str, Any]:
        if sister:
            made = offnormal.load(*sister).accept(data, serviced=True, events=log, **own.read)
        else:
            made = offnormal.fit(data, events=log, **own.read, **own.fit)
        kept, old = replace_model(made, model)
        lost = " ".join(forgotten(old, made)) if old else ""
        warning = lost and f"Warning: the new model lacks what {kept} knew. {lost}"
        return {"fingerprint": made.diagnoser.fingerprint, "warning": warning}

    def accepted_since(result: dict[str, Any]) -> bool:
        """What an engineer has accepted into the model is no reason to fit it again."""
        return result["fingerprint"] in (one.parent for one in offnormal.load(model).summary.accepted)

    settings = [asdict(own), [path.relative_to(folder).as_posix() for path in data]]
    inputs = [*data, *([log] if log else []), *sister]
    return once(models / f".{folder.name}.done", inputs, settings, [model], fit, accepted_since)


def _diagnose(
    model: Path, folder: Path, output: Path, state: Path, options: dict[str, Any]
) -> tuple[dict[str, Any], bool]:
    if not model.is_file():
        raise InputError(f"It has no model: {model} does not exist. Run `offnormal fleet fit` on its history.")
    if not folder.is_dir():
        raise InputError(f"It has a model but no data: {folder} does not exist.")
    data = reader.files(folder)

    def diagnose() -> dict[str, Any]:
        loaded = offnormal.load(model)
        watch = Watch()
        with remembering(state, folder.name, output=output) as job_state:
            judge = partial(watch.over, job_state.judge)
            try:
                report = write_results(loaded, folder, output, shared=True, job_state=job_state, judge=judge, **options)
            except reader.NoNewRows:
                return asdict(RankedAsset(folder.name, "no_data", unwatched="Its query has no new rows"))
        return asdict(watch.standing(folder.name, report))

    written = [output / name for name in (*result_names(options["repair"]), HISTORY)]
    settings = [options, [path.relative_to(folder).as_posix() for path in data]]
    if options.get("database") and any(map(reader.is_query, data)):  # its rows change while its file does not
        result, ran = diagnose(), True
    else:
        result, ran = once(output / ".done", [model, *data], settings, written, diagnose)
    return asdict(RankedAsset(**result).as_recorded(recorded(state, folder.name))), ran
