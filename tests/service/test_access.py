import os
import ssl

import httpx
import pytest

from offnormal.api.settings import SERVICE_TABLES
from offnormal.core.errors import InputError
from offnormal.service.server import serve as run_service
from offnormal.service.settings import Settings, load_settings


def test_opting_out_is_for_loopback_alone_and_overrules_no_token(tmp_path, monkeypatch):
    monkeypatch.delenv("OFFNORMAL_TOKEN", raising=False)
    for host in ("0.0.0.0", "::", ""):
        with pytest.raises(InputError, match="needs a token"):
            run_service(tmp_path / "no model", tmp_path / "state", Settings(), host, 0, no_token=True)
    named = Settings(http={"tokens": {"anna": {"role": "viewer"}}})
    with pytest.raises(InputError, match="Drop one"):
        run_service(tmp_path / "no model", tmp_path / "state", named, "127.0.0.1", 0, no_token=True)


def test_by_default_a_token_is_made_and_kept_private(serve, reactor, tmp_path):
    (tmp_path / "service-0" / "state").mkdir(mode=0o755, parents=True)
    service = serve(reactor.model)
    service.send("unit", reactor.samples[:3])
    assert len(service.token) >= 32 and (service.state / "admin.token").read_text() == service.token
    assert httpx.get(f"{service.url}/v1/assets", trust_env=False).status_code == 401
    assert httpx.delete(f"{service.url}/v1/assets/unit", trust_env=False).status_code == 401
    if os.name == "posix":
        assert {file.stat().st_mode & 0o777 for file in service.state.iterdir()} == {0o600}
    token = service.token
    service.kill()
    assert service.start().token == token


def test_each_role_does_its_own_work_and_who_did_what_is_recorded(serve, reactor):
    roles = {"gateway": "source", "wall": "viewer", "anna": "operator", "ben": "engineer"}
    config = "\n".join(f"http.tokens.{name}.role = '{role}'" for name, role in roles.items())
    service = serve(reactor.model, f"{config}\nhttp.tokens.ben.token.env = 'BEN'", env={"BEN": "s3cret"})
    service.send("unit", reactor.samples)
    event = service.events("unit")[0]["id"]
    tokens = {file.stem: file.read_text() for file in service.state.glob("*.token")} | {"ben": "s3cret"}

    def allowed(method, path, body=None):
        headers = {name: {"Authorization": f"Bearer {tokens[name]}"} for name in roles}
        answers = {name: service.http.request(method, path, json=body, headers=headers[name]) for name in roles}
        assert all(answer.is_success or answer.status_code == 403 for answer in answers.values())
        return [name for name, answer in answers.items() if answer.is_success]

    assert allowed("POST", "/v1/assets/unit/samples", {"samples": reactor.samples[-1:]}) == ["gateway", "ben"]
    for path in ("/v1/assets", "/v1/events", "/v1/assets/unit/rows", "/v1/actions", "/v1/me", "/metrics"):
        assert allowed("GET", path) == ["wall", "anna", "ben"]
    assert allowed("POST", f"/v1/events/{event}/acknowledge", {"note": "seen"}) == ["anna", "ben"]
    assert allowed("POST", "/v1/assets/unit/shelve", {"seconds": 60}) == ["anna", "ben"]
    assert allowed("POST", "/v1/models/reload") == allowed("DELETE", "/v1/assets/unit") == ["ben"]
    assert [(one["who"], one["action"]) for one in service.get("actions", asset="unit")["actions"][::-1]] == [
        ("anna", "acknowledged"),
        ("anna", "shelved"),
        ("ben", "shelved"),
        ("ben", "deleted"),
    ]
    kept = service.get(f"events/{event}")
    assert (kept["acknowledged_by"], [note["who"] for note in kept["notes"]]) == ("anna", ["anna", "ben"])
    assert tokens["anna"] not in service.log and "s3cret" not in service.log


def test_without_a_token_other_sites_can_neither_read_nor_change(serve, reactor):
    service = serve(reactor.model, options=["--no-token"])
    assert service.url.startswith("http://127.0.0.1:")
    body = {"samples": reactor.samples[:3]}
    for headers in (
        {"Host": "plant.example"},
        {"Host": "127.0.0.1.example"},
        {"Origin": "https://plant.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        answers = [
            service.http.get("/v1/assets", headers=headers),
            service.http.get("/metrics", headers=headers),
            service.http.post("/v1/assets/unit/samples", json=body, headers=headers),
        ]
        assert [answer.status_code for answer in answers] == [403] * 3, headers
        assert "access-control-allow-origin" not in answers[0].headers
    assert service.get("assets") == {"assets": []}
    for headers in ({"Origin": service.url}, {"Host": "localhost:8750"}, {"Host": "[::1]:8750"}):
        assert service.http.get("/v1/assets", headers=headers).status_code == 200
    assert "frame-ancestors 'none'" in service.http.get("/").headers["content-security-policy"]


def test_a_token_guards_all_data_over_tls(serve, reactor, certificates, command, monkeypatch):
    config = f"http = {{ certificate = '{certificates}/server.pem', key = '{certificates}/server-key.pem' }}"
    trust = ssl.create_default_context(cafile=f"{certificates}/server.pem")
    service = serve(reactor.model, config, env={"OFFNORMAL_TOKEN": "s3cret"}, client={"verify": trust})
    assert service.http.get("/healthz").status_code == 200
    for headers in ({}, {"Authorization": "Bearer s3cre"}, {"Authorization": "Bearer é".encode()}):
        for path in ("/v1/assets", "/v1/events?token=s3cret", "/metrics"):
            assert service.http.get(path, headers=headers).status_code == 401
    monkeypatch.setenv("SSL_CERT_FILE", f"{certificates}/server.pem")
    assert "OFFNORMAL_TOKEN" in command("replay", reactor.file, "--to", service.url, status=2)
    monkeypatch.setenv("OFFNORMAL_TOKEN", "s3cret")
    command("replay", reactor.file, "--to", service.url, "--asset", "pump 1", "--model", reactor.model)
    service.http.headers.update({"Authorization": "Bearer s3cret", "Host": "plant.example"})
    reactor.check_rows(service.rows("pump 1"))
    assert "s3cret" not in service.log


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("http.token = 's3cret'", "http.token: a secret stays out of this file"),
        ("http.token.env = 'NEVER_SET'", "NEVER_SET is empty or not set"),
        ("http.token.file = 'spaced.txt'", "only ASCII"),
        ("mqtt.url = 'mqtt://me:s3cret@127.0.0.1'", "must not be part of an address"),
        ("mqtt.url = 'mqtt://me:s3cret/x@127.0.0.1'", "give an address such as"),
        ("webhook.url = 'ftp://127.0.0.1/s3cret'", "give an address such as"),
        ("mqtt = { url = 'mqtt://127.0.0.1', ca = 'spaced.txt' }", "mqtts://"),
        ("mqtt = { url = 'mqtt://127.0.0.1', prefix = 'plant/#' }", "mqtt.prefix"),
        (
            "[[opcua]]\nurl = 'opc.tcp://127.0.0.1'\nusername = 'me'\npassword.file = 'spaced.txt'\ntags = {}",
            "needs cert",
        ),
        ("http.tokens.'../up'.role = 'viewer'", "a name is up to 64"),
        ("http.tokens.anna.role = 'boss'", "'operator'"),
        ("[assets.'a/b']", "without a slash"),
        ("assets.pump.model = 'absent.offnormal'", "is not a file"),
        ("silence = 3", "silence: Extra inputs"),
        ("token = s3cret", "not UTF-8 TOML"),
    ],
)
def test_a_mistake_in_the_settings_is_named_and_no_secret_is_repeated(tmp_path, text, said):
    (tmp_path / "spaced.txt").write_text("s3cret word")
    (tmp_path / "live.toml").write_text(text)
    with pytest.raises(InputError, match=said) as caught:
        load_settings(tmp_path / "live.toml")
    assert "s3cret" not in str(caught.value)


def test_a_tag_for_an_unknown_channel_stops_the_start(reactor, tmp_path):
    settings = Settings(assets={"unit": {"tags": {"Flwo": "FI-101"}}})
    with pytest.raises(InputError, match="Flwo"):
        run_service(reactor.model, tmp_path, settings, "127.0.0.1", 0)


def test_the_other_commands_know_every_table_of_the_service():
    assert set(SERVICE_TABLES) == set(Settings.model_fields)
