"""Writes docs/commands.md from the commands' help, and docs/python.md from the docstrings: `make docs`.

The pages are kept in the repository as plain Markdown, so that they can be read without building the manual.
"""

import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, get_args, get_origin, get_type_hints

import griffe
from typer.main import get_command

from offnormal.cli import app

DOCS = Path(__file__).parents[1] / "docs"
NOTE = "<!-- `make docs` writes this page. Change the help or the docstrings in the source, or rigs/reference.py. -->"

COMMANDS = """# Commands

Look up a command's arguments here, or run `offnormal COMMAND --help`. `offnormal --version` prints the version.
[Files and conventions](reference.md) says what holds for all commands. `-o` can also be written `--output`."""

PYTHON = """# Python

Look up a function or a class here. The examples run in the folder in which you ran `offnormal demo -o demo`, and
[Settings](settings.md) lists the keywords for reading and fitting."""

# Each section's names, as "module:name", with the members of a class that are shown.
PUBLIC: dict[str, dict[str, str]] = {
    "Read, fit and load": {"offnormal:read": "", "offnormal:fit": "", "offnormal:load": ""},
    "Models and monitors": {
        "offnormal:Model": "channels classes summary diagnose evaluate accept monitor save",
        "offnormal:Monitor": "event expected repaired dropped update flush accept",
    },
    "Results and errors": {
        "offnormal:Diagnosis": "rows events notices expected repaired ageing corrected typed plot html",
        "offnormal:Evaluation": "plot",
        "offnormal.core.verdict:Event": "",
        "offnormal.core.run:Run": "",
        "offnormal:InputError": "",
        "offnormal:NoNewRows": "",
    },
    "scikit-learn estimators": {
        "offnormal.estimators:FaultDetector": "fit predict score_samples decision_function",
        "offnormal.estimators:NetworkClassifier": "fit predict predict_proba contributions score",
        "offnormal.estimators:DMCABiGRUNClassifier": "",
        "offnormal.estimators:MAMNetClassifier": "",
    },
    "Networks": {
        "offnormal.nets:create": "",
        "offnormal.nets:register": "",
        "offnormal.nets:entry": "",
        "offnormal.nets:Recipe": "",
    },
    "Data sets and benchmarks": {
        "offnormal.datasets.catalog:load": "",
        "offnormal.datasets.chiller:simulate": "",
        "offnormal.datasets.cstr:simulate": "",
        "offnormal.datasets.injection:inject_windows": "",
        "offnormal.datasets.cycles:cut_cycles": "",
        "offnormal.datasets.cycles:paper_set": "",
        "offnormal.benchmarks.runner:run_benchmark": "",
    },
}


def pages() -> dict[str, str]:
    """The text of each generated page."""
    commands = [COMMANDS, *_commands(get_command(app), "offnormal")]
    python = [PYTHON]
    for section, names in PUBLIC.items():
        python.append(f"## {section}")
        for name, members in names.items():
            python += _public(name.replace(":", "."), resolve_name(name), members.split())
    return {"commands.md": _page(commands), "python.md": _page(python)}


def _page(paragraphs: Sequence[str]) -> str:
    return "\n\n".join([paragraphs[0], NOTE, *paragraphs[1:]]) + "\n"


def _table(heading: str, rows: Iterable[tuple[str, str]]) -> str:
    lines = [f"| `{name}` | {' '.join(meaning.split())} |" for name, meaning in rows]
    return "\n".join([f"| {heading} | Meaning |", "|---|---|", *lines])


def _commands(group: Any, prefix: str) -> Iterator[str]:
    """A section for each command of a group, and of the groups within it."""
    for word, command in group.commands.items():
        name = f"{prefix} {word}"
        if hasattr(command, "commands"):
            yield from _commands(command, name)
            continue
        required = [_spelled(one) for one in command.params if one.required]
        yield f"## {name}"
        yield f"```text\n{' '.join([name, *required])} [OPTIONS]\n```"
        yield command.help
        types = get_type_hints(command.callback)
        yield _table("Argument", ((_spelled(one), _explained(one, types[one.name])) for one in command.params))


def _spelled(parameter: Any) -> str:
    """An argument or an option, as it is typed."""
    if parameter.param_type_name == "argument":
        return parameter.name.upper() + ("..." if parameter.nargs == -1 else "")
    option = min(parameter.opts, key=len)
    return option if parameter.is_flag else f"{option} {parameter.metavar or parameter.name.upper()}"


def _explained(parameter: Any, annotation: Any) -> str:
    """Its help, its choices and its default."""
    sentences = [parameter.help]
    for kind in (annotation, *get_args(annotation)):
        if get_origin(kind) is Literal:
            sentences.append(f"One of {', '.join(f'`{choice}`' for choice in get_args(kind))}.")
    if parameter.default is not None and parameter.default is not False:
        sentences.append(f"Default: `{parameter.default}`.")
    return " ".join(sentences)


def _public(name: str, thing: Any, members: Sequence[str]) -> Iterator[str]:
    """A function, or a class with its properties and methods."""
    yield f"### {name}"
    if inspect.isfunction(thing):
        yield _signature(thing.__name__, thing)
    found = {member: getattr(thing, member) for member in members}
    properties = {member: one for member, one in found.items() if isinstance(one, property | cached_property)}
    yield from _docstring(thing)
    if properties:
        yield _table("Property", ((member, inspect.getdoc(one) or "") for member, one in properties.items()))
    for member, method in found.items():
        if member not in properties:
            yield f"#### {thing.__name__}.{member}"
            yield _signature(member, method)
            yield from _docstring(method)


def _signature(name: str, function: Any) -> str:
    """Without the types, which the table of parameters gives in words."""
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    plain = inspect.Signature([one.replace(annotation=one.empty) for one in parameters])
    spelled = re.sub(r"=([A-Z]\w*)\(.*\)(?=,)", r"=\1()", str(plain))  # a record's defaults would fill the line
    return f"```text\n{name}{spelled}\n```"


def _docstring(thing: Any) -> Iterator[str]:
    """Its sections, from the Google style to Markdown."""
    docstring = griffe.Docstring(inspect.getdoc(thing) or "")
    for section in docstring.parse("google", warnings=False, returns_multiple_items=False, returns_named_value=False):
        match section.kind.value:
            case "text":
                yield section.value
            case "parameters":
                yield _table("Parameter", ((one.name, one.description) for one in section.value))
            case "attributes":
                yield _table("Attribute", ((one.name, one.description) for one in section.value))
            case "returns":
                yield f"**Returns:** {section.value[0].description}"
            case _:
                yield f"```pycon\n{section.value.description}\n```"


if __name__ == "__main__":
    for file, text in pages().items():
        (DOCS / file).write_text(text, encoding="utf-8", newline="\n")
