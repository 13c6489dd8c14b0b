"""The field benchmark, on a folder such as a user would make of their own plant."""

import json

import polars as pl
from spine.plants import pump, upset


def test_the_board_compares_us_with_the_textbook_methods_on_any_folder(offnormal, tmp_path):
    def leak(seed):
        return upset(upset(pump(500, seed), "leak", 300), "leak", 300)

    for part, runs in {"train": [pump(1500, 0), leak(1)], "test": [leak(2)]}.items():
        (folder := tmp_path / "sets/pump" / part).mkdir(parents=True)
        for day, run in enumerate(runs):
            later = run.with_columns(pl.col("time") + pl.duration(days=10 * day))
            later.rename({"fault": "label"}).write_parquet(folder / f"{day}.parquet")
    board = offnormal("benchmark", "field", "-o", tmp_path / "out", "--source", tmp_path / "sets").stdout
    assert "| offnormal | pca | neighbours | autoencoder | attended |" in board
    means = json.loads((tmp_path / "out/results.json").read_text())["means"]
    assert all(means[method]["detected %"] > 90 for method in ("offnormal", "attended", "pca", "neighbours"))
    assert means["offnormal"]["false rows %"] == 0 and means["naming"]["macro recall %"] > 95

    study = offnormal(
        "benchmark", "field-study", "-o", tmp_path / "study", "--source", tmp_path / "sets", "--budget", "quick"
    )
    assert "| without level |" in study.stdout and "leaving one set out" in study.stdout
    assert (
        "holds no set"
        in offnormal("benchmark", "field", "-o", tmp_path / "x", "--source", tmp_path / "out", status=2).stderr
    )
