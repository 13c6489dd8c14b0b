"""The manual builds, and its examples run as a reader would run them."""

import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from datetime import datetime
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^( *)```(sh|python)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def examples(page):
    """The language and text of each block. What must not run, such as a download or a server, is marked `console`."""
    return [(language, textwrap.dedent(text)) for _, language, text in BLOCK.findall(page.read_text(encoding="utf-8"))]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, demo, tmp_path):
    """In order, in a folder that holds the demo. The Python blocks share their names, as a notebook's cells do."""
    shutil.copytree(demo, tmp_path / "demo")
    cells = []
    for language, text in examples(page):
        shell = f"__import__('subprocess').run(['bash', '-euo', 'pipefail', '-c', {text!r}], check=True)"
        cells.append(text if language == "python" else shell)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(cells)],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_real_pump_s_page_finds_the_unbalanced_rotor(data, offnormal, tmp_path):
    """Its quoted lines keep their wording. Their digits may differ between processors, so the finding is held apart."""
    shutil.copytree(data / "skab", tmp_path / "SKAB/data")
    page, printed = (ROOT / "docs/pump.md").read_text(encoding="utf-8"), ""
    for command, quoted in re.findall(r"^\$ offnormal (.*?)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        words = [one for word in shlex.split(command) for one in sorted(tmp_path.glob(word)) or [word]]
        printed = offnormal(*words, cwd=tmp_path).stdout
        assert wording(quoted) <= wording(printed), printed

    with (tmp_path / "results/events.csv").open(encoding="utf-8") as file:
        events = list(csv.DictReader(file))
    assert len(events) == 9 and {event["state"] for event in events} == {"unknown_fault"}
    for labelled in ["16:16:48", "16:37:09", "16:57:11", "17:17:12"]:
        start = datetime.fromisoformat(f"2020-02-08 {labelled}")
        (event,) = (one for one in events if abs(datetime.fromisoformat(one["onset"]) - start).total_seconds() <= 5)
        assert event["evidence"].startswith("Accelerometer")
    assert any(one["raised"] < "2020-02-08T17:37:18" < one["cleared"] for one in events)
    for figure in (r"Detected ([\d.]+)%", r"False alarms in ([\d.]+)%"):
        assert float(re.findall(figure, printed)[0]) == pytest.approx(float(re.findall(figure, page)[0]), abs=1)


def wording(text):
    return {" ".join(re.sub(r"\d[\d.,]*", "0", line).split()) for line in text.splitlines()}


def test_the_manual_builds_with_every_page_and_link(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--strict", "-d", tmp_path], cwd=ROOT, check=True)


def test_the_reference_names_every_command_and_option():
    from typer.main import get_command

    from offnormal.cli import app

    def leaves(command, name=""):
        for own, inner in getattr(command, "commands", {}).items():
            yield from leaves(inner, f"{name} {own}".strip())
        if name and command.params:
            yield name, command

    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    for name, command in leaves(get_command(app)):
        (usage,) = re.findall(rf"^offnormal {name} .*(?:\n +.*)*", reference, re.MULTILINE)
        options = {min(one.opts, key=len) for one in command.params if one.opts[0].startswith("-")}
        assert set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", usage)) == options, name
