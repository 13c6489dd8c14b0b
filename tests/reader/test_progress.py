"""Long work shows its progress where there is no terminal."""

import re
import time

from offnormal.cli import terminal


def test_a_log_is_told_how_far_the_work_is(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "LOG_FIRST", 0.01)
    told = ""
    with terminal.progress_bar("Reading") as progress:
        progress(0.25)
        while "%" not in (told := told + capsys.readouterr().err):
            time.sleep(0.01)
    assert re.search(r"^Reading: 25% after \d+ s$", told, re.MULTILINE)


def test_short_work_says_nothing(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "LOG_FIRST", 3600)
    with terminal.progress_bar("Reading") as progress:
        progress(1.0)
    assert capsys.readouterr() == ("", "")
