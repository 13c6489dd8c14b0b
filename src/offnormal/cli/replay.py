"""`offnormal replay`."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated

import typer

from offnormal.cli.options import Config
from offnormal.core.errors import InputError


def replay(
    data: Annotated[list[Path], typer.Argument(help="Files or folders. Each run becomes an asset.")],
    to: Annotated[str, typer.Option(help="The link that `serve` prints, or its address with OFFNORMAL_TOKEN set.")],
    asset: Annotated[str | None, typer.Option(help="Send every run to this asset, one after another.")] = None,
    rate: Annotated[
        float | None, typer.Option(min=0.001, help="Rows a second. By default, as fast as it goes.")
    ] = None,
    model: Annotated[Path | None, typer.Option(help="Read the files as `diagnose` does with this model.")] = None,
    config: Config = None,
) -> None:
    """Play recorded data into a running service."""
    try:
        from offnormal.service.replay import replay as play
    except ModuleNotFoundError as error:
        raise InputError(f"{error.name} is not installed. Install offnormal with its `live` extra.") from None
    from offnormal import reader
    from offnormal.api.settings import settle
    from offnormal.store import model_file

    settings = settle(reader.ReadSettings, "read", config, {})
    if model:
        diagnoser = model_file.load(model)
        settings = reader.ReadSettings(**diagnoser.reading | settings.model_dump(exclude_unset=True))
        chunks = reader.stream(data, settings, schema=diagnoser.schema)
    else:
        chunks = reader.stream(data, settings)
    sent: Counter[str] = Counter()
    states: dict[str, Counter[str]] = defaultdict(Counter)
    dropped: dict[str, Counter[str]] = defaultdict(Counter)
    for name, samples, answer in play(chunks, to, asset, rate):
        sent[name] += samples
        states[name].update(row["state"] for row in answer["rows"])
        dropped[name].update(answer["dropped"])
    for name, samples in sent.items():
        counts = [f"{count} {state}" for state, count in states[name].most_common()]
        counts += [f"{count} dropped ({reader.CAUSES[cause]})" for cause, count in dropped[name].most_common()]
        print(f"{name}: {samples} samples: {', '.join(counts)}")
