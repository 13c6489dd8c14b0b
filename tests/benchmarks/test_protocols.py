import json

import numpy as np

from offnormal.benchmarks import process, trial
from offnormal.benchmarks.cells import Options
from offnormal.benchmarks.runner import plan
from offnormal.core.verdict import State
from offnormal.datasets import cstr


def scored_rows(run):
    rows = np.flatnonzero(run.labels != "")
    return rows[0], rows[-1], set(run.labels[rows])


def test_te_braatz_scores_the_faulty_rows_and_the_healthy_run_after_its_warm_up(data):
    runs = process.scored("te-braatz", data / "te-braatz")
    assert (len(runs.train), len(runs.test)) == (18, 18)
    assert not {"d03", "d09", "d15", "d21"} & {run.name for run in runs.train}
    assert scored_rows(runs.test[0]) == (60, 959, {"normal"})
    assert scored_rows(runs.test[3]) == (160, 959, {"fault 04"})


def test_a_full_run_has_three_seeds_and_sets_nothing_else(data, tmp_path):
    cells = plan("te-braatz", Options(tmp_path, source=data / "te-braatz"))
    settings = [cell.settings for cell in cells if cell.name == "17-faults"]
    assert [one["seed"] for one in settings] == [0, 1, 2]
    assert set(settings[0]) == {"name", "source", "faults", "seed", "device"}


def test_without_labels_no_state_depends_on_the_seed(tmp_path):
    run = cstr.simulate(2, 900, 750, seed=1)
    run.values[100:400, 1] += np.random.default_rng(0).normal(0, 20, 300)  # erratic: the network is asked
    models = [trial.fitted(tmp_path / "model", [cstr.simulate()], seed=seed, epochs=1)[0] for seed in (0, 1)]
    first, second = (trial.judged(model, [run])[0][1].state for model in models)
    assert {State.UNKNOWN_FAULT, State.SENSOR_FAULT} <= set(first)
    assert np.array_equal(first, second)


def test_cells_share_a_model_only_for_the_same_runs_and_settings(tmp_path):
    def model(cell, run, **settings):
        return trial.shared_model(tmp_path / cell, [run], watch="process", **settings)

    run = cstr.simulate(rows=200)
    first = model("a", run)
    assert model("b", run, seed=0) == first  # the seconds too, so it was not fitted again
    assert model("b", run, on_delay=2)[0] != first[0]
    assert model("b", cstr.simulate(rows=200, seed=1))[0] != first[0]


def test_a_benchmarks_figure_is_what_the_commands_give_and_a_rerun_keeps_it(offnormal, tmp_path):
    arguments = "benchmark", "cstr", "-o", tmp_path / "out", "--budget", "quick"
    table = offnormal(*arguments).stdout
    [cell] = json.loads((tmp_path / "out" / "results.json").read_text())["cells"]
    offnormal("dataset", "cstr", "-o", tmp_path)
    model = tmp_path / "out" / cell["folder"] / "model.offnormal"
    report = json.loads(offnormal("evaluate", model, tmp_path / "test", "--label-column", "fault", "--json").stdout)
    assert report | {"runs": None} == cell["figures"]["evaluation from onset"] | {"runs": None}
    again = offnormal(*arguments)
    assert "1 already done, 0 to run" in again.stderr
    assert again.stdout == table
