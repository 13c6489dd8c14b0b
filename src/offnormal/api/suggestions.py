"""A settings file to start from."""

from collections.abc import Callable, Iterable
from pathlib import Path
from textwrap import wrap
from typing import Any

import tomlkit

from offnormal.api.settings import read_table, settle
from offnormal.core.run import Run
from offnormal.core.text import printable
from offnormal.method.settings import FitSettings
from offnormal.method.suggest import Suggestion, suggest

HEADING = "What offnormal would choose for this history. Check each setting, and give the file to fit with --config."
SIGNATURE = """
# To name a fault without an example, list the channels that it raises or lowers:
# [fit.signature.fouling]
# up = ["Approach", "Condenser pressure"]
"""
WIDTH = 100


def suggested_settings(read: Callable[[], Iterable[Run]], config: Path | None) -> str:
    """As TOML, with each reason in a comment. The `[read]` and `[fit]` settings of `config` stay as they are."""
    suggestions = suggest(read, settle(FitSettings, "fit", config, {}))
    given = tomlkit.parse(config.read_text(encoding="utf-8-sig")).unwrap() if config else {}
    document = tomlkit.document().add(tomlkit.comment(HEADING))
    document.update({"fit": {}} | {name: given[name] for name in ("read", "fit") if name in given})
    for one in suggestions:
        _add(document["fit"], one)
    return tomlkit.dumps(document) + ("" if "signature" in read_table(config, "fit") else SIGNATURE)


def _add(table: Any, one: Suggestion) -> None:
    *tables, key = one.path
    for depth, name in enumerate(tables, 1):
        table = table.setdefault(name, tomlkit.table(is_super_table=depth < len(tables)))
    if key == "omit":
        stretch = tomlkit.table()
        _explain(stretch, one.reason)
        stretch.update(one.value)
        table.setdefault(key, tomlkit.aot()).append(stretch)
    elif key not in table:
        _explain(table, one.reason)
        table[key] = one.value


def _explain(table: Any, reason: str) -> None:
    for line in wrap(printable(reason), WIDTH):
        table.add(tomlkit.comment(line))
