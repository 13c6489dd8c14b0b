import contextlib
import os
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

import offnormal
from offnormal.core.errors import InputError
from offnormal.service.settings import load_settings

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="they read and limit another process as Linux does")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_idle_connections_past_the_descriptors_shut_nobody_out(serve, reactor, certificates, scheme):
    trust = ssl.create_default_context(cafile=f"{certificates}/server.pem")
    config = f"http = {{ certificate = '{certificates}/server.pem', key = '{certificates}/server-key.pem' }}"
    service = serve(reactor.model, config * (scheme == "https"), client={"verify": trust}, descriptors=256)
    rows = service.send("unit", reactor.samples[:10])
    with contextlib.ExitStack() as idle:
        for _ in range(400):
            idle.enter_context(socket.create_connection(("127.0.0.1", urlsplit(service.url).port)))
        assert httpx.get(f"{service.url}/healthz", verify=trust, trust_env=False, timeout=60).status_code == 200
        reactor.check_rows(rows + service.send("unit", reactor.samples[10:]))
    assert len(service.log) < 1000


def test_a_body_that_would_swell_is_refused_before_it_is_parsed(serve, reactor):
    service = serve(reactor.model)
    service.send("unit", reactor.samples[:10])

    def peak():
        return int(Path(f"/proc/{service.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024

    before, size = peak(), 14 * 2**20
    for piece in ("[[[[]]]],", '{"a":{}},', "0,", '"",'):
        body = f'{{"samples": [{{"time": [{piece * (size // len(piece))}0], "values": {{}}}}]}}'
        for route in ("samples", "shelve"):
            answer = httpx.post(
                f"{service.url}/v1/assets/unit/{route}",
                content=body,
                headers=dict(service.http.headers) | {"content-type": "application/json"},
                trust_env=False,
                timeout=180,
            )
            assert answer.status_code == 413
    assert peak() - before < 12 * size
    brackets = reactor.samples[10] | {"remark": "[{," * 2**20}
    assert len(service.send("unit", [brackets])) == 1


def test_a_key_that_the_services_user_cannot_read_is_named():
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "key.pem").touch()
        (folder / "live.toml").write_text("http = { certificate = 'live.toml', key = 'key.pem' }")
        assert load_settings(folder / "live.toml").http.key
        (folder / "key.pem").chmod(0)
        user = os.geteuid()
        os.seteuid(user or 65534)  # root reads everything
        try:
            with pytest.raises(InputError, match=r"http.key: the user that runs the service may not read"):
                load_settings(folder / "live.toml")
        finally:
            os.seteuid(user)


def test_the_service_loads_where_neither_the_install_nor_the_home_can_be_written(tmp_path):
    """A file stands where each cache folder would, which stops root too."""
    package = shutil.copytree(
        Path(offnormal.__file__).parent, tmp_path / "offnormal", ignore=lambda *_: ["__pycache__"]
    )
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    env = {"PYTHONPATH": str(tmp_path), "HOME": os.devnull, "ORT_DISABLE_TELEMETRY": "1"}
    script = "import offnormal.service.server as server; print(server.__file__)"
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, check=False)
    assert done.stdout.startswith(str(package)), done.stderr
