"""The live page in a browser, as people work a shift from it."""

import csv
import re
import subprocess
import sys
from datetime import datetime, timedelta
from random import Random
from urllib.parse import quote, urlencode, urlsplit
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect
from service.test_opcua import Controller

import offnormal
from offnormal.datasets import cstr

expect.set_options(timeout=60_000)
NAME = "<img src=x onerror=alert(1)> & #1?"
TEXT = '<b onclick="alert(2)">=seal</b>'
ROLES = {"gateway": "source", "wall": "viewer", "anna": "operator", "ben": "engineer"}
TOKENS = "\n".join(f"http.tokens.{name}.role = '{role}'" for name, role in ROLES.items())
HEALTHY, DEAD, MENDED = 140, 200, 340  # how many of the reactor's samples lead to each


class Mouse:
    def __init__(self, page):
        self.page = page

    def press(self, target):
        target.click()

    def choose(self, radio):
        radio.click()

    def type(self, target, text):
        target.fill(text)

    def button(self, name):
        self.press(self.page.locator("main").get_by_role("button", name=name))

    def confirm(self, verb):
        self.press(self.page.get_by_role("dialog").get_by_role("button", name=verb, exact=True))

    def save(self, verb, **fields):
        for label, text in fields.items():
            self.type(self.page.get_by_role("dialog").get_by_role("textbox", name=label), text)
        self.confirm(verb)
        expect(self.page.get_by_role("dialog")).to_have_count(0)

    def sign_in(self, service, name):
        self.type(self.page.get_by_label("Token"), (service.state / f"{name}.token").read_text())
        self.button("Sign in")


class Keyboard(Mouse):
    def _reach(self, target, key="Tab"):
        expect(target).to_be_visible()
        for _ in range(100):
            if target.evaluate("target => target.contains(document.activeElement)"):
                return
            self.page.keyboard.press(key)
        pytest.fail(f"{key} never reaches {target}")

    def press(self, target):
        self._reach(target)
        self.page.keyboard.press("Enter")

    def choose(self, radio):
        self._reach(self.page.get_by_role("group"))
        self._reach(radio, "ArrowDown")
        self.page.keyboard.press("Space")

    def type(self, target, text):
        self._reach(target)
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.insert_text(text)


@pytest.fixture
def page(page):
    """Requests fail when a service is down or refuses, and the page must then say so itself."""
    yield page
    page.goto("about:blank")
    page.problems[:] = [problem for problem in page.problems if not problem.startswith("Failed to load resource")]


@pytest.fixture
def chartless(page):
    """Plotly takes seconds to load, and the page must work when it fails to."""
    page.route("**/plotly.js", lambda route: route.abort())


@pytest.fixture(params=[Mouse, Keyboard])
def hand(request, page):
    return request.param(page)


@pytest.fixture(scope="module")
def running(serve_module, reactor, free_port):
    return serve_module(reactor.model, TOKENS, port=free_port())


@pytest.fixture
def service(running):
    """With no asset, and no event to work."""
    for asset in running.get("assets")["assets"]:
        running.http.delete(f"/v1/assets/{quote(asset['asset'], safe='')}").raise_for_status()
    acknowledge_all(running)
    return running


def acknowledge_all(service):
    events = [event["id"] for event in service.get("worklist", limit=1000)["events"]]
    service.http.post("/v1/events/acknowledge", json={"events": events}).raise_for_status()


def visit(page, service, **view):
    page.goto(f"{service.url}/#{urlencode(view | {'token': service.token})}")
    expect(page.locator("h1")).to_be_visible()


def poll(page):
    """Without waiting for the page's own timer."""
    page.evaluate("dispatchEvent(new Event('refresh'))")


def lines(page, asset=""):
    return page.locator(".worklist li", has_text=asset)


@pytest.mark.usefixtures("chartless")
def test_an_operator_works_an_event_from_alarm_to_outcome_across_a_restart(service, reactor, page, hand):
    service.send(NAME, reactor.samples[:HEALTHY])
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(service.url)
    hand.sign_in(service, "anna")
    expect(page.locator(".tile.normal strong")).to_have_text(NAME)

    service.send(NAME, reactor.samples[HEALTHY:DEAD])
    expect(lines(page, NAME)).to_contain_text("Not acknowledged")
    hand.button(f"Acknowledge: {NAME}")
    hand.save("Acknowledge", Note=TEXT)
    expect(lines(page, NAME)).to_contain_text(f"Acknowledged by anna: {TEXT}")
    hand.press(lines(page, NAME).locator(".diagnosis"))
    expect(page.get_by_label("Evidence")).to_contain_text(reactor.channels[2])

    hand.button("Add a note")
    service.kill()
    hand.type(page.get_by_role("textbox", name="Note"), "Cable cut")
    hand.confirm("Add")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("That was not saved.")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.locator("#banner")).to_contain_text("No answer from the service")
    service.start()
    hand.save("Add")
    expect(page.get_by_label("Notes").locator("li")).to_contain_text(["Acknowledged by anna", TEXT, "Cable cut"])

    hand.button("Give the outcome")
    expect(page.get_by_role("radio", name="This is fine")).to_be_disabled()
    hand.choose(page.get_by_role("radio", name="A failed sensor"))
    hand.save("Save")
    expect(page.get_by_label("Notes")).to_contain_text(f"Outcome by anna: {reactor.channels[2]} failed")
    hand.button("Undo the outcome")
    hand.save("Undo")
    hand.button("Give the outcome")
    hand.choose(page.get_by_role("radio", name="A named fault"))
    hand.type(page.get_by_label("Name of the fault"), TEXT)
    hand.save("Save")
    expect(page.get_by_label("Notes")).to_contain_text(f"Outcome by anna: {TEXT}")
    assert [service.events(NAME)[0][name] for name in ("outcome", "outcome_name")] == ["fault", TEXT]

    page.go_back()
    expect(lines(page, NAME)).to_contain_text(f"Outcome: {TEXT}")
    assert not any((service.state / "anna.token").read_text() in address for address in [*addresses, page.url])


@pytest.mark.usefixtures("chartless")
def test_an_engineer_sees_what_an_accept_changes_and_undoes_it_after_a_restart(service, reactor, page, hand):
    fine, name = type(hand) is Mouse, f"taught by {type(hand).__name__}"
    service.send(name, reactor.samples[360:])
    event, dialog = service.events(name)[0], page.get_by_role("dialog")
    page.goto(service.url)
    hand.sign_in(service, "ben")
    hand.press(lines(page, name).first.locator(".diagnosis"))
    hand.button("Give the outcome")
    hand.choose(page.get_by_role("radio", name="This is fine" if fine else "Serviced"))
    if not fine:
        page.get_by_label("When was the service done?").fill(reactor.samples[600]["time"][:16])
    hand.type(page.get_by_role("textbox", name="Note"), TEXT)
    hand.confirm("Show what will change")
    expect(dialog.get_by_label("What will change")).to_contain_text(event["evidence"][0]["channel"])
    expect(dialog).to_contain_text("That clears 1 open event")
    assert service.get(f"assets/{name}/models")["accepted"] == []
    hand.save("Accept")
    expect(page.get_by_label("Notes")).to_contain_text(f"Outcome by ben: {'This is fine' if fine else 'Serviced'}")
    expect(page.get_by_label("Notes")).to_contain_text(TEXT)
    expect(page.locator("main .marks")).to_contain_text("Cleared")
    expect(page.locator("#banner")).to_contain_text("not judged since an event was ended")
    assert service.http.delete(f"/v1/events/{event['id']}/outcome").status_code == 409

    service.kill()
    service.start()
    if not fine:
        hand.press(page.locator("main").get_by_role("link", name=name))
        expect(page.get_by_label("Accepts")).to_contain_text(re.compile("by ben.*Serviced.*In use"))
        with page.expect_download() as download:
            hand.button("Download the model")
        assert offnormal.load(download.value.path()).summary.accepted[0].serviced
    hand.button("Undo")
    hand.save("Undo")
    assert service.get(f"assets/{name}/models")["accepted"][0]["undone"]
    page.evaluate("(id) => (location.hash = `event=${id}`)", str(event["id"]))
    expect(page.get_by_label("Notes")).to_contain_text(
        re.compile("Accepted into the model as .* by ben.*Accept undone")
    )
    assert [service.get(f"events/{event['id']}")[field] for field in ("outcome", "cleared")] == [None, None]


@pytest.mark.usefixtures("chartless")
def test_the_new_normal_begins_where_the_engineer_says_also_for_the_next_fit(service, reactor, page, tmp_path):
    service.send("mended", reactor.samples[360:])
    visit(page, service, event=service.events("mended")[0]["id"])
    hand, dialog = Mouse(page), page.get_by_role("dialog")
    hand.button("Give the outcome")
    hand.choose(page.get_by_role("radio", name="Serviced"))
    expect(page.get_by_label("When was the service done?")).to_have_value("")
    page.get_by_label("When was the service done?").fill(reactor.samples[650]["time"][:16])
    hand.confirm("Show what will change")
    for first, said in [(698, "That was not saved"), (600, "learns 100 rows as the new normal")]:
        page.get_by_label("First row after the service").fill(reactor.samples[first]["time"][:16])
        hand.confirm("Show what will change")
        expect(dialog.filter(has_text=said)).to_be_visible()
    hand.save("Accept")
    (tmp_path / "log.csv").write_bytes(service.http.get("/v1/outcomes.csv?asset=mended").content)
    (run,) = offnormal.read(reactor.file, events=tmp_path / "log.csv", event_filter={"run": "mended"}, ignore=["fault"])
    assert run.labels[[400, 599, 600, 601]].tolist() == ["normal", "", "serviced", "normal"]


@pytest.mark.usefixtures("chartless")
def test_an_event_whose_rows_have_gone_still_gets_its_outcome(service, reactor, page):
    service.send("gone", reactor.samples[:DEAD])
    service.http.delete("/v1/assets/gone").raise_for_status()
    visit(page, service, event=service.events("gone")[0]["id"])
    hand = Mouse(page)
    hand.button("Give the outcome")
    hand.choose(page.get_by_role("radio", name="This is fine"))
    hand.confirm("Show what will change")
    hand.save("Record the outcome only")
    assert service.events("gone")[0]["outcome"] == "fine"


@pytest.mark.usefixtures("chartless")
def test_an_asset_shows_a_change_that_is_too_small_to_alarm(service, reactor, page):
    channel, run = reactor.channels[2], cstr.simulate(0, 900, 0, seed=9)
    run.values[200:, 2] += 0.5 * offnormal.load(reactor.model).summary.detectable[channel]
    values = [dict(zip(reactor.channels, row, strict=True)) for row in run.values.tolist()]
    service.send("warm", [{"time": time, "values": row} for time, row in zip(run.time.tolist(), values, strict=True)])
    visit(page, service, asset="warm")
    expect(page.get_by_label("Notices").locator("tbody")).to_contain_text(
        re.compile(rf"Channel{channel}Since.*Off by\+")
    )


@pytest.mark.usefixtures("chartless")
def test_a_viewer_follows_a_sent_link_and_can_change_nothing_and_a_source_sees_nothing(service, reactor, page, hand):
    service.send("seen", reactor.samples[:DEAD])
    event = service.events("seen")[0]["id"]
    page.goto(f"{service.url}/#event={event}")
    hand.sign_in(service, "gateway")
    expect(page.locator("#banner")).to_contain_text("That token may not view the plant")
    hand.sign_in(service, "wall")
    expect(page.locator("h1")).to_contain_text(reactor.channels[2])
    expect(page.locator("main").get_by_role("button", name=re.compile("Ack|note|outcome"))).to_have_count(0)
    service.http.put(f"/v1/events/{event}/outcome", json={"outcome": "fault", "name": "Leak"}).raise_for_status()
    poll(page)
    expect(page.get_by_label("Notes")).to_contain_text("Outcome by admin: Leak")
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.get_by_text("Your token may only view")).to_be_visible()
    hand.press(page.locator("main").get_by_role("link", name="seen"))
    expect(page.get_by_label("Who did what")).to_contain_text("Leak")
    expect(page.locator("main").get_by_role("button", name=re.compile("Shelve|note"))).to_have_count(0)
    hand.press(page.get_by_role("button", name="Sign out"))
    expect(page.locator("#banner")).to_contain_text("This service needs a token")


def test_the_banner_is_green_only_when_all_is_watched_and_seen(serve, reactor, page):
    service, banner = serve(reactor.model, "assets.mute.silence_s = 0.5"), page.locator("#banner")
    service.send("unit", reactor.samples[:HEALTHY])
    visit(page, service)
    expect(banner).to_contain_text("No data from 1 of 2 assets")
    expect(banner).not_to_have_class(re.compile("normal"))
    expect(banner).not_to_contain_text("No open event")

    service = serve(reactor.model)
    service.send("unit", reactor.samples[:MENDED])
    visit(page, service)
    expect(page.locator(".tile.normal")).to_be_visible()
    expect(lines(page)).to_contain_text("Cleared, not acknowledged")
    expect(banner).to_contain_text("1 to acknowledge, 0 open")
    expect(banner).not_to_have_class(re.compile("normal"))
    Mouse(page).button("Acknowledge")
    Mouse(page).save("Acknowledge")
    expect(banner).to_have_class("banner normal")


def test_an_asset_with_dead_channels_is_not_green_and_an_overtaken_outcome_stays_on_the_page(service, reactor, page):
    dead = dict.fromkeys(reactor.channels[4:8])
    service.send("blind", [one | {"values": one["values"] | dead} for one in reactor.samples[70:HEALTHY]])
    visit(page, service, view="plant")
    expect(page.locator("#banner")).to_contain_text("Channels are missing in 1 asset")
    expect(page.locator(".tile")).to_contain_text(re.compile(f"Partly watched.*No readings of {', '.join(dead)}"))
    expect(page.locator(".tile.normal, #banner.normal")).to_have_count(0)

    service.send("unit", reactor.samples[:DEAD])
    event = service.events("unit")[0]["id"]
    for name in ("Leak", "Fouling"):
        service.http.put(f"/v1/events/{event}/outcome", json={"outcome": "fault", "name": name}).raise_for_status()
    visit(page, service, event=event)
    expect(page.get_by_label("Notes")).to_contain_text(re.compile("Acknowledged by admin.*: Leak.*: Fouling"))


def test_a_new_event_moves_nothing_under_the_pointer_and_is_not_acknowledged_with_those_shown(service, reactor, page):
    for asset in ("first", "second"):
        service.send(asset, reactor.samples[:DEAD])
    visit(page, service)
    button = lines(page, "first").get_by_role("button")
    button.hover()
    place = button.bounding_box()
    service.send("worse", reactor.samples[360:])
    service.http.delete("/v1/assets/second").raise_for_status()
    service.http.post(f"/v1/events/{service.events('second')[0]['id']}/acknowledge").raise_for_status()
    poll(page)
    expect(lines(page, "second")).to_have_attribute("inert", "")
    expect(lines(page).last).to_contain_text("worse")
    expect(page.locator("#banner")).to_contain_text("worse")
    assert button.bounding_box() == place

    page.mouse.move(0, 0)
    poll(page)
    expect(lines(page).first).to_contain_text("worse")
    Mouse(page).button("shown")
    service.send("late", reactor.samples[:DEAD])
    poll(page)
    expect(lines(page, "late")).to_be_attached()
    Mouse(page).save("Acknowledge")
    assert [bool(service.events(name)[0]["acknowledged"]) for name in ("first", "worse", "late")] == [True, True, False]


@pytest.mark.usefixtures("chartless")
def test_a_shelf_has_its_own_reason_and_hides_no_diagnosis(service, reactor, page):
    hand = Mouse(page)
    for asset in ("east", "west"):
        service.send(asset, reactor.samples[:DEAD])
    for asset, fields in {"east": {"Reason": TEXT}, "west": {}}.items():
        visit(page, service, asset=asset)
        expect(page.locator("h1")).to_have_text(asset)
        hand.button("Shelve")
        page.get_by_label("Duration").select_option("30 days")
        hand.save("Shelve", **fields)
    assert [service.get(f"assets/{asset}")["shelved_for"] for asset in ("east", "west")] == [TEXT, ""]
    hand.button("Unshelve")
    hand.save("Unshelve")
    hand.press(page.get_by_role("link", name="Plant"))
    hand.press(page.get_by_role("link", name="Shelved: 1"))
    expect(page.locator(".tile")).to_have_text([re.compile(f"east.*{reactor.channels[2]}.*Shelved to \\d+ \\w+")])


def test_the_plant_shows_a_lost_link_and_what_a_receiver_refused_until_it_is_sent_again(
    serve, reactor, page, receiver, free_port
):
    receiver.answers += [400]
    config = f"webhook.url = '{receiver.url}'\nmqtt.url = 'mqtt://127.0.0.1:{free_port()}'"
    service, hand = serve(reactor.model, config), Mouse(page)
    service.send("unit", reactor.samples[:DEAD])
    visit(page, service, view="plant")
    expect(page.get_by_label("Links").locator("tr", has_text="mqtt")).to_contain_text("Down")
    webhook = page.get_by_label("Receivers").locator("tr", has_text="webhook")
    expect(webhook).to_contain_text("1 announcement undelivered")
    expect(page.locator("#banner")).to_contain_text(re.compile("mqtt is down.*undelivered"))
    hand.button("Show: webhook")
    expect(page.get_by_role("dialog")).to_contain_text(f"unit: {reactor.channels[2]}")
    hand.save("Close")
    hand.button("Try again: webhook")
    hand.save("Try again")
    expect(webhook).to_contain_text("Nothing waits")
    assert "unit" in [message["event"]["asset"] for message in receiver.messages]
    hand.button("Send a test: webhook")
    hand.confirm("Send a test")
    expect(page.get_by_role("dialog")).to_contain_text("The test has arrived")


@pytest.mark.usefixtures("chartless")
def test_the_one_urgent_asset_is_the_first_tile_and_marked_and_its_evidence_has_the_worst_first(service, reactor, page):
    for number in range(13):
        service.send(f"fan {number}", reactor.samples[100:170])
    wrecked = [
        one | {"values": {name: 2 * value for name, value in one["values"].items()}} for one in reactor.samples[120:140]
    ]
    service.send("zeta", reactor.samples[70:120] + wrecked)
    event = service.events("zeta")[0]
    assert (event["severity"], service.events("fan 0")[0]["severity"]) == ("urgent", "warning")

    def as_a_process_fault(route):
        """That state would rank above the urgent event's."""
        answer = route.fetch().json()
        others = [one | {"state": "process_fault"} for one in answer["events"] if one["asset"].startswith("fan")]
        route.fulfill(json={"events": [*others, *(one for one in answer["events"] if one["asset"] == "zeta")]})

    page.route(re.compile(r"/v1/events\?open=true&outages=false"), as_a_process_fault)
    visit(page, service)
    expect(page.locator(".tile").first).to_contain_text(re.compile("zeta.*Urgent"))
    expect(page.locator(".tile.urgent")).to_have_count(1)
    page.unroute_all(behavior="ignoreErrors")
    visit(page, service, event=event["id"])
    worst = max(event["evidence"], key=lambda one: one["deviation"])
    expect(page.get_by_label("Evidence").locator("tbody tr").first).to_contain_text(
        re.compile(rf"Channel{worst['channel']}Off by[-+][\d.]+\xa0\w")
    )


@pytest.mark.usefixtures("chartless")
def test_a_long_note_and_a_sensor_that_is_no_channel_are_refused_with_the_reason(service, reactor, page):
    service.send("typed", reactor.samples[:DEAD])
    visit(page, service, event=service.events("typed")[0]["id"])
    hand, note = Mouse(page), page.get_by_role("textbox", name="Note")
    hand.button("Give the outcome")
    hand.choose(page.get_by_role("radio", name="A failed sensor"))
    note.focus()
    page.keyboard.insert_text("x" * 600)
    assert note.evaluate("note => [note.value.length, note.validationMessage]") == [
        600,
        "This has 600 characters, and 500 fit. Shorten it.",
    ]
    note.fill("x" * 500)
    hand.type(page.get_by_label("Name of the sensor"), "the left one")
    hand.confirm("Save")
    expect(page.get_by_role("alert")).to_contain_text("'the left one' is no channel of this asset")
    hand.type(page.get_by_label("Name of the sensor"), reactor.channels[0].lower())
    hand.save("Save")
    assert [service.events("typed")[0][name] for name in ("outcome_name", "note")] == [reactor.channels[0], "x" * 500]


@pytest.mark.usefixtures("chartless")
def test_an_open_event_shows_how_long_there_is_until_it_is_urgent(service, reactor, page):
    run, notices = cstr.simulate(0, 900, 0, seed=9), offnormal.load(reactor.model).diagnoser.notices
    run.values[:, 2] += [row / 450 * notices.warning[0, 0, 2] for row in range(900)]
    values = [dict(zip(reactor.channels, row, strict=True)) for row in run.values.tolist()]
    service.send("worn", [{"time": time, "values": row} for time, row in zip(run.time.tolist(), values, strict=True)])
    visit(page, service, event=service.events("worn")[0]["id"])
    expect(page.get_by_label("Getting worse")).to_contain_text(re.compile(r"In alarm.*urgent level in [\d.]+ hours \("))


@pytest.mark.usefixtures("chartless")
def test_links_that_are_lost_reach_the_banner(serve, reactor, page, broker, free_port, until):
    broker.start()
    controller, banner = Controller(free_port()), page.locator("#banner")
    controller.start(reactor.samples[0])
    try:
        service = serve(reactor.model, f"mqtt.url = '{broker.url}'\n{controller.config(reactor.channels)}")
        until(lambda: all(link["connected"] for link in service.get("links")["links"]))
        visit(page, service)
        expect(banner).not_to_contain_text(re.compile("is down|links"))
    finally:
        controller.stop()
    expect(banner).to_contain_text("opcua-1 is down")
    broker.stop()
    expect(banner).to_contain_text("Trouble with 2 links")
    expect(banner).not_to_have_class(re.compile("normal"))


def test_nothing_is_drawn_across_an_outage_and_a_zoom_refits_the_other_axis(service, reactor, page):
    service.send("paused", reactor.samples[:60] + reactor.samples[350:410])
    visit(page, service, asset="paused")
    expect(page.locator(".trends .strip .no_data")).to_be_visible()
    expect(page.locator(".trends .js-line").first).to_be_attached()
    for readings in page.locator(".canvas").evaluate_all("all => all.map((canvas) => canvas.data.at(-1).y)"):
        assert readings[60] is None and None not in (readings[59], readings[-1])
    narrow = """async () => {
        const [one, other] = document.querySelectorAll(".canvas");
        const { x } = one.data.at(-1), before = other.layout.yaxis.range;
        await Plotly.relayout(one, { "xaxis.range[0]": x[20], "xaxis.range[1]": x[22] });
        await new Promise((done) => setTimeout(done, 200));
        return other.layout.yaxis.range[1] - other.layout.yaxis.range[0] < before[1] - before[0];
    }"""
    assert page.evaluate(narrow)


def test_an_old_event_keeps_its_own_trends_when_its_rows_have_gone(serve, reactor, page):
    service = serve(reactor.model, "limits.rows = 256")
    for start in range(0, len(reactor.samples), 100):
        service.send("unit", reactor.samples[start : start + 100])
    old = service.events("unit")[-1]
    assert service.rows("unit")[0]["time"] > old["onset"]
    visit(page, service, event=old["id"])
    expect(page.locator(".trends .caption").first).to_contain_text(reactor.channels[2])
    drawn = page.locator(".canvas").first.evaluate("canvas => canvas.data.at(-1).y")
    assert drawn[0] > 0
    assert drawn.count(0) == 70


def test_a_zoom_stays_while_samples_come_and_an_asset_shows_its_channels(service, reactor, page):
    service.send("unit", reactor.samples[:63])
    visit(page, service, asset="unit")
    channels = page.get_by_label("Channels").locator("tbody tr")
    expect(channels).to_have_count(len(reactor.channels))
    expect(channels.first).to_have_text(re.compile(f"{re.escape(reactor.channels[1])}Missing"))
    page.get_by_label("Channels").get_by_role("link", name=reactor.channels[-1], exact=True).click()
    expect(page.locator(".trends .caption").first).to_contain_text(reactor.channels[-1])

    def ranges():
        return page.locator(".canvas").evaluate_all("all => all.map((canvas) => canvas.layout.xaxis.range)")

    area = page.locator(".nsewdrag").first
    area.hover()
    box = area.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.8, box["y"] + box["height"] / 2, steps=3)
    page.mouse.up()
    expect(page.get_by_role("button", name="Show all")).to_be_visible()
    zoomed = ranges()
    assert all(one == zoomed[0] for one in zoomed)
    service.send("unit", reactor.samples[63:DEAD])
    poll(page)
    expect(lines(page)).to_have_count(1)
    assert ranges() == zoomed
    page.get_by_role("button", name="Show all").click()
    expect(page.locator(".trends .annotation", has_text="raised").first).to_be_attached()
    assert ranges()[0][1] > zoomed[0][1]


def test_the_history_pages_filters_exports_and_goes_back(service, reactor, page):
    for number in range(27):
        service.send(f"pump {number}", reactor.samples[100:170])
    visit(page, service, view="history", state="sensor_fault")
    found = page.get_by_label("History").locator("tbody tr")
    expect(found).to_have_count(25)
    page.get_by_role("link", name="Older").click()
    expect(found.first).to_contain_text("pump 1")
    page.get_by_label("Asset").press_sequentially("PUMP 2")  # and no Enter
    with page.expect_download() as download:
        page.get_by_role("button", name="Export these events").click(delay=200)
    (line,) = csv.DictReader(download.value.path().read_text(encoding="utf-8").splitlines())
    assert line["asset"] == "pump 2" and re.match(f"{reactor.channels[2]}: 0 K, expected .* off by -", line["evidence"])
    expect(found).to_have_count(1)
    day = datetime.fromisoformat(reactor.samples[150]["time"]).date()
    page.get_by_label("To", exact=True).press_sequentially(f"{day - timedelta(2):%m%d%Y}", delay=50)
    expect(page.locator("main")).to_contain_text("No event matches")
    page.go_back()
    expect(found).to_have_count(1)
    page.go_back()
    expect(page.get_by_label("Asset")).to_have_value("")
    expect(page.get_by_label("Pages")).to_contain_text("Page 2")
    page.get_by_label("Asset").fill("Mp 2")
    page.keyboard.press("Enter")
    expect(found).to_have_count(8)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download a summary").click()
    assert "27 events in the period; 27 open now" in download.value.path().read_text(encoding="utf-8")


def test_all_times_are_in_the_browsers_zone_and_a_new_tab_needs_no_token(service, reactor, browser):
    zoned = [sample | {"time": f"{sample['time'][:19]}-03:00"} for sample in reactor.samples[:DEAD]]
    service.send("abroad", zoned)
    acknowledge_all(service)
    event = service.events("abroad")[0]
    with browser.new_context(timezone_id="Asia/Kolkata") as context:
        visit(context.new_page(), service)
        page = context.new_page()
        page.goto(f"{service.url}/#event={event['id']}")
        onset, seen = (datetime.fromisoformat(event[name]) for name in ("onset", "acknowledged"))
        onset, seen = (f"{time.astimezone(ZoneInfo('Asia/Kolkata')):%Y-%m-%d %H:%M}" for time in (onset, seen))
        expect(page.locator("dl")).to_contain_text(f"Onset{onset}")
        expect(page.get_by_label("Notes")).to_contain_text(seen)
        expect(page.locator(".js-line").first).to_be_attached()
        assert page.locator(".canvas").first.evaluate("canvas => canvas.layout.shapes[0].x0").startswith(onset)


@pytest.mark.usefixtures("chartless")
def test_a_row_that_differs_from_its_event_is_explained_and_every_view_fits_a_phone(service, reactor, page):
    def with_another_row(route):
        answer = route.fetch().json()
        answer["assets"][0]["row"] |= {"state": "process_fault", "fault": "Fouling"}
        route.fulfill(json=answer)

    service.send(name := "W" * 100, reactor.samples[:DEAD])
    event = service.events(name)[0]["id"]
    service.http.post(f"/v1/events/{event}/acknowledge", json={"note": "W" * 500}).raise_for_status()
    page.route(re.compile(r"/v1/assets\?"), with_another_row)
    page.set_viewport_size({"width": 360, "height": 700})
    for view, said in [
        ({"view": "events"}, f"{reactor.channels[2]}.*Newest row: Fouling"),
        ({"view": "plant"}, "Links?State.*Newest row: Fouling"),
        ({"event": event}, "Fouling. That is one row's verdict"),
        ({"view": "history"}, "Export these events"),
        ({"asset": name}, "Who did what"),
        ({"event": 7}, "There is no event 7"),
    ]:
        visit(page, service, **view)
        expect(page.locator("main")).to_contain_text(re.compile(said))
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view
        assert page.locator(".scroll").evaluate_all("all => all.every((box) => box.scrollWidth <= box.clientWidth)")
    page.unroute_all(behavior="ignoreErrors")


def test_a_patched_page_equals_one_that_is_drawn_afresh(running, page):
    def tree(depth):
        keys = random.sample(range(6), random.randrange(5))
        return [
            {"tag": random.choice("bi"), "properties": {"key": key}, "children": tree(depth - 1)}
            if depth and random.random() < 0.6
            else random.choice(["<i>", "&amp;", None, False, ["a", "b"]])
            for key in keys
        ]

    random = Random(0)
    page.goto(running.url)
    script = """async (trees) => {
        const { patch } = await import("./static/dom.js"), kept = document.createElement("div");
        const html = (root, tree) => (patch(root, tree), root.innerHTML);
        return trees.map((tree) => [html(kept, tree), html(document.createElement("div"), tree)]);
    }"""
    pages = page.evaluate(script, [tree(3) for _ in range(200)])
    assert all(kept == fresh for kept, fresh in pages)
    assert any("&lt;i&gt;" in kept for kept, _ in pages)


def test_another_sites_page_can_neither_read_nor_change(serve, reactor, page):
    service = serve(reactor.model, options=["--no-token"])
    service.send("unit", reactor.samples)
    elsewhere = f"http://localhost:{urlsplit(service.url).port}/elsewhere"
    page.route(elsewhere, lambda route: route.fulfill(content_type="text/html", body="<p>Another site</p>"))
    page.goto(elsewhere)
    attempt = "([url, options]) => fetch(url, options).then((answer) => answer.text(), () => '')"
    assert page.evaluate(attempt, [f"{service.url}/v1/assets", {}]) == ""
    event = service.events("unit")[0]["id"]
    page.evaluate(attempt, [f"{service.url}/v1/events/{event}/acknowledge", {"method": "POST", "mode": "no-cors"}])
    assert service.events("unit")[0]["acknowledged"] is None
    page.problems.clear()


def test_the_live_demo_plays_its_files_into_a_page(reactor, tmp_path, page):
    script = "import sys, pathlib, offnormal.service.demo as demo; a, b, c = map(pathlib.Path, sys.argv[1:]); "
    script += "demo.show_live(a, [b], c)"
    command = [sys.executable, "-c", script, reactor.model, reactor.file, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            page.goto(next(word for word in demo.stdout.readline().split() if word.startswith("http")), timeout=180_000)
            expect(page.locator(".tile strong")).to_have_text("unit")
            page.locator(".tile").click()
            expect(page.locator(".trends .canvas").first).to_be_attached()
            page.goto("about:blank")
        finally:
            demo.terminate()
