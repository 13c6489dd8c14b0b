"""The product as it is installed and first run."""

import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest
from spine.plants import alarmed, pump, upset

from offnormal import __version__, load
from offnormal.cli import COMMANDS

ROOT = Path(__file__).parents[2]


def imported(*arguments):
    """The packages that a command loads."""
    command = [sys.executable, "-X", "importtime", "-m", "offnormal", *map(str, arguments)]
    lines = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stderr.splitlines()
    return {line.split("|")[-1].strip().split(".")[0] for line in lines if line.startswith("import time")}


def test_help_loads_no_numeric_library():
    packages = imported("--help")
    assert "typer" in packages
    assert not packages & {"numpy", "scipy", "sklearn", "numba", "polars", "pandas", "torch", "onnxruntime"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(command, name):
    assert "Usage" in command(name, "--help").stdout


def test_the_version_is_in_the_changelog(command):
    assert command("--version").stdout == f"offnormal {__version__}\n"
    assert f"\n## {__version__}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


def test_diagnose_imports_neither_torch_nor_an_extra(demo, tmp_path):
    packages = imported("diagnose", demo / "plant.offnormal", demo / "new", "-o", tmp_path, "--repair")
    assert "numba" in packages
    assert not packages & {"torch", "onnxruntime", "sklearn", "fastapi", "starlette", "httpx", "distributed", "pandas"}


def test_the_demo_finds_what_was_done(demo):
    events = pl.read_csv(demo / "results/events.csv", try_parse_dates=True)
    assert events.select("run", "state", "fault", "sensors").rows() == [
        ("known-fault", "process_fault", "catalyst decay", None),
        ("new-fault", "unknown_fault", None, None),
        ("failed-sensor", "sensor_fault", "stuck", "TC [K]"),
    ]
    assert (events["onset"].dt.hour() * 60.0 + events["onset"].dt.minute()).is_between(190, 240).all()
    printed = (demo / "printed.txt").read_text(encoding="utf-8")
    (line,) = [line for line in printed.splitlines() if "seen in training" in line]
    assert "process_fault (catalyst decay)" in line


def test_the_demo_follows_a_reactor_through_a_service(demo, default):
    serviced = load(demo / "serviced.offnormal")
    assert {"TC [K]", "TCF [K]"} <= set(serviced.summary.accepted[0].channels)
    assert alarmed(default.diagnose(demo / "year/2-serviced.csv").rows) > 0.99
    later = serviced.evaluate(demo / "year/3-later.csv")
    assert later.false_alarms == 0 and later.macro_recall > 0.9
    printed = (demo / "printed.txt").read_text(encoding="utf-8").splitlines()
    assert next(line for line in printed if "2-serviced" in line).split()[-1] == "nothing"


def test_a_seed_reproduces_the_model_file(command, offnormal, tmp_path):
    upset(pump(900, 0), "leak", 700).write_csv(tmp_path / "pump.csv")
    fit = ("fit", tmp_path / "pump.csv", "--label-column", "fault", "--epochs", 1)
    offnormal(*fit, "--seed", 1, "-o", tmp_path / "apart")  # in another process, where sets have another order
    command(*fit, "--seed", 1, "-o", tmp_path / "same")
    command(*fit, "--seed", 2, "-o", tmp_path / "other")
    apart, same, other = ((tmp_path / name).read_bytes() for name in ("apart", "same", "other"))
    assert apart == same
    assert other != same
    assert sorted(path.name for path in tmp_path.iterdir()) == ["apart", "other", "pump.csv", "same"]


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = [path for path in (ROOT / "src/offnormal").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert packed == {path.relative_to(ROOT / "src").as_posix() for path in files}
    assert {Path(name).suffix for name in packed} >= {".html", ".js", ".css", ".toml", ".sha256", ".typed"}
