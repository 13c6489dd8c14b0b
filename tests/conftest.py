import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["browser_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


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
