"""A benchmark is a list of cells. Each finished cell is kept, so a run resumes."""

import hashlib
import json
import os
import platform
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import distributions, version
from inspect import getfile
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from offnormal.core.files import replacing
from offnormal.fleet.stamps import digest

_PACKAGE = Path(__file__).parents[1]
MODEL_CODE = ("core", "datasets", "nets", "method", "evaluate", "api/networks.py", "benchmarks/trial.py")
_VERSIONS = ("offnormal", "numpy", "scipy", "scikit-learn", "numba", "polars", "torch", "onnxruntime")


@dataclass(frozen=True)
class Options:
    """What the user asked of a benchmark."""

    output: Path
    budget: Literal["quick", "full"] = "full"  # quick proves that each cell runs: never publish its figures
    source: Path | None = None
    device: str = "auto"

    @property
    def quick(self) -> bool:
        return self.budget == "quick"

    @property
    def seeds(self) -> range:
        return range(1 if self.quick else 3)


@dataclass(frozen=True)
class Cell:
    """One measurement: `compute(folder, **settings)`, a module's own function, gives a dict of JSON values.

    The folder is the cell's alone, for models and checkpoints. The cell is made again when its settings change, or
    the files under a `Path` among them, or the source of `compute`'s module or of the packages in `code`.
    """

    name: str  # cells that share a name are averaged: they differ in their `case`, or in their `seed` setting
    compute: Callable[..., dict[str, Any]]
    settings: Mapping[str, Any] = field(default_factory=dict)
    seconds: float = 0.0  # a rough guess, for the estimate before a run
    code: tuple[str, ...] | None = MODEL_CODE  # None: no change of source makes it again
    case: str = ""

    @property
    def title(self) -> str:
        seed = f"seed-{self.settings['seed']}" if "seed" in self.settings else ""
        return "/".join(filter(None, (self.name, self.case, seed)))


@dataclass(frozen=True)
class Result:
    """A finished cell."""

    name: str
    settings: dict[str, Any]
    figures: dict[str, Any]
    seconds: float
    machine: dict[str, Any]  # where it ran: hardware and versions
    folder: str  # under the benchmark's output


def folder_of(cell: Cell) -> str:
    """The cell's own folder, named for all that its figures depend on."""
    code = [] if cell.code is None else [digest(Path(getfile(cell.compute))), *map(code_digest, cell.code)]
    identity = [cell.name, cell.compute.__module__, cell.compute.__name__, version("offnormal"), code, _plain(cell)]
    key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return f"cells/{re.sub(r'[^a-z0-9]+', '-', cell.title.lower())[:60]}-{key[:12]}"


@cache
def code_digest(name: str) -> str:
    """Of a package or file of offnormal, as this process first found it."""
    return digest(_PACKAGE / name, "*.py")


def finished(output: Path, folder: str) -> Result | None:
    """The result kept in a cell's folder, if there is a whole one."""
    try:
        return Result(**json.loads((output / folder / "result.json").read_text(encoding="utf-8")))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def measure(cell: Cell, output: Path, folder: str) -> Result:
    """Compute a cell, and keep its result."""
    (output / folder).mkdir(parents=True, exist_ok=True)
    start = time.perf_counter()
    figures = cell.compute(output / folder, **cell.settings)
    result = Result(cell.name, _plain(cell), figures, time.perf_counter() - start, machine(), folder)
    text = json.dumps(vars(result), indent=1, default=lambda value: value.tolist())
    with replacing(output / folder / "result.json") as scratch:
        scratch.write_text(text, encoding="utf-8")
    return Result(**json.loads(text))


def machine() -> dict[str, Any]:
    """The hardware and the versions of this process."""
    return {
        "system": platform.platform(),
        "processor": platform.processor() or platform.machine(),
        "cores": os.cpu_count(),
        "threads": os.environ.get("OMP_NUM_THREADS", "all"),
        "python": platform.python_version(),
    } | {package: found.version for package in _VERSIONS for found in islice(distributions(name=package), 1)}


def _plain(cell: Cell) -> dict[str, Any]:
    """The settings as JSON values. A path stands for what it holds, not for where it is."""

    def spelled(value: Any) -> Any:
        return f"sha256:{digest(value)}" if isinstance(value, Path) else vars(value)

    return dict(json.loads(json.dumps(dict(cell.settings), default=spelled)))
