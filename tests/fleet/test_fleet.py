import shutil

import polars as pl
import pytest

from offnormal.benchmarks import speed_fleet
from offnormal.core.errors import InputError
from offnormal.fleet.assets import diagnose_jobs, fit_jobs

OPTIONS = {"label_column": "fault", "watch": "process"}
ODD = "=pump #2 & 50%"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, offnormal):
    """A quiet reactor, a faulty one and one whose history is broken, after both commands."""
    home = tmp_path_factory.mktemp("fleet")
    speed_fleet.write_reactors(home, 3)
    for part in ("history", "new"):
        (home / part / "reactor-00").rename(home / part / ODD)
    for path in (home / "history" / "reactor-02").iterdir():
        path.write_text("not,numbers\na,b\n")
    flags = "--label-column", "fault", "--watch", "process", "--workers", 1
    fitting = offnormal("fleet", "fit", "history", "-o", "models", *flags, cwd=home, status=2)
    assert "2 done, 0 up to date, 1 failed" in fitting.stderr
    offnormal("fleet", "diagnose", "models", "new", "-o", "results", "--workers", 1, cwd=home, status=2)
    return home


@pytest.fixture
def copy(fleet, tmp_path):
    return shutil.copytree(fleet, tmp_path / "moved")


def test_the_faulty_asset_ranks_first_and_the_bad_one_spoils_no_other(fleet):
    ranking = pl.read_csv(fleet / "results" / "fleet.csv")
    assert ranking["state"].to_list() == ["process_fault", "failed", "normal"]
    assert ranking["problem"][0] == "CAF step"
    assert "no model" in ranking["problem"][1]
    assert not ranking["asset"][0].startswith("=")


def test_the_page_leads_to_each_report_whatever_the_assets_name(fleet, page):
    page.goto((fleet / "results" / "fleet.html").as_uri())
    assert page.locator("tbody th").all_inner_texts() == [ODD, "reactor-02", "reactor-01"]
    page.get_by_role("link", name=ODD).click()
    assert "CAF step" in page.locator("main").inner_text()


def test_an_asset_gets_the_same_rows_as_alone(fleet, offnormal, tmp_path):
    offnormal("diagnose", fleet / "models" / f"{ODD}.offnormal", fleet / "new" / ODD, "-o", tmp_path)
    for name in ("rows.csv", "events.csv"):
        assert (tmp_path / name).read_bytes() == (fleet / "results" / ODD / name).read_bytes()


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
