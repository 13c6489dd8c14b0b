"""The default sensor model on real gas sensor arrays."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from offnormal.benchmarks import sensors_life
from offnormal.benchmarks.cells import Cell, Options
from offnormal.benchmarks.sensors_lasting import lasting_faults
from offnormal.benchmarks.trial import fit_options, fitted, judged
from offnormal.core.errors import InputError
from offnormal.core.run import Array, Run
from offnormal.datasets import catalog
from offnormal.datasets.gas import SMELLNET_SOUND, smellnet_failures


def gas_mixtures(options: Options) -> list[Cell]:
    """A later recording as it is, and with faults that last."""
    data = {"source": catalog.locate("gas-mixtures", options.source), "quick": options.quick}
    return [Cell("later-recording", later_recording, data | fit_options(options, seed), 30) for seed in options.seeds]


def later_recording(folder: Path, source: Path, quick: bool, **settings: Any) -> dict[str, Any]:
    """One model of the 15 sensors that last, on three later hours of new mixtures and ageing."""
    healthy, later = _lasting_sensors(source)
    model, seconds = fitted(folder / "model.offnormal", [healthy], watch="sensors", **settings)
    ((_, quiet),) = judged(model, [later])
    return {
        "fit s": seconds,
        "quiet: rows that blame a sensor %": 100 * quiet.failed.any(axis=1).mean(),
        "quiet: events": len(quiet.events),
        "ageing": dict(zip(later.channels, quiet.ageing.round(2).tolist(), strict=True)),
        **lasting_faults(model, healthy, later, np.random.default_rng(settings["seed"]), quick),
    }


def life(options: Options) -> list[Cell]:
    """A real failure, slow losses of response, and the kinds of failure. `--source` is the folder of all data sets."""
    if options.source is None:
        raise InputError("Give --source the folder that holds gas-mixtures, gas-modulated and field/air-quality.")
    parts: dict[str, tuple[Callable[..., dict[str, Any]], str]] = {
        "real-failure": (sensors_life.real_failure, "gas-mixtures"),
        "mixtures": (ageing_mixtures, "gas-mixtures"),
        "roadside": (sensors_life.roadside, "field/air-quality"),
        "heater-cycled": (sensors_life.heater_cycled, "gas-modulated"),
    }
    return [
        Cell(name, compute, {"source": options.source / folder} | fit_options(options, 0), 30)
        for name, (compute, folder) in parts.items()
    ]


def ageing_mixtures(folder: Path, source: Path, **settings: Any) -> dict[str, Any]:
    """Every third sensor in turn loses half of its response over the first hour; and each kind, in that hour."""
    healthy, later = _lasting_sensors(source)
    model, _ = fitted(folder / "model.offnormal", [healthy], watch="sensors", **settings)
    hours, sensors = (later.time - later.time[0]) / sensors_life.HOUR, list(later.channels)
    losses = sensors_life.slow_losses(model, healthy, later, sensors[::3], 0.5 * hours.clip(0, 1))
    return losses | sensors_life.kinds(model, later[hours < 1], sensors, np.random.default_rng(settings["seed"]))


def _lasting_sensors(source: Path) -> tuple[Run, Run]:
    """The healthy and the later recording, of the 15 sensors that last."""
    runs = catalog.load("gas-mixtures", source)
    healthy, later = runs.train[0], runs.test[0]
    kept = [healthy.channels.index(name) for name in later.channels]
    return replace(healthy, channels=later.channels, values=healthy.values[:, kept]), later


def smellnet(options: Options) -> list[Cell]:
    """Real overflows and a chip that really froze."""
    source = catalog.locate("smellnet", options.source)
    return [
        Cell("real-failures", real_failures, {"source": source} | fit_options(options, seed), 20)
        for seed in options.seeds
    ]


def real_failures(folder: Path, source: Path, **settings: Any) -> dict[str, Any]:
    runs = catalog.load("smellnet", source)
    model, _ = fitted(folder / "model.offnormal", runs.train, watch="sensors", **settings)
    failed = np.concatenate([verdicts.failed for _, verdicts in judged(model, runs.test)])
    overflow, frozen = map(np.concatenate, zip(*map(smellnet_failures, runs.test), strict=True))
    channels = runs.test[0].channels

    def named(truth: Array) -> float:
        """Of the rows with such a failure, those that name every channel that has it."""
        return float(100 * (failed | ~truth)[truth.any(axis=1)].all(axis=1).mean())

    return {
        "overflowing rows named %": named(overflow),
        "frozen rows named, all five channels %": named(frozen),
        "rows that blame a sound channel %": 100 * failed[:, np.isin(channels, SMELLNET_SOUND)].any(axis=1).mean(),
        "blamed while neither, %": dict(
            zip(channels, (100 * (failed & ~overflow & ~frozen).mean(axis=0)).tolist(), strict=True)
        ),
    }
