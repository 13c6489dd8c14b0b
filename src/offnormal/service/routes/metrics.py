"""Prometheus metrics, read from the plant at each scrape."""

import math
from collections.abc import Iterator
from datetime import datetime

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from offnormal.core.verdict import STATES
from offnormal.service.plant import LivePlant

COUNTERS = {
    "samples": "Samples taken",
    "rows": "Rows made; late, repeated and fast samples make none",
    "rows_unpublished": "Rows that were dropped on their way to MQTT",
    "refusals": "Requests and messages that the routes or the MQTT reader refused",
}


def _gauge(name: str, meaning: str, label: str, values: dict[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"offnormal_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge


def _unix(text: str | None) -> float:
    return datetime.fromisoformat(text).timestamp() if text else 0.0


class PlantMetrics(Collector):
    def __init__(self, plant: LivePlant) -> None:
        self._plant = plant

    def collect(self) -> Iterator[Metric]:
        plant = self._plant
        for name, meaning in COUNTERS.items():
            yield CounterMetricFamily(f"offnormal_{name}_total", meaning, value=plant.counts[name])
        statuses = {status["asset"]: status for status in plant.statuses()}
        states = GaugeMetricFamily("offnormal_asset_state", "1 for the asset's state", labels=["asset", "state"])
        for name, status in statuses.items():
            for state in STATES:
                states.add_metric([name, state], state == status["state"])
        yield states
        dropped = CounterMetricFamily("offnormal_dropped_total", "What went into no row", labels=["asset", "cause"])
        for name, status in statuses.items():
            for cause, count in status["dropped"].items():
                dropped.add_metric([name, cause], count)
        yield dropped
        for name, meaning, read in (
            ("score", "Distance from normal; 1 is the limit", _score),
            ("open_events", "Events that have not cleared", lambda s: s["open_events"]),
            ("unacknowledged_events", "Open events that nobody has acknowledged", lambda s: s["unacknowledged"]),
            ("missing_channels", "Channels that give no readings", lambda s: len(s["missing"])),
            ("last_sample_timestamp_seconds", "When the last new reading came, or 0", lambda s: _unix(s["seen"])),
            ("shelved_until_timestamp_seconds", "When the shelf ends, or 0", lambda s: _unix(s["shelved_until"])),
        ):
            yield _gauge(f"asset_{name}", meaning, "asset", {asset: read(s) for asset, s in statuses.items()})
        links, undelivered = plant.links.values(), plant.outbox.counts()
        yield _gauge("connected", "1 while it is connected", "link", {link.name: link.connected for link in links})
        yield _gauge("link_trouble", "1 while anything is wrong", "link", {x.name: bool(x.trouble) for x in links})
        for name, meaning in (("waiting", "Announcements that are being tried"), ("refused", "And those set aside")):
            yield _gauge(f"messages_{name}", meaning, "target", {to: sums[name] for to, sums in undelivered.items()})
        refused = sum(loaded.refused is not None for loaded in plant.models.files.values())
        yield GaugeMetricFamily("offnormal_models_refused", "Changed model files that are not in use", value=refused)


def _score(status: dict) -> float:
    score = None if status["state"] == "no_data" else status["row"]["score"]
    return math.nan if score is None else score
