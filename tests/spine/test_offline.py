"""Plant software calls nobody."""

import os
import subprocess
import sys
from pathlib import Path

import psutil

NETWORK = Path(__file__).parent / "stored/format-1-process-network"
# Python's own sockets fail loudly. A compiled library's are looked for from outside, while the process waits.
COMMANDS = """
import contextlib, os, sys

def audit(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("called", event, flush=True)
        os._exit(9)
    if event == "import" and arguments[0] == "onnxruntime" and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
        print("telemetry is on", flush=True)
        os._exit(9)

sys.addaudithook(audit)
from offnormal import cli
model, data = sys.argv[1:]
for line in (
    f"fit {data} -o m --label-column fault", f"inspect {model}", f"diagnose {model} {data} -o out --repair",
    f"evaluate {model} {data} --label-column fault", f"accept m {data} -o n", f"compare m n {data}",
    f"inject {data} -o failed.csv --label-column fault --until 2000-01-01T03:00",
):
    sys.argv[1:] = line.split()
    with contextlib.redirect_stdout(sys.stderr):
        try:
            cli.main()
        except SystemExit as end:
            assert not end.code, line
print("onnxruntime" in sys.modules, flush=True)
sys.stdin.read()
"""


def test_no_command_opens_a_connection_or_leaves_telemetry_on(tmp_path):
    for name in ("model.offnormal", "data.csv"):
        (tmp_path / name).write_bytes((NETWORK / name).read_bytes())
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", COMMANDS, "model.offnormal", "data.csv"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.readline().strip() == b"True"
        assert psutil.Process(process.pid).net_connections("inet") == []
    assert process.returncode == 0
