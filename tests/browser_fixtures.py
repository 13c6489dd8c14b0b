"""Headless Chromium, for the tests of pages."""

import shutil
from urllib.parse import urlsplit

import pytest

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


# Not for the whole session: while Playwright runs, its event loop keeps other tests from starting their own.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, "--disable-gpu"])


@pytest.fixture
def page(browser):
    """A laptop's window. The test fails on a script error, a dialog, a request that leaves this machine, or a
    console error; one that it expects is taken out of `page.problems`."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.set_default_timeout(120_000)  # a busy machine can stall the browser
    page.problems = []

    def refuse(route):
        page.problems.append(f"request to {route.request.url}")
        route.abort()

    def dismiss(dialog):
        page.problems.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    page.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1", "localhost"), refuse)
    page.on("dialog", dismiss)
    page.on("pageerror", lambda error: page.problems.append(str(error)))
    page.on("console", lambda message: page.problems.append(message.text) if message.type == "error" else None)
    yield page
    page.close()
    assert page.problems == []
