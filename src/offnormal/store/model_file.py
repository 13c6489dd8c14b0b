"""The model file: one zip of a JSON manifest, arrays and graphs."""

from pathlib import Path
from typing import Any

import numpy as np

from offnormal.core import archive
from offnormal.core.errors import InputError
from offnormal.core.files import replacing
from offnormal.core.run import Array
from offnormal.method import parts
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.engine import Engine
from offnormal.store.shapes import check

FORMAT = 3


def dumps(model: Diagnoser) -> bytes:
    """The same model always gives the same bytes."""
    return archive.pack({"format": FORMAT, "model": parts.encode(model), "probed": _probed(model)})


def save(model: Diagnoser, path: Path | str) -> None:
    """Write the file, whole or not at all."""
    packed = dumps(model)
    with replacing(Path(path)) as scratch:
        scratch.write_bytes(packed)


def load(path: Path | str) -> Diagnoser:
    """Read a model file of any released format."""
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file. Give the model file that `offnormal fit` wrote.")
    if Path(path).stat().st_size > archive.LARGEST:
        raise InputError(f"{path} is larger than any model file. Give the one that `offnormal fit` wrote.")
    return loads(Path(path).read_bytes(), str(path))


def loads(packed: bytes, name: str = "The model") -> Diagnoser:
    """A model, checked against its checksums, the shapes of its arrays and its probe."""
    try:
        tree = archive.unpack(packed)
        if tree["format"] > FORMAT:
            raise parts.UnknownPartError(f"the newer format {tree['format']}")
        model = parts.decode(tree["model"]) if tree["format"] == FORMAT else _migrated(tree["format"], tree["model"])
        check(model)
        probed = _probed(model)
        # Another processor rounds differently, which may move a verdict by a row. Older formats scored otherwise.
        same = tree["format"] < FORMAT or np.isclose(probed, tree["probed"], 0.01, 0.01, equal_nan=True).mean() >= 0.9
    except parts.UnknownPartError as error:
        raise InputError(f"{name} needs {error}. Upgrade offnormal, or import the plug-in that wrote it.") from None
    except Exception as error:  # a forged file can make any library fail, in any way
        raise InputError(f"{name} is damaged, or is not a model file. Restore it, or fit again.") from error
    if not same:
        raise InputError(f"{name} does not score its own probe as it did when saved. Restore it, or fit again.")
    return model


def _migrated(number: int, stored: dict[str, Any]) -> Diagnoser:
    from offnormal.store import format_1, format_2

    return {1: format_1, 2: format_2}[number].migrate(stored)


def _probed(model: Diagnoser) -> Array:
    verdicts = Engine(model).advance(np.arange(len(model.probe)) * model.schema.period, model.probe)
    return np.stack([verdicts.score, verdicts.confidence])
