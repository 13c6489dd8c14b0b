"""The shell of every page: one file, with its styles and scripts inside."""

import json
import shutil
from functools import partial
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from offnormal.core.files import replacing
from offnormal.report import words

STATIC = Path(__file__).with_name("static")
PLOTLY = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))

_templates = Environment(
    loader=PackageLoader("offnormal.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.policies["json.dumps_function"] = partial(json.dumps, separators=(",", ":"), allow_nan=False)
_templates.policies["json.dumps_kwargs"] = {}
_templates.globals.update(STATIC=STATIC, PLOTLY=PLOTLY, embed=lambda path: Markup(path.read_text(encoding="utf-8")))
_templates.filters.update(
    spoken=words.spoken,
    number=words.number,
    percent=words.percent,
    counted=words.count,
    listing=words.listing,
    with_unit=words.with_unit,
    moment=words.moment,
    duration=words.duration,
    acceptance=words.acceptance,
    diagnosis=words.diagnosis,
    diagnoses=words.diagnoses,
    worst_first=words.worst_first,
)


def share_plotly(folder: Path) -> None:
    """Put the copy of Plotly into `folder` that the shared pages in its subfolders load."""
    with replacing(folder / PLOTLY.name) as scratch:
        shutil.copyfile(PLOTLY, scratch)


def render(
    template: str, *, title: str, kind: str = "", plots: bool = False, shared: bool = False, **context: Any
) -> str:
    """Fill a template that extends base.html. `plots` embeds Plotly, 5 MB, unless it is `shared`."""
    shell = {"title": title, "kind": kind, "plots": plots, "shared": shared, "version": version("offnormal")}
    return _templates.get_template(template).render(context | shell)
