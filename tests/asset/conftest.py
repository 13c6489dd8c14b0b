import shutil

import pytest
from asset.unit import Service, rows
from spine.conftest import command  # noqa: F401

import offnormal


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """Two fits of the healthy unit, and one of the unit with a hot bearing, as files."""
    folder = tmp_path_factory.mktemp("unit")
    histories = {"first": rows(-4000, -1000), "second": rows(-3000, 0), "hot": rows(-3000, 0, bearing=60)}
    for name, history in histories.items():
        offnormal.fit(history).save(folder / f"{name}.offnormal")
    return {name: folder / f"{name}.offnormal" for name in histories}


@pytest.fixture(scope="session")
def model(models):
    return offnormal.load(models["first"])


@pytest.fixture
def service(models, tmp_path):
    service = Service(shutil.copy(models["first"], tmp_path / "unit.offnormal"), tmp_path / "state")
    yield service
    service.close()
