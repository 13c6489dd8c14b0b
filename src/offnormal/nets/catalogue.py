"""The registry as plain records."""

from dataclasses import asdict
from typing import Any

from offnormal.nets.registry import REGISTRY, count_parameters

SIZED_FOR = {"process": (53, 18), "sensor": (14, 6)}  # the channels and classes of each paper's main data set


def catalogue() -> list[dict[str, Any]]:
    """A JSON record of each architecture, those of one source together."""
    records = []
    for one in sorted(REGISTRY.values(), key=lambda one: (one.task, one.source)):
        channels, classes = SIZED_FOR[one.task]
        records.append(
            {
                "name": one.name,
                "task": one.task,
                "summary": one.summary,
                "source": one.source,
                "parameters": count_parameters(one.name, channels=channels, length=one.window, classes=classes),
                "window": one.window,
                "diagnoses": one.diagnoses,
                "reconstruction": one.reconstruction,
                "recipe": asdict(one.recipe),
                "printed": one.printed and asdict(one.printed),
                "departures": [departure._asdict() for departure in one.departures],
            }
        )
    return records
