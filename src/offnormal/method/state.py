"""What an engine remembers, and that as bytes."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from offnormal.core import archive
from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.method.condition.running import LONG_AGO
from offnormal.method.detector import DetectorMemory
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.notices import RESIDUAL, NoticeMemory
from offnormal.method.track.events import EventLog

FORMAT = 3


class EngineMemory(NamedTuple):
    """All that an engine remembers, but for its events."""

    detector: DetectorMemory
    notices: NoticeMemory
    responses: Any
    failures: Array
    classifier: Any
    network: Any
    signatures: Any
    lead_up: Array  # (4, channels) see `track.stretches`
    last: Array  # (1,) the time of the last row judged
    running: Array  # (1,) the rows since the unit stood still
    judged: Array  # (1,) the rows judged

    @classmethod
    def blank(cls, model: Diagnoser) -> "EngineMemory":
        return cls(
            detector=model.detector.start(),
            notices=model.notices.start(),
            responses=model.responses and model.responses.start(),
            failures=model.failures.start(),
            classifier=model.classifier and model.classifier.start(model.detector.plant),
            network=model.network and model.network.start(),
            signatures=model.signatures and model.signatures.start(),
            lead_up=np.zeros((4, len(model.schema.channels))),
            last=np.array([-np.inf]),
            running=np.array([LONG_AGO]),
            judged=np.array([0]),
        )


def dump(model: Diagnoser, memory: EngineMemory, log: EventLog) -> bytes:
    """The arrays are laid end to end, and `layout` has the path and the size of each."""
    arrays = dict(_leaves(memory, ""))
    layout = {name: array.nbytes for name, array in arrays.items()}
    content = np.frombuffer(b"".join(array.tobytes() for array in arrays.values()), np.uint8)
    tree = {"format": FORMAT, "model": model.fingerprint, "layout": layout, "memory": content, "log": asdict(log)}
    return archive.pack(tree)


def restore(saved: bytes, model: Diagnoser, run: str) -> tuple[EngineMemory, EventLog]:
    """An array that the state lacks stays as it starts."""
    try:
        tree = archive.unpack(saved)
        if tree["format"] <= FORMAT and tree["model"] == model.fingerprint:
            memory, log, stored = EngineMemory.blank(model), EventLog.of(tree["log"]), _stored(tree)
            for name, array in _leaves(memory, ""):
                if name in stored and stored[name].nbytes == array.nbytes and _means_the_same(name, tree["format"]):
                    array.flat[:] = stored[name].view(array.dtype)
            if tree["format"] < FORMAT:
                _carry_over(stored, model, memory, log)
            return memory, log
    except archive.DAMAGE as error:
        raise InputError(f"The saved state of {run!r} is damaged.") from error
    raise InputError(f"The saved state of {run!r} belongs to another model, or to a newer release.")


def _stored(tree: dict[str, Any]) -> dict[str, Array]:
    """Each array's bytes. Format 1 has none."""
    layout = tree.get("layout", {})
    ends = np.cumsum(list(layout.values()))
    return {
        name: tree["memory"][end - size : end].copy() for (name, size), end in zip(layout.items(), ends, strict=True)
    }


def _means_the_same(name: str, stored_format: int) -> bool:
    return stored_format == FORMAT or name == "/last" or name.startswith(("/network", "/classifier"))


def _carry_over(stored: dict[str, Array], model: Diagnoser, memory: EngineMemory, log: EventLog) -> None:
    """From formats 1 and 2, whose charts were others. A standing alarm is held until today's can have seen it."""
    if "/counts" in stored:
        memory.running[0], memory.judged[0] = stored["/counts"].view(np.int64)
    if "/detector/drift/notices" in stored:
        drifts, standing = memory.notices.drifts, memory.notices.notices
        drifts["offset"] = stored["/detector/drift/offset"].view(float)
        drifts["followed"] = drifts["noticed"] = stored["/detector/drift/noticed"].view(bool)
        channel, since, until, size, _, _, limit = (
            stored["/detector/drift/notices"].view(float).reshape(len(drifts), -1).T
        )
        standing[:] = list(zip(channel, since, until, size, limit, strict=True))
        drifts["sizes"][:, RESIDUAL] = np.where(drifts["noticed"], size, 0)
        memory.notices.points[0, :, RESIDUAL] = drifts["sizes"][:, RESIDUAL]
        memory.notices.progress["time"] = memory.last
    if (open_event := log.present) and not log.quiet and open_event.evidence is not None:
        failed = [model.schema.channels.index(name) for name in open_event.sensors]
        alarmed, latches = failed or [open_event.evidence[0].argmax()], memory.detector.latches
        rests = [one.limit[0, alarmed] for one in model.detector.charts if one.conclusive]
        latches["raised"][alarmed], latches["onset"][alarmed] = True, open_event.onset
        latches["off_delay"][alarmed] = model.detector.rules.time_constant + np.nan_to_num(rests, posinf=0).max(
            initial=0
        )
        memory.detector.channels["hidden"][failed] = memory.detector.channels["broken"][failed] = True
        log.channels = [int(channel) for channel in alarmed]


def _leaves(tree: Any, path: str) -> Iterator[tuple[str, Array]]:
    if isinstance(tree, np.ndarray):
        yield path, tree
    elif tree is not None:
        for name, part in zip(getattr(tree, "_fields", range(len(tree))), tree, strict=True):
            yield from _leaves(part, f"{path}/{name}")
