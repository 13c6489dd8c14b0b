"""A real MQTT broker on loopback."""

import getpass
import os
import shutil
import socket
import subprocess
from pathlib import Path
from typing import Any, Self

from offnormal.core.errors import InputError

HOST = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


class Broker:
    """Mosquitto, which saves its sessions when it stops."""

    def __init__(self, folder: Path) -> None:
        self.port, self._folder = free_port(), folder
        self._program = shutil.which("mosquitto", path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])) or ""
        if not self._program:
            raise InputError("This cell needs the broker Mosquitto. Install it, or choose other cells.")
        (folder / "broker.conf").write_text(
            f"user {getpass.getuser()}\nlistener {self.port} {HOST}\nallow_anonymous true\nmax_queued_messages 100000\n"
            f"persistence true\npersistence_location {folder}/\nlog_dest none\nset_tcp_nodelay true\n"
        )

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._stop()

    def restart(self) -> None:
        self._stop()
        self._start()

    def _start(self) -> None:
        self._process = subprocess.Popen([self._program, "-c", self._folder / "broker.conf"])

    def _stop(self) -> None:
        self._process.terminate()
        self._process.wait()
