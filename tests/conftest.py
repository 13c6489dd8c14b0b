import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

pytest_plugins = ["browser_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share fitted models go to one worker: those of a folder with fixtures, or else those of a file."""
    for item in items:
        folder = item.path.parent
        if folder != Path(__file__).parent:
            shared = (folder / "conftest.py").exists() and folder.name != "service"  # whose tests mostly wait
            item.add_marker(pytest.mark.xdist_group(folder.name if shared else item.path.stem))


@pytest.fixture(scope="session")
def data():
    """The folder of public recordings."""
    folder = os.environ.get("OFFNORMAL_DATA")
    if not folder:
        pytest.skip("OFFNORMAL_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def offnormal():
    """Run the command line, and check its exit status."""

    def run(*arguments, status=0, cwd=None):
        command = [sys.executable, "-m", "offnormal", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd, check=False)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def demo(offnormal, tmp_path_factory, worker_id):
    """The folder of `offnormal demo`, made once for all workers. What it printed is in printed.txt. Read only."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "demo"
    with FileLock(f"{folder}.lock"):
        if not (folder / "printed.txt").exists():
            printed = offnormal("demo", "-o", folder).stdout
            (folder / "printed.txt").write_text(printed, encoding="utf-8")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _compiled(request, worker_id):
    """Workers wait for the demo, which compiles the Numba kernels: two that write its cache at once can spoil it."""
    if worker_id != "master":
        request.getfixturevalue("demo")
