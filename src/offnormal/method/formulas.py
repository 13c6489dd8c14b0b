"""A formula's text to its steps. Names are found first, since they may hold any sign; Python's parser does the rest."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from offnormal.core.errors import InputError
from offnormal.core.formula import COMPARISONS, FUNCTIONS, UNARY, Formula
from offnormal.core.run import Schema
from offnormal.reader import channel_key, match, split_unit

LONGEST = 1000  # characters
_QUOTED = re.compile(r"(['\"])(.*?)\1")
_SYMBOL = re.compile(
    rf"(?i)(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|and|or|not|{'|'.join(FUNCTIONS)})(?!\w)|[<>=!]=|\*\*|[-+*/^(),<>=]"
)
_PYTHON = {"=": "==", "^": "**"}
_SIGNS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^", ast.And: "and", ast.Or: "or",
    ast.Gt: ">", ast.GtE: ">=", ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip
Step = int | float | str


def parse(text: str, schema: Schema, setting: str, test: bool) -> Formula:
    """A `test` is true or false, as `Fan speed > 0.2 and Pump == ON` is. Any other formula is a number."""
    if len(text) > LONGEST:
        raise InputError(f"{setting} has over {LONGEST:,} characters. Shorten it with calculated channels.")
    kind, example = ("a comparison", "Fan speed > 0.2") if test else ("arithmetic", "(Outlet - Inlet) * Flow")
    wrong = f"{setting} {text!r} is not {kind}. Write it like {example!r}."
    if test and not re.search("[<>=]", text):
        raise InputError(wrong)
    source = " ".join(_words(text, schema, setting))
    try:
        formula = Formula(text, tuple(_steps(ast.parse(source, mode="eval").body, test)))
    except (SyntaxError, RecursionError, MemoryError):  # the last two from brackets nested too deeply
        raise InputError(wrong) from None
    if not formula.channels:
        raise InputError(f"{setting} {text!r} names no channel. Put a name that is a number in quotes.")
    return formula


def with_calculated(schema: Schema, formulas: Mapping[str, str]) -> Schema:
    """With these channels after the others. Each may use those before it."""
    for name, text in formulas.items():
        if not channel_key(name) or match(schema.channels, [name]) != [None]:
            raise InputError(f"A calculated channel needs a name of its own, and {name!r} is not one. Rename it.")
        calculated = schema.calculated | {name: parse(text, schema, f"The formula of {name!r}", test=False)}
        units = schema.units | ({name: unit} if (unit := split_unit(name)[1]) else {})
        schema = replace(schema, channels=(*schema.channels, name), units=units, calculated=calculated)
    return schema


def find_channel(name: str, schema: Schema, setting: str) -> int:
    """The place of a channel that a setting names."""
    (place,) = match(schema.channels, [name.strip()])
    if place is None:
        listed = ", ".join(schema.channels[:20]) + (", ..." if len(schema.channels) > 20 else "")
        raise InputError(f"{setting} names {name.strip()!r}, which is not a channel. The channels are {listed}.")
    return place


def quoted(name: str) -> str:
    """A channel's name as a formula can hold it, whatever signs it has."""
    return f'"{name}"' if "'" in name else f"'{name}'"


def _words(text: str, schema: Schema, setting: str) -> list[str]:
    """As Python would spell them, with `c3` for the channel in place 3."""
    words, rest = list[str](), text.strip()
    names = [*schema.channels, *(split_unit(name)[0] for name in schema.channels)]
    while rest:
        compared = len(words) > 1 and words[-1] in COMPARISONS and words[-2][0] == "c"
        states = schema.states.get(schema.channels[int(words[-2][1:])], ()) if compared else ()
        quoted, symbol = _QUOTED.match(rest), _SYMBOL.match(rest)
        word = quoted[2] if quoted else _longest(rest, states)
        if channel_key(word) in (keys := list(map(channel_key, states))):
            size, spelled = quoted.end() if quoted else len(word), repr(float(keys.index(channel_key(word))))
        elif symbol and not _is_name(_longest(rest, names), symbol[0], rest, first=not words):
            size, spelled = symbol.end(), _PYTHON.get(symbol[0], symbol[0].lower())
            spelled = repr(float(spelled)) if spelled[0] in ".0123456789" else spelled
        else:
            name = quoted[2] if quoted else _longest(rest, names) or re.split(r"[-+*/^)<>=!,]| and | or ", rest)[0]
            if states and match(schema.channels, [name.strip()]) == [None]:
                raise InputError(f"{setting} {text!r} must compare with a number or one of {', '.join(states)}.")
            size, spelled = quoted.end() if quoted else len(name), f"c{find_channel(name or rest, schema, setting)}"
        words.append(spelled)
        rest = rest[size or len(rest) :].lstrip()
    return words


def _is_name(name: str, symbol: str, rest: str, first: bool) -> bool:
    """The longer wins. A channel may be called `max` or `7`, where no function or number could stand."""
    after = rest[len(symbol) :].lstrip()[:1]
    misplaced = after != "(" if symbol.lower() in FUNCTIONS else first and after in tuple("<>=!")
    return len(name) > len(symbol) or (name == symbol and misplaced)


def _longest(text: str, names: Sequence[str]) -> str:
    """The longest start of the text that is one of these names, and does not end within a word."""
    keys = set(map(channel_key, names))
    starts = (text[: found.end()] for found in re.finditer(r"\w+|\S", text) if keys)
    return max(
        (start for start in starts if {channel_key(start), channel_key(split_unit(start)[0])} & keys), default=""
    )


def _steps(node: ast.expr, test: bool) -> Iterator[Step]:
    match node, test:
        case ast.BoolOp(sign, parts), True:
            yield from _joined([list(_steps(part, True)) for part in parts], _SIGNS[type(sign)])
        case ast.UnaryOp(ast.Not(), part), True:
            yield from (*_steps(part, True), "not")
        case ast.Compare(left, signs, rights), True:  # `1 < a < 2` is two
            sides = [list(_steps(part, False)) for part in (left, *rights)]
            yield from _joined([[*sides[i], *sides[i + 1], _SIGNS[type(one)]] for i, one in enumerate(signs)], "and")
        case ast.BinOp(left, sign, right), False:
            yield from (*_steps(left, False), *_steps(right, False), _SIGNS[type(sign)])
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, part), False:
            yield from (*_steps(part, False), *["negative"] * isinstance(sign, ast.USub))
        case ast.Call(ast.Name(name), [part], []), False if name in UNARY:
            yield from (*_steps(part, False), name)
        case ast.Call(ast.Name("min" | "max" as name), [_, _, *_] as parts, []), False:
            yield from _joined([list(_steps(part, False)) for part in parts], name)
        case ast.Name(name), False if name[0] == "c":
            yield int(name[1:])
        case ast.Constant(float(number)), False:
            yield number
        case _:
            raise SyntaxError


def _joined(parts: list[list[Step]], sign: str) -> list[Step]:
    return parts[0] + [step for part in parts[1:] for step in (*part, sign)]
