import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl
import pytest

from offnormal import api
from offnormal.api.results import write_results
from offnormal.core.errors import InputError
from offnormal.datasets import cstr
from offnormal.datasets.catalog import write_run
from offnormal.fleet.assets import diagnose_jobs, fit_jobs
from offnormal.fleet.cluster import connect
from rigs.speed import fleet as speed_fleet

OPTIONS = {"label_column": "fault", "watch": "process"}
ODD = "=pump [A] #2 & 50%"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, offnormal):
    """Four reactors, of which one has a broken history, after both commands on two workers, of which one is killed."""
    home = tmp_path_factory.mktemp("fleet")
    speed_fleet.write_reactors(home, 4)
    for part in ("history", "new"):
        (home / part / "reactor-00").rename(home / part / ODD)
    for path in (home / "history" / "reactor-02").iterdir():
        path.write_text("not,numbers\na,b\n")
    (home / "history" / "pump-9.csv").touch()
    with (
        speed_fleet.scheduler(home) as address,
        speed_fleet.worker(address),
        speed_fleet.worker(address) as doomed,
        connect(address) as client,
        ThreadPoolExecutor(1) as background,
    ):

        def run(*arguments):
            return offnormal("fleet", *arguments, "--scheduler", address, cwd=home, status=2).stderr

        client.wait_for_workers(2, timeout=120)
        fitting = background.submit(run, "fit", "history", "-o", "models", "--label-column=fault", "--watch=process")
        assert 0 < speed_fleet.kill_after(doomed, 1, home / "models", fitting) < 3, fitting.result()
        assert "1 failed" in fitting.result()
        assert "pump-9.csv" in fitting.result()
        assert "3 done, 0 up to date, 1 failed" in run("diagnose", "models", "new", "-o", "results")
        assert "0 done, 3 up to date, 1 failed" in run("diagnose", "models", "new", "-o", "results")
    return home


@pytest.fixture
def copy(fleet, tmp_path):
    return shutil.copytree(fleet, tmp_path / "moved")


def test_the_faulty_assets_rank_first_and_the_bad_one_spoils_no_other(fleet):
    ranking = pl.read_csv(fleet / "results" / "fleet.csv")
    assert ranking["state"].to_list() == ["process_fault", "process_fault", "failed", "normal"]
    assert ranking["problem"][0] == "CAF step"
    assert "no model" in ranking["problem"][2]
    assert not ranking["asset"].str.starts_with("=").any()


def test_the_page_leads_to_each_report_whatever_the_assets_name(fleet, page):
    page.goto((fleet / "results" / "fleet.html").as_uri())
    assert page.locator("tbody th").all_inner_texts()[2:] == ["reactor-02", "reactor-01"]
    page.get_by_role("link", name=ODD).click()
    assert "CAF step" in page.locator("main").inner_text()
    page.locator(".js-plotly-plot").first.wait_for()
    assert (fleet / "results" / ODD / "report.html").stat().st_size < 1e6


@pytest.mark.parametrize("name", [ODD, "reactor-01", "reactor-03"])
def test_an_asset_gets_the_same_results_as_alone_though_a_worker_was_killed(fleet, tmp_path, name):
    write_results(api.fit(fleet / "history" / name, **OPTIONS), fleet / "new" / name, tmp_path)
    assert (tmp_path / "rows.csv").read_bytes() == (fleet / "results" / name / "rows.csv").read_bytes()
    alone, together = (
        pl.read_csv(folder / "events.csv", glob=False).drop("id") for folder in (tmp_path, fleet / "results" / name)
    )
    assert alone.equals(together)  # an id comes from the asset's name


def test_a_rerun_fits_again_only_for_other_settings(copy):
    def ran(**changes):
        return fit_jobs(copy / "history", copy / "models", OPTIONS | changes)["reactor-01"]()[1]

    assert [ran(), ran(seed=1), ran(seed=1)] == [False, True, False]


@pytest.mark.parametrize("change", ["data", "model", "output", "repair"])
def test_a_rerun_diagnoses_again_only_what_changed(copy, change):
    if change == "data":
        path = copy / "new" / "reactor-01" / "today.csv"
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    elif change == "model":
        shutil.copy(copy / "models" / f"{ODD}.offnormal", copy / "models" / "reactor-01.offnormal")
    elif change == "output":
        (copy / "results" / "reactor-01" / "events.csv").unlink()
    jobs = diagnose_jobs(copy / "models", copy / "new", copy / "results", repair=change == "repair")
    assert [jobs[name]()[1] for name in ("reactor-01", "reactor-01", ODD)] == [True, False, change == "repair"]


def test_an_asset_stands_as_its_latest_file_leaves_it_whatever_that_is_called(copy):
    later = cstr.simulate(0, 300, seed=0)  # its own healthy history
    write_run(replace(later, time=later.time + 7 * 86_400), copy / "new" / ODD / "a-week-on.csv")
    standing, _ = diagnose_jobs(copy / "models", copy / "new", copy / "results")[ODD]()
    assert (standing["state"], standing["problem"], standing["latest"]) == ("normal", "CAF step", "2000-01-08 04:59")


def test_an_asset_whose_data_has_vanished_is_not_forgotten(copy):
    shutil.rmtree(copy / "new" / "reactor-01")
    with pytest.raises(InputError, match="no data"):
        diagnose_jobs(copy / "models", copy / "new", copy / "results")["reactor-01"]()


@pytest.mark.parametrize(
    ("assets", "output", "words"),
    [("history", "history/models", "inside"), ("absent", "out", "not a folder"), ("models", "out", "no folders")],
)
def test_a_wrong_folder_is_refused_before_any_work(fleet, assets, output, words):
    with pytest.raises(InputError, match=words):
        fit_jobs(fleet / assets, fleet / output, OPTIONS)
