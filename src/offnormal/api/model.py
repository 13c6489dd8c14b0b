"""Reading, fitting and loading, and the model that comes of it."""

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
from offnormal.evaluate.learned import LearnedRuns
from offnormal.method.diagnoser import Diagnoser
from offnormal.reader import ReadSettings
from offnormal.store import model_file

Config = Path | str | None


def read(
    data: Any, *, events: Any = None, start: Any = None, until: Any = None, config: Config = None, **settings: Any
) -> list[Run]:
    """Read data as `fit` would see it.

    Args:
        data: The path of a file, a folder or a `.sql` query; a pandas, Polars or NumPy table; a run that `read` gave;
            or a list of these.
        events: An event log that labels the rows, as a path or a table.
        start: Leave out the rows before this time.
        until: Leave out the rows from this time on.
        config: The path of a settings file.
        **settings: Any setting of its `[read]` table, such as `label_column`. A keyword wins over the file.

    Returns:
        A `Run` for each recording.

    Example:
        >>> import offnormal
        >>> (run,) = offnormal.read("demo/new/known-fault.csv", label_column="fault")
        >>> run.values.shape, run.labels[-1]
        ((500, 9), 'catalyst decay')
    """
    return reader.read(data, settle(ReadSettings, "read", config, settings), events=events, start=start, until=until)


def fit(
    data: Any, *, events: Any = None, start: Any = None, until: Any = None, config: Config = None, **settings: Any
) -> "Model":
    """Learn a model from a history. Without labels, every row counts as healthy.

    Args:
        data: The history, in any form that `read` takes.
        events: An event log that labels the rows, as a path or a table.
        start: Leave out the rows before this time.
        until: Leave out the rows from this time on.
        config: The path of a settings file.
        **settings: Any setting of its `[read]` and `[fit]` tables, such as `label_column`, `watch` or `inputs`. A
            keyword wins over the file.

    Returns:
        The fitted `Model`.

    Example:
        >>> import offnormal
        >>> offnormal.fit("demo/history/healthy.csv", inputs=["TF"])
        <offnormal.Model of 9 channels and 0 known faults>
    """
    from offnormal.api.networks import networks_of
    from offnormal.method.fit import fit_runs
    from offnormal.method.settings import FitSettings

    for_reading = {name: settings.pop(name) for name in list(settings) if name in ReadSettings.model_fields}
    reading, fitting = settle(ReadSettings, "read", config, for_reading), settle(FitSettings, "fit", config, settings)
    networks = networks_of(fitting)
    runs = reader.stream(data, reading, events=events, start=start, until=until)
    return Model(fit_runs(runs, fitting, reading.model_dump(mode="json", exclude_defaults=True), networks))


def load(path: Path | str) -> "Model":
    """Open a model file of this release or an earlier one. A damaged file raises `InputError`.

    Args:
        path: The file that `Model.save` or the command `fit` wrote.

    Returns:
        The `Model`.

    Example:
        >>> import offnormal
        >>> offnormal.load("demo/plant.offnormal")
        <offnormal.Model of 9 channels and 5 known faults>
    """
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
    """A fitted model, which you get from `fit` or `load`. It never changes, so threads and processes can share it.

    Example:
        >>> import offnormal
        >>> model = offnormal.load("demo/plant.offnormal")
        >>> model.channels[:2], "catalyst decay" in model.classes
        (('T [K]', 'TF [K]'), True)
    """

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
        """How its fit went, with fields such as `recall` and `false_alarms` that `inspect MODEL --json` prints."""
        return self.diagnoser.summary

    def save(self, path: Path | str) -> None:
        """Write the model to one file. If that fails, an earlier file of this name stays as it was.

        Args:
            path: Where to write it. A model replaces no other kind of file.

        Example:
            >>> import offnormal
            >>> offnormal.load("demo/plant.offnormal").save("copy.offnormal")
        """
        prepare_model(Path(path))
        model_file.save(self.diagnoser, path)

    def diagnose(
        self, data: Any, *, state: Path | str | None = None, asset: str | None = None, **options: Any
    ) -> Diagnosis:
        """Judge new data. Every row is kept in memory, so use the command for very long files.

        Args:
            data: The new data, in any form that `read` takes.
            state: A state folder, in which the asset goes on from its last job.
            asset: The asset's name in that folder.
            **options: The keywords of `read`. Unless they say otherwise, the data is read as the history was.

        Returns:
            A `Diagnosis`.

        Example:
            >>> import offnormal
            >>> result = offnormal.load("demo/plant.offnormal").diagnose("demo/new/known-fault.csv")
            >>> result.events["fault"].to_list()
            ['catalyst decay']
        """
        if state is None:
            return collect(self.diagnoser, self.stream(data, labelled=False, **options))
        from offnormal.api.job_state import remembering

        with remembering(Path(state), asset) as job_state:
            options |= {"judge": job_state.judge, "since": job_state.since(self.diagnoser)}
            return collect(self.diagnoser, self.stream(data, labelled=False, **options), job_state)

    def evaluate(self, data: Any, **options: Any) -> Evaluation:
        """Compare the model's verdicts with the labels of data that it has not seen.

        Args:
            data: Labelled data, in any form that `read` takes.
            **options: The keywords of `read`. Give the labels as `label_column` or `events`.

        Returns:
            An `Evaluation`.

        Example:
            >>> import offnormal
            >>> scores = offnormal.load("demo/plant.offnormal").evaluate("demo/new", label_column="fault")
            >>> scores.detection > 0.8, scores.false_alarms < 0.01
            (True, True)
        """
        learned = LearnedRuns(self.summary, self.diagnoser.schema)
        scores = evaluate_rows(learned.among(self.stream(data, labelled=True, **options)), self.classes)
        return replace(Evaluation(**vars(scores)), learned=tuple(learned.runs))

    def accept(self, data: Any, serviced: bool = False, **options: Any) -> "Model":
        """Teach the model that some rows are healthy. It needs a day or two of them, and not the history.

        Args:
            data: The rows, in any form that `read` takes. Those that are labelled as a fault are left out.
            serviced: If true, the rows are the new normal, and the old levels alarm if they return.
            **options: The keywords of `read`.

        Returns:
            A new `Model`. This one stays as it is.

        Example:
            >>> import offnormal
            >>> model = offnormal.load("demo/plant.offnormal").accept("demo/year/2-serviced.csv", serviced=True)
            >>> len(model.diagnose("demo/year/2-serviced.csv").events)
            0
        """
        from offnormal.method.accept import accepted

        chunks = self.chunks(data, labelled=bool(options.get("label_column")), **options)
        return Model(accepted(self.diagnoser, chunks, serviced))

    def monitor(self, run: str = "live") -> "Monitor[Model]":
        """Begin to watch one asset whose samples arrive one at a time.

        Args:
            run: The asset's name, which its rows and events carry.

        Returns:
            A `Monitor`.

        Example:
            >>> import offnormal
            >>> monitor = offnormal.load("demo/plant.offnormal").monitor("reactor-1")
        """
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
