"""Real sensor arrays."""

import polars as pl

from offnormal.benchmarks.sensors import real_failures
from offnormal.benchmarks.sensors_life import real_failure, roadside


def test_a_fault_injected_into_the_gas_recording_is_named(offnormal, data, tmp_path):
    recording = pl.read_parquet(data / "gas-mixtures/healthy-16-sensors.parquet")
    recording.gather_every(6).write_parquet(tmp_path / "gas.parquet")
    for command in (
        "fit gas.parquet --until 3000 --watch sensors --epochs 1 -o gas.offnormal",
        "inject gas.parquet --from 3000 --sensor s05 --kind gain -o failed.csv",
        "diagnose gas.offnormal failed.csv -o results",
    ):
        offnormal(*command.split(), cwd=tmp_path)
    events = pl.read_csv(tmp_path / "results/events.csv")
    assert events.select("state", "sensors", "fault").rows() == [("sensor_fault", "s05", "gain")]


def test_smellnet_overflows_and_freezes_are_named(data, tmp_path):
    figures = real_failures(tmp_path, data / "smellnet", epochs=1)
    assert figures["overflowing rows named %"] >= 90
    assert figures["frozen rows named, all five channels %"] >= 90
    assert figures["rows that blame a sound channel %"] <= 2


def test_a_sensor_that_really_died_is_named_also_from_a_file_s_first_row(data, tmp_path):
    figures = real_failure(tmp_path, data / "gas-mixtures")
    for start in ("whole", "from 5,500 s"):
        assert figures[f"{start}: named %"] >= 98 and figures[f"{start}: another blamed %"] <= 1


def test_roadside_sensors_that_slowly_lose_their_response_are_named(data, tmp_path):
    figures = roadside(tmp_path, data / "field/air-quality")
    assert figures["slow loss: sensors named in 80% of rows"] >= 4
    assert figures["slow loss: another blamed %"] <= 1 and figures["slow loss: untouched rows that alarm %"] <= 2
