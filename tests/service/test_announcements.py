import asyncio
import json
import ssl
import subprocess
import time
from dataclasses import replace
from email import message_from_bytes, policy

import psutil
import pytest
from aiosmtpd.controller import Controller
from apprise.plugins.slack import NotifySlack
from pydantic import SecretStr

from offnormal.core.run import Clock
from offnormal.core.verdict import Event
from offnormal.service.notify.chat import chats
from offnormal.service.settings import NotifySettings
from offnormal.service.trust import trusting
from offnormal.store.database import open_store
from offnormal.store.events import EventStore, unsaved_outage
from offnormal.store.outbox import Outbox, Route

QUICK = "limits.outage_s = 0.5\n"


def told(receiver, kind="fault", asset=None):
    """The changes of one kind that a webhook has taken."""
    events = [(message["change"], message["event"]) for message in receiver.messages]
    return [change for change, event in events if event["kind"] == kind and asset in (None, event["asset"])]


def counts(service, name="webhook"):
    return next(one for one in service.get("receivers")["receivers"] if one["name"] == name)


def test_a_silence_and_an_asset_that_cannot_be_judged_are_announced_with_their_ends(serve, reactor, receiver, until):
    config = f"{QUICK}assets.unit.silence_s = 1\nassets.never.silence_s = 1\nwebhook.url = '{receiver.url}'"
    service = serve(reactor.model, config)
    service.send("unit", reactor.samples[:100])
    assert service.post("unit", [reactor.samples[100] | {"time": "soon"}]).status_code == 422
    until(lambda: told(receiver, "silence", "unit") == told(receiver, "silence", "never") == ["raised"])
    (silence,) = service.get("events", asset="unit", outages=True)["events"]
    assert (silence["state"], silence["severity"], silence["cleared"]) == ("no_data", "urgent", None)
    assert service.events("unit") == []

    service.kill()
    service.start()
    times = (sample["time"] for sample in reactor.samples[100:])

    def send(values):
        return service.send("unit", [{"time": next(times), "values": values}])

    until(lambda: send(dict.fromkeys(reactor.channels)) and told(receiver, "not_judged"))
    assert told(receiver, "silence", "unit")[:2] == ["raised", "cleared"]
    until(lambda: send(reactor.samples[0]["values"]) and "cleared" in told(receiver, "not_judged"))
    assert told(receiver, "silence", "never") == ["raised"]


def test_a_source_that_keeps_falling_silent_is_not_announced_each_time(serve, reactor, receiver, until):
    service = serve(reactor.model, f"limits = {{ silence_s = 0.5, outage_s = 0.1 }}\nwebhook.url = '{receiver.url}'")
    for sample in reactor.samples[:4]:
        service.send("unit", [sample])
        time.sleep(0.7)
    until(lambda: told(receiver, "silence")[-1:] == ["raised"])
    assert len(told(receiver, "silence")) < 7


def test_keys_differ_between_services_and_stay_between_tries(serve, reactor, receiver, until):
    receiver.answers += [500]
    for _ in range(2):
        serve(reactor.model, f"webhook.url = '{receiver.url}'").send("unit", reactor.samples[:200])
    until(lambda: len(receiver.messages) == 2)
    assert len({message["event"]["id"] for message in receiver.messages}) == 1
    keys = [message["headers"]["Idempotency-Key"] for message in receiver.messages]
    assert len(set(keys)) == 2 and {key for _, key in receiver.tries} == set(keys)


@pytest.mark.parametrize("status", [400, 302])
def test_what_a_receiver_refuses_is_kept_shown_and_told_to_the_others(serve, reactor, receiver, chat, until, status):
    config = f"webhook.url = '{receiver.url}'\nnotify.shift.url.env = 'CHAT'"
    service = serve(reactor.model, config, env={"CHAT": chat.url.replace("http", "json")})
    refusal = (status, {"Location": "/sign-in"})
    receiver.answers += [refusal]
    service.send("unit", reactor.samples[:300])
    until(lambda: told(receiver) == ["cleared"])
    until(lambda: any("webhook: announcements do not reach it" in message["message"] for message in chat.messages))
    service.kill()
    receiver.answers += [refusal]
    service.start()
    until(lambda: not receiver.answers)
    assert (counts(service)["refused"], service.metric('messages_refused{target="webhook"}')) == (1, 1)
    kept = service.get("receivers/webhook/messages")["messages"][0]
    assert (kept["message"]["change"], str(status) in kept["refused"]) == ("raised", True)
    service.http.post("/v1/receivers/webhook/retry").raise_for_status()
    until(lambda: told(receiver) == ["cleared", "raised", "cleared"])
    until(lambda: any("announcements reach it again" in message["message"] for message in chat.messages))


def test_a_move_is_followed_a_trickle_is_not_awaited_and_retry_after_is_heeded(serve, reactor, receiver, until):
    service = serve(reactor.model, f"webhook.url = '{receiver.url}/old'")
    receiver.answers += [(429, {"Retry-After": "2"}), (308, {"Location": "/new"}), "trickle"]
    service.send("unit", reactor.samples[:300])
    until(lambda: told(receiver) == ["raised", "cleared"])
    assert [message["path"] for message in receiver.messages] == ["/new", "/old"]
    assert receiver.tries[1][0] - receiver.tries[0][0] >= 2


def test_a_message_on_which_the_receiver_always_fails_holds_up_no_other(serve, reactor, receiver, until):
    receiver.fails = lambda message: message["event"]["asset"] == "poison"
    service = serve(reactor.model, f"webhook.url = '{receiver.url}'")
    service.send("poison", reactor.samples[:200])
    service.send("unit", reactor.samples[:300])
    until(lambda: told(receiver) == ["raised", "cleared"] and counts(service)["refused"] == 1)


def test_a_receiver_that_is_down_is_an_outage(serve, reactor, receiver, chat, until):
    receiver.fails = lambda message: True
    config = f"{QUICK}webhook.url = '{receiver.url}'\nnotify.shift.url.env = 'CHAT'"
    service = serve(reactor.model, config, env={"CHAT": chat.url.replace("http", "json")})
    service.send("unit", reactor.samples[:200])
    until(lambda: any("It answered 500" in message["message"] for message in chat.messages))
    assert (counts(service)["waiting"], counts(service)["trouble"]) == (1, "it answered 500")
    assert service.http.post("/v1/receivers/webhook/test").status_code == 424
    service.http.delete("/v1/receivers/webhook/messages").raise_for_status()
    until(lambda: service.get("events", outages=True, open=True)["events"] == [])
    assert service.get("actions")["actions"][0]["detail"] == "1 messages for webhook"


@pytest.mark.skipif(not psutil.LINUX, reason="it limits another process's file size")
def test_a_full_disk_is_announced_and_repeats_no_message(serve, reactor, receiver, until):
    receiver.fails = lambda message: True
    service = serve(reactor.model, f"{QUICK}webhook.url = '{receiver.url}'")
    service.send("unit", reactor.samples[:200])
    process = psutil.Process(service.process.pid)
    unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (10_000, unlimited[1]))
    assert service.post("unit", reactor.samples[200:300]).status_code == 503
    receiver.fails = lambda message: False
    until(lambda: told(receiver, "not_saved") == told(receiver) == ["raised"])
    assert service.metric('connected{link="store"}') == 0
    process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
    until(lambda: told(receiver, "not_saved") == ["raised", "cleared"] and not counts(service)["waiting"])
    assert told(receiver) == ["raised"]


@pytest.fixture
def mailbox(free_port):
    class Box(list):
        async def handle_RCPT(self, server, session, envelope, address, options):
            answer = {"gone": "550 No such user", "full": "452 Mailbox full"}.get(address.partition("@")[0], "250 OK")
            envelope.rcpt_tos += [address] if answer == "250 OK" else []
            return answer

        async def handle_DATA(self, server, session, envelope):
            self.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    box = Box()
    server = Controller(box, "127.0.0.1", free_port(), ready_timeout=60)
    box.url = f"mailto://127.0.0.1:{server.port}?from=offnormal@plant.example&to=shift@plant.example"
    server.start()
    yield box
    server.stop()


def test_chat_and_mail_get_sentences_by_asset(serve, reactor, chat, mailbox, until, command):
    config = (
        "http.url = 'https://watch.plant.example'\n"
        "notify.pumps = { url.env = 'CHAT', assets = ['Pump [*'] }\n"
        "notify.mail = { url.env = 'MAIL', assets = ['<!channel>'] }"
    )
    secrets = {"CHAT": chat.url.replace("http", "mmost") + "/s3cret", "MAIL": mailbox.url}
    service = serve(reactor.model, config, env=secrets)
    for asset in ("fan", "Pump [A]", "<!channel>"):
        service.send(asset, reactor.samples[:200])
    until(lambda: chat.messages and mailbox)
    (text,), (mail,) = [message["text"] for message in chat.messages], mailbox
    assert "Pump [A]" in text and f"{reactor.channels[2]} read 0, expected" in text and "{" not in text
    assert f"https://watch.plant.example/#event={service.events('Pump [A]')[0]['id']}" in text
    assert "!channel" in mail["Subject"] and "<" not in mail["Subject"]
    assert mail.get_content_type() == "text/plain" and "<!channel>" in mail.get_content()

    chat.answers += [400]
    arguments = "serve", reactor.model, "--config", service.state.with_name("live.toml"), "--send-test"
    with pytest.MonkeyPatch.context() as patch:
        for name, value in secrets.items():
            patch.setenv(name, value)
        said = command(*arguments, status=1)
    assert "pumps: not delivered" in said and "mail: delivered" in said and "test" in mailbox[1]["Subject"]
    assert "s3cret" not in said + service.log


def test_a_shelf_holds_back_chat_and_mail_until_it_ends(serve, reactor, chat, mailbox, until):
    secrets = {"CHAT": chat.url.replace("http", "mmost") + "/hook", "MAIL": mailbox.url}
    service = serve(reactor.model, "notify.chat.url.env = 'CHAT'\nnotify.mail.url.env = 'MAIL'", env=secrets)

    def told():
        texts = [message["text"] for message in chat.messages], [mail["Subject"] for mail in mailbox]
        return [[name for text in own for name in ("shelved", "other") if name in text] for own in texts]

    service.send("shelved", reactor.samples[:100])
    service.http.post("/v1/assets/shelved/shelve", json={"seconds": 3600}).raise_for_status()
    service.send("shelved", reactor.samples[100:200])
    service.send("other", reactor.samples[:200])  # each receiver is told in order
    until(lambda: all(told()))
    assert told() == [["other"]] * 2 and service.events("shelved")
    service.http.delete("/v1/assets/shelved/shelve").raise_for_status()
    until(lambda: told() == [["other", "shelved"]] * 2)


def test_a_dead_mail_address_neither_repeats_nor_holds_up_the_mail_of_another(serve, reactor, mailbox, until):
    url = f"{mailbox.url},gone@plant.example&cc=full@plant.example"
    service = serve(reactor.model, "notify.mail.url.env = 'MAIL'", env={"MAIL": url})
    assets = [f"pump-{number}" for number in range(4)]

    def heard():
        return "".join(mail.get_content() for mail in mailbox)

    for asset in assets:
        service.send(asset, reactor.samples[:200])
        until(lambda asset=asset: f" {asset}: " in heard())
    until(lambda: counts(service, "mail:gone@plant.example")["refused"] >= 4 and "gone@plant.example" in heard())
    assert [heard().count(f" {asset}: ") for asset in assets] == [1] * 4
    assert {mail["To"] for mail in mailbox} == {"shift@plant.example"}
    full = counts(service, "mail:full@plant.example")
    assert (full["waiting"] >= 4, full["refused"], full["trouble"]) == (True, 0, "the mail server answered 452")


def test_a_message_that_a_chat_objects_to_is_set_aside(serve, reactor, chat, until):
    service = serve(reactor.model, "notify.shift.url.env = 'CHAT'", env={"CHAT": chat.url.replace("http", "json")})
    chat.answers += [400]
    service.send("first", reactor.samples[:200])
    until(lambda: counts(service, "shift")["refused"] == 1)
    service.send("second", reactor.samples[:200])
    until(lambda: any("second" in message["message"] for message in chat.messages))


def test_dead_channels_are_announced_though_the_rest_are_judged(serve, reactor, receiver, until):
    service, dead = serve(reactor.model, f"webhook.url = '{receiver.url}'"), reactor.channels[4:8]
    blind = [one | {"values": one["values"] | dict.fromkeys(dead)} for one in reactor.samples[70:110]]
    assert service.send("unit", [*reactor.samples[:70], *blind])[-1]["state"] != "no_data"
    until(lambda: told(receiver, "missing") == ["raised"])
    service.kill()
    service.start().send("unit", [reactor.samples[110] | {"values": blind[-1]["values"]}])
    (outage,) = service.get("events", outages=True, open=True)["events"]
    assert service.get("assets/unit")["missing"] == dead and all(name in outage["remark"] for name in dead)
    assert service.metric('asset_missing_channels{asset="unit"}') == 4
    service.send("unit", reactor.samples[111:113])
    until(lambda: told(receiver, "missing")[-1] == "cleared")


def test_a_plants_own_plain_ca_is_trusted_where_python_is_strict(tmp_path, monkeypatch):
    """It is made as most guides say, without the key usage that Python 3.13 asks of a CA."""
    (tmp_path / "names").write_text("subjectAltName=IP:127.0.0.1")
    for command in (
        "req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.pem -subj /CN=plant",
        "req -newkey rsa:2048 -nodes -keyout server.key -out server.csr -subj /CN=server",
        "x509 -req -in server.csr -CA ca.pem -CAkey ca.key -set_serial 1 -extfile names -out server.pem",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    own, usual = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context
    own.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")

    def strict(**options):
        context = usual(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    async def connect(context, name="127.0.0.1"):
        async with await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0, ssl=own) as server:
            port = server.sockets[0].getsockname()[1]
            (await asyncio.open_connection("127.0.0.1", port, ssl=context, server_hostname=name))[1].close()

    monkeypatch.setattr(ssl, "create_default_context", strict)
    asyncio.run(connect(trusting(tmp_path / "ca.pem")))
    for refused in (connect(strict(cafile=tmp_path / "ca.pem")), connect(trusting(tmp_path / "ca.pem"), "other")):
        with pytest.raises(ssl.SSLCertVerificationError):
            asyncio.run(refused)


def test_slack_gets_its_own_form_in_which_a_name_stays_text(chat, monkeypatch):
    monkeypatch.setattr(NotifySlack, "webhook_url", chat.url)
    settings = NotifySettings.model_construct(url=SecretStr("slack://T0000/B0000/C0000"))
    asyncio.run(
        chats("shift", settings, None)["shift"].send([unsaved_outage("silence", "<!channel> & co", 0, None, "")])
    )
    (said,) = chat.messages[0]["attachments"]
    assert "&lt;!channel&gt; &amp; co: no data" in said["text"]
    assert "<" not in said["text"] + said["title"]


def test_a_warning_that_becomes_urgent_reaches_those_who_want_only_that(tmp_path):
    store = open_store(tmp_path)
    outbox = Outbox(store, {"all": Route(), "pager": Route(severity="urgent")})
    event = Event("unit", 0, 1.0, 2.0, None, "unknown_fault", "", (), 1.0, ())
    slight = replace(event, number=1, raised=9.0)
    steps = [event, event, replace(event, severity="urgent"), replace(event, cleared=5.0), replace(slight, cleared=10)]
    for step in steps:
        EventStore(store, outbox).save(step, Clock())
    heard = {name: [json.loads(row["message"])["change"] for row in outbox.due(name, 9)] for name in outbox.routes}
    assert heard == {"all": ["raised", "raised", "cleared", "raised", "cleared"], "pager": ["raised", "cleared"]}
    store.close()
