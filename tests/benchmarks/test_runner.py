import json
from uuid import uuid4

import pytest

from offnormal.benchmarks.cells import Cell, Options
from offnormal.benchmarks.runner import run_cells, write_results
from offnormal.core.errors import InputError


def square(folder, seed, **ignored):
    return {"square": seed**2, "token": uuid4().hex}


def broken(folder):
    raise InputError("No data.")


def token(output, **settings):
    [result], _ = run_cells([Cell("one", square, {"seed": 0, **settings})], Options(output))
    return result.figures["token"]


def test_a_cell_is_reused_only_with_the_same_settings_and_data(tmp_path):
    source = tmp_path / "data.csv"
    source.write_text("1")
    first = token(tmp_path, epochs=1, source=source)
    assert token(tmp_path, epochs=1, source=source) == first
    assert token(tmp_path, epochs=2, source=source) != first
    source.write_text("2")
    assert token(tmp_path, epochs=1, source=source) != first


def test_a_damaged_cell_is_made_again(tmp_path):
    first = token(tmp_path)
    next(tmp_path.rglob("result.json")).write_text("{")
    assert token(tmp_path) != first


def test_chosen_cells_add_up_over_runs_and_are_averaged_over_seeds(tmp_path):
    cells, options = [Cell("squares", square, {"seed": seed}) for seed in (1, 2, 3)], Options(tmp_path, "quick")
    run_cells(cells, options, ["*/seed-1"])
    results, _ = run_cells(cells, options, ["*/seed-3"])
    table = write_results("sums", options, cells, results)
    assert "| squares | square | 5 | 1 to 9 | 2 |" in table
    assert "do not publish" in table
    record = json.loads((tmp_path / "results.json").read_text())
    assert (record["budget"], record["unfinished"], record["means"]) == ("quick", 1, {"squares": {"square": 5}})
    assert record["cells"][0]["settings"] == {"seed": 1}
    assert {"cores", "python", "numpy"} <= set(record["cells"][0]["machine"])


def test_a_failed_cell_stops_no_other(tmp_path):
    results, errors = run_cells([Cell("broken", broken), Cell("fine", square, {"seed": 2})], Options(tmp_path))
    assert ([result.name for result in results], list(map(str, errors))) == (["fine"], ["No data."])


def test_a_pattern_that_matches_nothing_is_refused(tmp_path):
    with pytest.raises(InputError, match="--list"):
        run_cells([Cell("broken", broken)], Options(tmp_path), ["borken"])


def test_an_unknown_benchmark_is_refused_with_the_choices(offnormal, tmp_path):
    assert "te-braatz" in offnormal("benchmark", "nothing", "-o", tmp_path, status=2).stderr
