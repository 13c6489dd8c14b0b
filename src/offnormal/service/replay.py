"""Plays recorded runs into a service."""

import json
import math
import ssl
import time
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import SecretStr

from offnormal.core.errors import InputError
from offnormal.core.run import UNKNOWN_STATE, Run
from offnormal.reader import format_time
from offnormal.service.settings import checked_url, environment_token, is_remote

BATCH_VALUES = 25_000  # in one request
BATCH_ROWS = 500
PATIENCE = 60.0  # seconds of retrying, once the service has answered before


def samples_of(run: Run) -> list[dict[str, Any]]:
    """A run's rows as the service takes them."""
    times = format_time(run.time, run.clock).to_list() if run.clock.kind == "dated" else run.time.tolist()
    samples = []
    for when, row in zip(times, run.values.tolist(), strict=True):
        values: dict[str, Any] = {
            name: x if math.isfinite(x) else None for name, x in zip(run.channels, row, strict=True)
        }
        for name, words in run.states.items():
            values[name] = None if values[name] is None else (*words, UNKNOWN_STATE)[int(values[name])]
        samples.append({"time": when, "values": values})
    return samples


def replay(
    chunks: Iterable[Run], url: str, asset: str | None = None, rate: float | None = None
) -> Iterator[tuple[str, int, dict[str, Any]]]:
    """Send `rate` rows a second, or as fast as they are taken. Gives each request's asset, samples sent and answer."""
    try:
        checked_url(url, "http", "https")
    except ValueError as error:
        raise InputError(f"--to: {error}.") from None
    url, _, carried = url.partition("#token=")  # the link that `serve` prints
    token = SecretStr(quote(carried)) if carried else environment_token()
    headers = {"Content-Type": "application/json"}
    if token:
        headers["Authorization"] = f"Bearer {token.get_secret_value()}"
    began, sent, trust = time.monotonic(), 0, ssl.create_default_context()
    with httpx.Client(headers=headers, timeout=60, verify=trust, trust_env=is_remote(url)) as client:
        for chunk in chunks:
            name = asset or chunk.name.replace("/", "-")[-100:]
            size = max(1, int(min(BATCH_ROWS, BATCH_VALUES / len(chunk.channels), (rate or math.inf) / 5)))
            for start in range(0, len(chunk), size):
                if rate:
                    time.sleep(max(0, began + sent / rate - time.monotonic()))
                samples = samples_of(chunk[start : start + size])
                answer = _post(client, url, name, samples, PATIENCE if sent else 3.0)
                sent += len(samples)
                yield name, len(samples), answer


def _post(client: httpx.Client, url: str, asset: str, samples: list[Any], patience: float) -> dict[str, Any]:
    route = f"{url.rstrip('/')}/v1/assets/{quote(asset, safe='')}/samples"
    deadline = time.monotonic() + patience
    while True:
        try:
            answer = client.post(route, content=json.dumps({"samples": samples}))
            if answer.status_code == 200:
                body = answer.json()
                return {"rows": body["rows"], "dropped": body.get("dropped", {})}
            if answer.status_code < 500:
                raise InputError(f"{url} refused samples of {asset} with {answer.status_code}: {_cause(answer)}")
            trouble = f"status {answer.status_code}"
        except httpx.TransportError as error:
            trouble = str(error) or type(error).__name__
        except (json.JSONDecodeError, KeyError):
            raise InputError(f"{url} is not an offnormal service. Check --to.") from None
        if time.monotonic() > deadline:
            raise InputError(f"{url} does not answer ({trouble}). Start it with `offnormal serve`, and check --to.")
        time.sleep(0.5)


def _cause(answer: httpx.Response) -> str:
    if answer.status_code == 401:
        return "give --to the whole link that `serve` printed, or set OFFNORMAL_TOKEN to a token."
    detail = answer.json()["detail"] if "json" in answer.headers.get("content-type", "") else answer.reason_phrase
    return f"{detail[0]['msg'] if isinstance(detail, list) else detail}."
