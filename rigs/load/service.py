"""`offnormal serve` in a process of its own."""

import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from offnormal.core.errors import InputError

TOKEN = secrets.token_hex()


class Running(NamedTuple):
    process: int
    address: str

    @property
    def port(self) -> int:
        return urlsplit(self.address).port or 0


@contextmanager
def serving(model: Path, folder: Path, settings: str = "") -> Iterator[Running]:
    """Its state is in `folder`, and it ends with a kill."""
    (config := folder / "live.toml").write_text(settings)
    command = ["serve", str(model), "--port", "0", "--state", str(folder / "live-state"), "--config", str(config)]
    environment = os.environ | {"OFFNORMAL_TOKEN": TOKEN}
    with subprocess.Popen(
        [sys.executable, "-m", "offnormal", *command], stdout=subprocess.PIPE, env=environment
    ) as process:
        try:
            if not (announcement := process.stdout.readline().decode() if process.stdout else ""):
                raise InputError("The service did not start. Its message is above.")
            yield Running(process.pid, announcement.split()[-1])
        finally:
            process.kill()
