"""The field benchmark, on a folder such as a user would make of their own plant."""

import json

import polars as pl
import pytest
from spine.plants import pump, upset

from offnormal.benchmarks.field import detection, naming, outlook


def test_the_board_compares_us_with_the_textbook_methods_on_any_folder(offnormal, tmp_path):
    def leak(seed):
        return upset(upset(pump(600, seed), "leak", 400), "leak", 400)

    for part, runs in {"train": [pump(1500, 0), leak(1)], "test": [leak(2)]}.items():
        (folder := tmp_path / "sets/pump" / part).mkdir(parents=True)
        for day, run in enumerate(runs):
            later = run.with_columns(pl.col("time") + pl.duration(days=10 * day))
            later.rename({"fault": "label"}).write_parquet(folder / f"{day}.parquet")
    board = offnormal("benchmark", "field", "-o", tmp_path / "out", "--source", tmp_path / "sets").stdout
    lines = {cells[0]: cells[1:] for line in board.splitlines() for cells in [line.strip("| ").split(" | ")]}
    for method in ("offnormal, attended", "offnormal, alone", "pca", "neighbours"):
        detected, false_rows, _, injected, *by_size = next(lines[name] for name in lines if name.startswith(method))
        assert float(detected) > 90 and float(false_rows) == 0
        assert float(by_size[0]) <= float(injected) <= float(by_size[-1]) and float(by_size[-1]) > 50
    assert json.loads((tmp_path / "out/results.json").read_text())["means"]["naming"]["macro recall %"] > 95

    assert (
        "holds no set"
        in offnormal("benchmark", "field", "-o", tmp_path / "x", "--source", tmp_path / "out", status=2).stderr
    )


@pytest.mark.parametrize(
    ("name", "detected", "false_rows", "injected"),
    [("air-quality", None, 5, 45), ("logan-tonygrove", 70, 15, 15), ("tep-multimode", 88, 0.5, 85)],
)
def test_the_board_holds_on_three_sets(data, tmp_path, name, detected, false_rows, injected):
    models, cases = detection.fitted(tmp_path, data / "field" / name)
    figures = detection.unattended([model.diagnoser for model in models], cases)
    assert detected is None or figures["detected %"] >= detected
    assert figures["false rows %"] <= false_rows and figures["injected %"] >= injected


def test_the_outlook_is_measured_on_any_folder(tmp_path):
    for part, run in {"train": pump(3000, 0), "test": pump(1200, 1)}.items():
        (tmp_path / "pump" / part).mkdir(parents=True)
        run.rename({"fault": "label"}).write_parquet(tmp_path / "pump" / part / "rows.parquet")
    figures = outlook.ramps(tmp_path, tmp_path / "pump")
    assert figures["ramps"] == 8 and figures["untouched with an outlook %"] < 5
    assert figures["range holds %"] > 70 and figures["outlook by halfway %"] > 70


def test_an_occurrence_is_scored_only_by_a_model_that_was_not_taught_it(tmp_path):
    """Two unlike faults share a label, so neither can be named from the other."""
    faults = {"a": ("leak", "leak"), "b": ("leak", "leak"), "c": ("bearing", "mixed"), "d": ("leak", "mixed")}
    for part in ("train", "test"):
        (tmp_path / part).mkdir()
    pump(1500, 0).rename({"fault": "label"}).write_parquet(tmp_path / "train/history.parquet")
    for seed, (name, (fault, label)) in enumerate(faults.items(), 1):
        run = upset(pump(300, seed), fault, 100).select(
            pl.exclude("fault"), label=pl.col("fault").replace(fault, label)
        )
        run.write_parquet(tmp_path / f"test/{name}.parquet")
    assert naming.recurs(tmp_path)
    recalls = naming.by_occurrence(tmp_path, tmp_path)["recalls"]
    assert recalls["normal"] > 95 and recalls["leak"] > 40 and recalls["mixed"] < 5
