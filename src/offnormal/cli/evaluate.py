"""`offnormal evaluate`."""

from dataclasses import asdict

from offnormal.cli.loading import loading
from offnormal.cli.options import AsJson, Config, Data, Events, Healthy, LabelColumn, ModelFile, Page, Start, Until
from offnormal.core.files import protect


def evaluate(
    model: ModelFile,
    data: Data,
    label_column: LabelColumn = None,
    events: Events = None,
    healthy: Healthy = None,
    start: Start = None,
    until: Until = None,
    config: Config = None,
    as_json: AsJson = False,
    output: Page = None,
) -> None:
    """Compare a model's verdicts with labels: each class's figures, false alarms and delays."""
    with loading():
        from offnormal import load, reader, report
        from offnormal.cli.terminal import prepare_page, progress_bar, show_evaluation, show_json, write_page

        if output:
            protect([model, *reader.files(data), *filter(None, [events, config])], [output])
            prepare_page(output)
        loaded = load(model)
    with progress_bar("Evaluating") as progress:
        options = {"label_column": label_column, "healthy": healthy, "start": start, "until": until}
        evaluation = loaded.evaluate(data, events=events, config=config, progress=progress, **options)
    show_json(asdict(evaluation)) if as_json else show_evaluation(evaluation)
    if output:
        write_page(output, report.evaluation_page(evaluation, loaded.diagnoser, title=model.name))
