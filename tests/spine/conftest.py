import sys
from types import SimpleNamespace

import pytest
from spine.plants import reactor_history

import offnormal
from offnormal import cli
from offnormal.datasets.catalog import write_run


@pytest.fixture
def command(capsys, monkeypatch):
    """Run the command line in this process, which has done the imports, and check its exit status."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["offnormal", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            cli.main()
        stdout, stderr = capsys.readouterr()
        assert end.value.code == status, stderr
        return SimpleNamespace(stdout=stdout, stderr=stderr)

    return run


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    """A folder with the reactor's healthy run, and three faults in the label column `fault`."""
    folder = tmp_path_factory.mktemp("history")
    for run in reactor_history():
        write_run(run, folder / f"{run.name}.csv")
    return folder


@pytest.fixture(scope="session")
def reactor(history):
    """A model of the process alone."""
    return offnormal.fit(history, label_column="fault", watch="process")


@pytest.fixture(scope="session")
def reactor_file(reactor, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "reactor.offnormal"
    reactor.save(path)
    return path


@pytest.fixture(scope="session")
def default(demo):
    """The demo's model, which watches the sensors too."""
    return offnormal.load(demo / "plant.offnormal")
