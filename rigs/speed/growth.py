"""How the time of `fit` grows with the input, and what `--help` loads."""

import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from packaging.requirements import Requirement

from offnormal.benchmarks.process import QUICK_FAULTS, scored
from offnormal.benchmarks.trial import fitted
from offnormal.core.run import Run

NUMERIC = {"numpy", "scipy", "sklearn", "numba", "polars", "pandas", "torch", "onnxruntime", "matplotlib"}
_CHANNELS = 50  # of the plant's 52, so that ten plants make 500
_NOISE = 0.2  # added to each copy of a run, in healthy standard deviations, so that no copy repeats another


def more_rows(folder: Path, source: Path, fit: dict[str, Any], times: int) -> dict[str, Any]:
    """The default `fit` on `times` copies of every run."""
    return _growth(folder, source, fit, times, 1)


def more_channels(folder: Path, source: Path, fit: dict[str, Any], times: int) -> dict[str, Any]:
    """The default `fit` on `times` plants side by side."""
    return _growth(folder, source, fit, 1, times)


def _growth(folder: Path, source: Path, fit: dict[str, Any], copies: int, plants: int) -> dict[str, Any]:
    small = _smallest(folder.parent, source, **fit)
    runs = _enlarged(scored("te-braatz", source, QUICK_FAULTS).train, copies, plants)
    _, large = fitted(folder / "model.offnormal", runs, **fit)
    return {
        "rows": sum(map(len, runs)),
        "channels": len(runs[0].channels),
        "times the seconds": large / small,
        "seconds": large,
        "seconds before": small,
    }


@cache
def _smallest(folder: Path, source: Path, **fit: Any) -> float:
    runs = _enlarged(scored("te-braatz", source, QUICK_FAULTS).train, 1, 1)
    with TemporaryDirectory(dir=folder) as scratch:
        fitted(Path(scratch, "model"), runs, **fit | {"epochs": 1})  # pays for imports and compiling
        return fitted(Path(scratch, "model"), runs, **fit)[1]


def _enlarged(runs: Sequence[Run], copies: int, plants: int) -> list[Run]:
    """Each plant has the same runs, shifted in time."""
    rng, spread = np.random.default_rng(0), np.tile(runs[0].values[:, :_CHANNELS].std(axis=0), plants)
    channels = tuple(f"{plant} {name}" for plant in range(plants) for name in runs[0].channels[:_CHANNELS])
    enlarged = []
    for run in runs:
        values = np.hstack([np.roll(run.values[:, :_CHANNELS], 47 * plant, axis=0) for plant in range(plants)])
        for copy in range(copies):
            noisy = values + _NOISE * spread * rng.standard_normal(values.shape)
            enlarged.append(replace(run, name=f"{run.name}-{copy}", channels=channels, values=noisy, units={}))
    return enlarged


def help_page(folder: Path) -> dict[str, Any]:
    """What `offnormal --help` imports."""
    command, start = [sys.executable, "-X", "importtime", "-m", "offnormal", "--help"], time.perf_counter()
    imports = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=True).stderr
    loaded = NUMERIC & {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    return {"numeric libraries": len(loaded), "seconds": time.perf_counter() - start, "loaded": sorted(loaded)}


def plain_install(folder: Path) -> dict[str, Any]:
    """The files of all that offnormal needs without an extra, as they are installed here."""
    sizes: dict[str, Counter[bool]] = {}
    waiting = ["offnormal"]
    while waiting:
        if (package := distribution(waiting.pop())).name not in sizes:
            size = sizes[package.name] = Counter[bool]()
            for file in package.files or ():
                size[file.suffix == ".pyc"] += Path(file.locate()).stat().st_size
            needs = map(Requirement, package.requires or ())
            waiting += [one.name for one in needs if not one.marker or one.marker.evaluate({"extra": ""})]
    return {
        "MB": sum(size[False] for size in sizes.values()) / 1e6,
        "MB with pip's bytecode": sum(size[False] + size[True] for size in sizes.values()) / 1e6,
        "packages": {name: round(size[False] / 1e6, 1) for name, size in sizes.items()},
    }
