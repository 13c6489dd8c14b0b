"""Reading, fitting and loading, and the model that comes of it.

`data` is a file, a folder, a pandas, Polars or NumPy table, what `read` gave, or a list of these.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from offnormal import reader
from offnormal.api.monitor import Monitor
from offnormal.api.results import Diagnosis, Evaluation, collect
from offnormal.api.settings import settle
from offnormal.api.streams import Judge, Judged, afresh, by_file
from offnormal.core.archive import MANIFEST
from offnormal.core.errors import InputError
from offnormal.core.files import prepare
from offnormal.core.run import Run
from offnormal.core.summary import Summary
from offnormal.evaluate import evaluate_rows
from offnormal.evaluate.learned import Learned
from offnormal.method.diagnoser import Diagnoser
from offnormal.reader import ReadSettings
from offnormal.store import model_file

Config = Path | str | None


def read(
    data: Any, *, events: Any = None, start: Any = None, until: Any = None, config: Config = None, **settings: Any
) -> list[Run]:
    """Runs, as `fit` would see them. `settings` are those of a settings file's [read] table."""
    return reader.read(data, settle(ReadSettings, "read", config, settings), events=events, start=start, until=until)


def fit(
    data: Any, *, events: Any = None, start: Any = None, until: Any = None, config: Config = None, **settings: Any
) -> "Model":
    """Learn from a history. `settings` are those of a settings file's [read] and [fit] tables."""
    from offnormal.api.networks import networks_of
    from offnormal.method.fit import fit_runs
    from offnormal.method.settings import FitSettings

    for_reading = {name: settings.pop(name) for name in list(settings) if name in ReadSettings.model_fields}
    reading, fitting = settle(ReadSettings, "read", config, for_reading), settle(FitSettings, "fit", config, settings)
    networks = networks_of(fitting)
    runs = reader.stream(data, reading, events=events, start=start, until=until)
    return Model(fit_runs(runs, fitting, reading.model_dump(mode="json", exclude_defaults=True), networks))


def load(path: Path | str) -> "Model":
    """A saved model, checked."""
    return Model(model_file.load(path))


def is_model(path: Path) -> bool:
    """By its first member, which even a damaged model keeps. A workbook is a zip too."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix == ".offnormal" or file.read(30 + len(MANIFEST))[30:] == MANIFEST.encode()


def prepare_model(path: Path) -> None:
    """A model takes the place of no other kind of file."""
    prepare(path, "a model file", is_model)


@dataclass(frozen=True, repr=False)
class Model:
    """A fitted model. It never changes, so threads and assets can share it."""

    diagnoser: Diagnoser

    def __repr__(self) -> str:
        return f"<offnormal.Model of {len(self.channels)} channels and {len(self.classes)} known faults>"

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the channels that it reads."""
        return self.diagnoser.schema.measured.channels

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the faults that it knows."""
        return self.diagnoser.classes

    @property
    def summary(self) -> Summary:
        """What it learned from, and how it did on held-out rows."""
        return self.diagnoser.summary

    def save(self, path: Path | str) -> None:
        """Write the model file, whole or not at all."""
        prepare_model(Path(path))
        model_file.save(self.diagnoser, path)

    def diagnose(
        self, data: Any, *, state: Path | str | None = None, asset: str | None = None, **options: Any
    ) -> Diagnosis:
        """The rows, events and repaired readings of `data`. `options` are those of `read`.

        With a `state` folder, the asset goes on from its last job.
        """
        if state is None:
            return collect(self.diagnoser, self.stream(data, labelled=False, **options))
        from offnormal.api.memory import remembering

        with remembering(Path(state), asset) as memory:
            options |= {"judge": memory.judge, "since": memory.since(self.diagnoser)}
            return collect(self.diagnoser, self.stream(data, labelled=False, **options), memory)

    def evaluate(self, data: Any, **options: Any) -> Evaluation:
        """How well its verdicts match the labels of `data`. `options` are those of `read`."""
        learned = Learned(self.summary, self.diagnoser.schema)
        scores = evaluate_rows(learned.among(self.stream(data, labelled=True, **options)), self.classes)
        return replace(Evaluation(**vars(scores)), learned=tuple(learned.runs))

    def accept(self, data: Any, serviced: bool = False, **options: Any) -> "Model":
        """A model to which these rows are healthy too or, if `serviced`, the new normal. Labelled faults are not."""
        from offnormal.method.accept import accepted

        chunks = self.chunks(data, labelled=bool(options.get("label_column")), **options)
        return Model(accepted(self.diagnoser, chunks, serviced))

    def monitor(self, run: str = "live") -> "Monitor[Model]":
        """A new asset, for samples that arrive one at a time."""
        return Monitor(self.diagnoser, run, Model)

    def stream(self, data: Any, *, labelled: bool, judge: Judge = afresh, **options: Any) -> Judged:
        """Chunks of `data` with their verdicts. Files that follow each other are judged as one."""
        with reader.streams(data, **self._reading(labelled, **options)) as streams:
            for chunk, verdicts in by_file(judge(self.diagnoser, streams)):
                if labelled and chunk.labels is None:
                    raise InputError(f"{chunk.name} has no labels to compare with. Give --label-column or --events.")
                yield chunk, verdicts

    def chunks(self, data: Any, *, labelled: bool, **options: Any) -> Iterator[Run]:
        """`data` in the model's channels, with each row once."""
        with reader.streams(data, **self._reading(labelled, **options)) as streams:
            for stream in streams:
                yield from stream.chunks()

    def _reading(
        self,
        labelled: bool,
        events: Any = None,
        start: Any = None,
        until: Any = None,
        since: datetime | None = None,
        config: Config = None,
        progress: Callable[[float], None] | None = None,
        **settings: Any,
    ) -> dict[str, Any]:
        """The reader's arguments. Data is read as the history was, but for the settings given."""
        given = settle(ReadSettings, "read", config, settings).model_dump(exclude_unset=True)
        if not labelled or (events is not None and "label_column" not in given):
            given["label_column"] = None
        reading, schema = ReadSettings(**self.diagnoser.reading | given), self.diagnoser.schema
        passed = {"events": events, "start": start, "until": until, "since": since, "progress": progress}
        return {"settings": reading, "schema": schema, **passed}
