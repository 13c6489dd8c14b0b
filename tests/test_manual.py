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
from markdown.extensions.toc import slugify

import offnormal as package
from offnormal import estimators
from offnormal.method.settings import ChannelSettings, FitSettings
from offnormal.reader import ReadSettings
from rigs import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^( *)```(sh|python)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)

# What a page tells its reader that the examples will print.
PROMISED = {
    "example.md": [r"still open +process_fault +\w+ +fouling", "No fault found"],
    "gas-array.md": [r"Backed .* R13 and R14", r"\n1 fault event", r"04:00.* R3: stuck", "sensor_fault R3 stuck"],
    "papers.md": ["cstr/tuned/dmca-bigrun/seed-0"],
}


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
    for promise in PROMISED.get(page.name, ()):
        assert re.search(promise, done.stdout), done.stdout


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


def test_the_reference_pages_are_those_of_the_help_and_the_docstrings():
    for file, text in reference.pages().items():
        assert (ROOT / "docs" / file).read_text(encoding="utf-8") == text, f"{file} is out of date: run make docs"


def test_the_reference_has_every_name_that_the_packages_offer():
    shown = {name for names in reference.PUBLIC.values() for name in names}
    for module in (package, estimators):
        assert {f"{module.__name__}:{name}" for name in module.__all__} <= shown


def test_the_examples_of_the_docstrings_run(demo, tmp_path):
    """As the reference shows them, each with its own imports. A process of their own keeps what they register."""
    shutil.copytree(demo, tmp_path / "demo")
    examples = re.findall(r"```pycon\n(.*?)```", reference.pages()["python.md"], re.DOTALL)
    files = [tmp_path / f"example-{number}.txt" for number in range(len(examples))]
    for file, example in zip(files, examples, strict=True):
        file.write_text(example, encoding="utf-8")
    command = [sys.executable, "-m", "doctest", *files]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)
    assert files and done.returncode == 0, done.stdout + done.stderr


def test_the_settings_page_names_every_setting():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    only_in_python = {"checkpoints", "progress"}
    for kind in (ReadSettings, FitSettings, ChannelSettings):
        for name in kind.model_fields.keys() - only_in_python:
            assert re.search(rf"`{name}`|\[fit\.{name}\b", page), name


def test_the_readme_s_figures_of_the_papers_are_those_of_their_pages():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    lines = re.findall(r"^\| (DMCA-BiGRUN|MAM-Net), (.*)", readme, re.MULTILINE)
    assert len(lines) == 4
    for network, line in lines:
        paper, printed, tuned, false_alarms = map(re.escape, re.findall(r"\d+\.\d\d", line))
        page = (ROOT / f"docs/{network.lower()}.md").read_text(encoding="utf-8")
        assert re.search(rf"printed .*{printed} \({paper}\).*\n.*tuned .*{tuned} \({paper}\).* {false_alarms} ", page)


def test_the_links_of_the_readme_and_the_changelog_lead_to_headings():
    """MkDocs checks those within the manual."""
    text = "".join((ROOT / file).read_text(encoding="utf-8") for file in ("README.md", "CHANGELOG.md"))
    for file, anchor in re.findall(r"\]\(([\w/.-]+)#?([\w-]*)\)", text):
        assert (ROOT / file).is_file(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", (ROOT / file).read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [slugify(heading, "-") for heading in headings], f"{file}#{anchor}"
