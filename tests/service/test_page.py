import subprocess
import sys
from urllib.parse import urlsplit

from playwright.sync_api import expect

expect.set_options(timeout=180_000)
NAME = "<img src=x onerror=alert(1)> & #1?"


def test_an_operator_signs_in_sees_an_event_appear_acknowledges_it_and_shelves(serve, reactor, page):
    headers = {"Authorization": "Bearer s3cret"}
    service = serve(reactor.model, env={"OFFNORMAL_TOKEN": "s3cret"}, client={"headers": headers})
    service.send(NAME, reactor.samples[:140])
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.set_default_timeout(180_000)
    page.goto(service.url)
    page.get_by_label("Token").fill("s3cret")
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#banner")).to_contain_text("No open event")
    expect(page.locator(".asset.normal strong")).to_have_text(NAME)

    service.send(NAME, reactor.samples[140:200])
    event = page.locator("#open .finding")
    expect(event).to_contain_text(reactor.channels[2])
    expect(page.locator("#trends .caption").first).to_contain_text(reactor.channels[2])
    expect(page.locator("#trends .js-line").first).to_be_attached()
    event.get_by_role("button", name="Acknowledge").click()
    expect(event).to_contain_text("Acknowledged")
    assert service.events(NAME)[0]["acknowledged"]

    page.get_by_label("Reason").fill("<b>overhaul</b>")
    page.get_by_role("button", name="Shelve", exact=True).click()
    expect(page.locator("#seen")).to_contain_text("<b>overhaul</b>")
    page.get_by_role("button", name="Unshelve").click()
    expect(page.locator("#seen")).not_to_contain_text("Shelved")
    page.get_by_label("Channel").select_option(reactor.channels[4])
    expect(page.locator("#trends .caption")).to_contain_text([reactor.channels[4]])

    service.kill()
    expect(page.locator("#banner")).to_contain_text("No answer from the service")
    page.goto("about:blank")
    assert not any("s3cret" in address for address in addresses)
    page.problems[:] = [problem for problem in page.problems if not problem.startswith("Failed to load resource")]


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
            expect(page.locator(".asset strong")).to_have_text("unit")
            expect(page.locator("#score .canvas")).to_be_attached()
            page.goto("about:blank")
        finally:
            demo.terminate()
