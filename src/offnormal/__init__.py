"""Process and sensor fault diagnosis for plants and gas sensor arrays."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from offnormal.core.errors import InputError

if TYPE_CHECKING:
    from offnormal.api import Diagnosis, Evaluation, Model, Monitor, fit, load, read

__all__ = ["Diagnosis", "Evaluation", "InputError", "Model", "Monitor", "fit", "load", "read"]


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that `--help` loads no numeric library."""
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("offnormal.api"), name)
