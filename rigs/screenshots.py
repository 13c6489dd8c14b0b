"""Retakes the manual's pictures of the report and the live page, from a fresh demo: `make screenshots`."""

import io
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Page, sync_playwright

DOCS = Path(__file__).parents[1] / "docs"
OFFNORMAL = (sys.executable, "-m", "offnormal")
WIDTH = 1100  # pixels
DRAWING = 3000  # ms, in which the trends are drawn
QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu")


def report(page: Page, demo: Path) -> None:
    """The findings, and then the first one's event."""
    page.goto((demo / "results/report.html").as_uri())
    findings = page.locator("#findings").bounding_box()
    assert findings
    height = findings["y"] + findings["height"]
    _save(page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": height}), "report.png")

    page.get_by_text("See the evidence").first.click()
    page.wait_for_timeout(DRAWING)
    _save(page.locator("details.event[open]").screenshot(), "report-event.png")


def live_page(page: Page, demo: Path) -> None:
    """An event that has been acknowledged with a note."""
    command = [*OFFNORMAL, "serve", str(demo / "plant.offnormal"), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as service:
        try:
            assert service.stdout
            link = service.stdout.readline().split()[-1]
            replay = ["replay", str(demo / "new/failed-sensor.csv"), "--to", link, "--asset", "reactor-1"]
            subprocess.run([*OFFNORMAL, *replay], check=True)
            page.goto(link)
            page.locator("a[href*='event=']").first.click()
            page.get_by_role("button", name="Acknowledge…").click()
            dialog = page.get_by_role("dialog")
            dialog.get_by_role("textbox").fill("The local gauge moves. A new thermometer is on order.")
            dialog.get_by_role("button", name="Acknowledge").click()
            page.mouse.move(0, 0)
            page.set_viewport_size({"width": WIDTH, "height": 730})
            page.wait_for_timeout(DRAWING)
            _save(page.screenshot(), "live-page.png")
        finally:
            service.terminate()


def _save(png: bytes, name: str) -> None:
    """With a palette, which takes a third of the room."""
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(DOCS / name, optimize=True)


if __name__ == "__main__":
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        subprocess.run([*OFFNORMAL, "demo", "-o", folder], check=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        for take in (report, live_page):
            take(browser.new_page(viewport={"width": WIDTH, "height": 1200}, timezone_id="UTC"), Path(folder))
