"""Process and sensor fault diagnosis for plants and gas sensor arrays."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from offnormal.core.errors import InputError

if TYPE_CHECKING:
    from offnormal.api import Diagnosis, Evaluation, Model, Monitor, NoNewRows, fit, load, read

__all__ = ["Diagnosis", "Evaluation", "InputError", "Model", "Monitor", "NoNewRows", "fit", "load", "read"]

# Plant software calls nobody. ONNX Runtime reads this once, as it loads; the processes that we start inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that `--help` loads no numeric library."""
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("offnormal.api"), name)
