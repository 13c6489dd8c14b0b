import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from torch import nn

from offnormal import nets
from offnormal.benchmarks.cells import Options, folder_of
from offnormal.benchmarks.papers import dmca_bigrun, mam_net
from offnormal.benchmarks.papers.process import plant
from offnormal.benchmarks.papers.scores import score
from offnormal.benchmarks.papers.sheet import beats
from offnormal.benchmarks.runner import plan, run_benchmark
from offnormal.datasets import cstr
from offnormal.datasets.recording import labels_of
from rigs import papers as manual

DOCS = Path(__file__).parents[2] / "docs"


def results_of(folder):
    return {cell["name"]: cell for cell in json.loads((folder / "results.json").read_text(encoding="utf-8"))["cells"]}


def linear(channels, length, classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(channels * length, classes))


@pytest.fixture
def register():
    before = dict(nets.REGISTRY)
    yield nets.register
    nets.REGISTRY.clear()
    nets.REGISTRY.update(before)


def test_chosen_cells_run_once_and_stand_beside_the_paper(offnormal, tmp_path, capsys):
    command = "benchmark", "dmca-bigrun", "-o", tmp_path, "--budget", "quick", "--cells", "cstr/dmca-bigrun"
    assert "1 to run, in roughly" in offnormal(*command).stderr
    run_benchmark("dmca-bigrun", Options(tmp_path, "quick"), ["cstr/dmca-bigrun", "cstr/noise-0.001"])
    assert "1 already done, 1 to run" in capsys.readouterr().err
    figures = results_of(tmp_path)["cstr/dmca-bigrun"]["figures"]
    assert [sum(row) for row in figures["confusion"]] == [50, 50, 50, 20, 20, 20, 50]
    assert [sum(row) for row in figures["confusion_from_onset"]] == [50] * 7
    tables = (tmp_path / "tables.md").read_text(encoding="utf-8")
    assert f"{figures['mean recall %']:.2f} (98.67)" in tables and "\N{EN DASH}" not in tables
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert "not to be published" in page and "did not hold" not in page
    assert page.count("<img") == len(list((tmp_path / "figures").iterdir())) == 4


def test_seeds_of_the_tuned_recipe_are_pooled_beside_the_printed_one():
    printed = next(cell for cell in manual.published(DOCS, "dmca-bigrun") if cell.name == "cstr/dmca-bigrun")
    perfect = np.diag([*np.sum(printed.figures["confusion"], axis=1), 0])[:-1].tolist()
    seeds = [printed.figures, printed.figures | {"confusion": perfect}]
    tuned = [replace(printed, name="cstr/tuned/dmca-bigrun", figures=figures) for figures in seeds]
    sheet, recall = dmca_bigrun.sheet([printed, *tuned]), printed.figures["mean recall %"]
    assert sheet.headline.rows["CSTR: printed"][0].ours == pytest.approx(recall)
    assert [pair.ours for pair in sheet.headline.rows["CSTR: tuned"][::2]] == pytest.approx([(recall + 100) / 2, 2])


def test_the_reactor_runs_to_the_end_near_the_paper_s_sizes():
    runs = plant("cstr-large", False, 1).test
    assert runs.rows()[2].all()
    assert all(300 < run.values[:, 0].min() < run.values[:, 0].max() < 520 for run in runs.runs)


def test_more_training_runs_add_rows_to_each_class_and_share_none_with_the_test():
    one, four = plant("cstr", True, 1), plant("cstr", True, 4)
    ends, classes, _ = four.train.rows()
    labels = np.concatenate([labels_of(run) for run in four.train.runs])
    assert labels[ends].tolist() == [cstr.LABELS[one] for one in classes]
    assert np.bincount(classes).tolist() == [200] * 7
    assert all(np.array_equal(a.values, b.values) for a, b in zip(one.test.runs, four.test.runs, strict=True))
    runs = four.train.runs + four.validation.runs + four.test.runs
    assert len({run.values[0].tobytes() for run in runs}) == len(runs) == 42


def test_a_single_task_model_gets_three_networks_and_simulated_results_say_so(tmp_path):
    run_benchmark("mam-net", Options(tmp_path, "quick"), ["Ds3/mlp", "Ds3/mtl-cnn", "examples"])
    done = {name: cell["figures"] for name, cell in results_of(tmp_path).items()}
    assert [len(done[name]["networks"]) for name in ("Ds3/mlp", "Ds3/mtl-cnn")] == [3, 1]
    assert all(figures["simulated"] for figures in done.values())
    assert "Ds3, on the simulated array (Table 7)" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_the_second_data_set_is_the_real_recording(data, tmp_path):
    run_benchmark("mam-net", Options(tmp_path, "quick"), ["mixtures/shape-net"])
    figures = results_of(tmp_path)["mixtures/shape-net"]["figures"]
    assert not figures["simulated"] and len(figures["tasks"]["locate"]["confusion"]) == 17


def test_a_user_s_model_reaches_the_tables_and_the_manual_but_no_quick_cell_does(register, tmp_path):
    register("<b>mine|", linear, "process", recipe=nets.Recipe(epochs=3, learning_rate=0.01))
    docs, full = tmp_path / "docs", tmp_path / "dmca-bigrun"
    shutil.copytree(DOCS, docs)
    run_benchmark("dmca-bigrun", Options(full, "quick"), ["cstr/mrcnn"])
    with pytest.raises(SystemExit, match="full budget"):
        manual.publish(docs, tmp_path)
    run_benchmark("dmca-bigrun", Options(full), ["cstr/<b>mine|"])
    recall = results_of(full)["cstr/<b>mine|"]["figures"]["mean recall %"]
    assert recall > 50
    assert "&lt;b&gt;mine|" in (full / "index.html").read_text(encoding="utf-8")
    assert not list(full.rglob("*.pt"))
    manual.publish(docs, tmp_path)
    manual.rewrite(docs)
    page = (docs / "dmca-bigrun-tables.md").read_text(encoding="utf-8")
    assert r"| &lt;b&gt;mine\| |" in page and f"| {recall:.2f} |" in page
    cells = manual.published(docs, "dmca-bigrun")
    assert [cell for cell in cells if "mine" not in cell.name] == manual.published(DOCS, "dmca-bigrun")
    manual.publish(docs, tmp_path)
    assert manual.published(docs, "dmca-bigrun") == cells


def test_the_generated_parts_of_the_manual_are_current():
    for page, texts in manual.generated(DOCS).items():
        assert all(text in (DOCS / page).read_text(encoding="utf-8") for text in texts), "Run: make papers"


def test_each_figure_of_mam_net_stands_beside_the_paper_s_for_its_set_and_task():
    tables = {table.title[-8:-1]: table for table in mam_net.sheet(manual.published(DOCS, "mam-net")).measured()}
    assert [pair.paper for pair in tables["Table 3"].rows["Ds3/tuned/resnet18"][:3]] == [98.93, 99.04, 99.28]
    assert [pair.paper for pair in tables["Table 5"].rows["Ds3/tuned/mam-net-identify"][:3]] == [None, 99.26, None]


@pytest.mark.parametrize("paper", manual.PAPERS)
def test_each_published_cell_had_today_s_recipe_and_has_converged(paper):
    trained = [cell for cell in manual.published(DOCS, paper) if "model" in cell.settings]
    assert trained
    for cell in trained:
        recipe = nets.entry(cell.settings["model"]).recipe_called("tuned" if "/tuned/" in cell.name else "printed")
        assert nets.Recipe(**cell.settings.get("recipe", vars(recipe))) == recipe, f"{cell.name} had another recipe"
        for network in cell.figures.get("networks", [cell.figures]):
            assert len(network["curve"]) == recipe.last_epoch(network["kept_epoch"]), cell.name


def test_a_user_s_cell_is_made_again_when_the_model_changes(register, tmp_path):
    class Doubled(nn.Sequential):
        factor = 1

        def forward(self, x):
            return super().forward(x * self.factor)

    def folder():
        register("mine", lambda **sizes: Doubled(*linear(**sizes)), "process")
        return folder_of(next(cell for cell in plan("dmca-bigrun", Options(tmp_path)) if cell.name == "cstr/mine"))

    first = folder()
    assert folder() == first
    Doubled.factor = 2
    assert folder() != first


def test_scores_are_scikit_learn_s():
    true, answers = [0, 0, 0, 1, 1, 2, 2, 2], [0, 1, 3, 1, 1, 0, 1, 3]
    scores = score(confusion_matrix(true, answers)[:-1].tolist())
    expected = precision_recall_fscore_support(true, answers, labels=[0, 1, 2], average="macro", zero_division=0)
    assert scores.means() == pytest.approx([100 * value for value in expected[:3]])
    assert (scores.accuracy, scores.false_alarms) == pytest.approx((37.5, 200 / 3))


@pytest.mark.parametrize(
    ("rivals", "verdict"),
    [
        ({"a": 1, "b": 2}, "held"),
        ({"a": 1, "b": None}, "not yet tested"),
        ({"a": 4, "b": None}, "did not hold"),
        ({"a": 3, "b": 1}, "tied"),
    ],
)
def test_a_claim_to_be_best_holds_only_once_every_rival_has_run(rivals, verdict):
    assert beats("It is best", 3, rivals).verdict == verdict
