"""A comparison of two models, and what a model accepted, in words and as a page."""

from collections.abc import Iterable, Mapping
from typing import Any

from offnormal.report.page import render
from offnormal.report.words import acceptance, count, listing, number, percent

SIDES = ("old", "new")
Record = Mapping[str, Any]


def overview(comparison: Record) -> list[tuple[str, ...]]:
    """A title, and the old and the new model's answer."""
    labelled = any(comparison[side]["false_alarms"] is not None for side in SIDES)
    answers = [_answers(comparison[side], labelled) for side in SIDES]
    return [(title, *(one[title] for one in answers)) for title in answers[0]]


def origins(comparison: Record, side: str) -> list[str]:
    """The fit that a model came from, and then each accept."""
    model = comparison[side]
    fit = (
        f"Fitted by offnormal {model['version']} on {count(model['learned_rows'], 'row')} of {listing(model['runs'])}."
    )
    return [fit, *map(acceptance, model["accepted"])]


def sizes(channels: Iterable[Record]) -> list[tuple[str, ...]]:
    """A channel, its smallest lasting change that alarms in each model, and a warning."""
    return [
        (
            one["channel"],
            *("not judged" if one[side] is None else f"{number(one[side])} {one['unit']}".strip() for side in SIDES),
            "the old model was sharper" * one["duller"],
        )
        for one in channels
    ]


def comparison_page(comparison: Record, names: Mapping[str, str]) -> str:
    """`names` has the name of each side's file."""
    return render(
        "comparison.html",
        title=f"{names['old']} and {names['new']}",
        kind="Comparison",
        names=names,
        overview=overview(comparison),
        origins={side: origins(comparison, side) for side in SIDES},
        sizes=sizes(comparison["channels"]),
        events={side: comparison[side]["events"] for side in SIDES},
    )


def _answers(model: Record, labelled: bool) -> dict[str, str]:
    return {
        "Model": model["fingerprint"],
        "Rows judged": f"{model['judged_rows']:,} of {model['rows']:,}",
        "Events": f"{len(model['events']):,}",
        "Judged rows in alarm": percent(model["alarmed"], 1),
        **({"False alarms, of the healthy rows": percent(model["false_alarms"], 1)} if labelled else {}),
        "False alarms, of the fit's held-out rows": percent(model["held_out_false_alarms"], 1),
    }
