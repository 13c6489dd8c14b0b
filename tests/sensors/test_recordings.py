"""Real sensor arrays."""

import polars as pl

from offnormal.benchmarks.sensors import real_failures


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
