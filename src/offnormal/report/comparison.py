"""A comparison of two models, and what a model accepted, in words and as a page."""

from collections.abc import Iterable, Mapping
from typing import Any

from offnormal.report.findings import Banner
from offnormal.report.page import render
from offnormal.report.words import acceptance, count, listing, number, percent

SIDES = ("old", "new")
Record = Mapping[str, Any]
# Smaller differences than these are no reason to prefer a model. Each is a share of the rows that it is about.
FALSE_ALARMS, DETECTION, JUDGED = 0.01, 0.05, 0.05


def verdict(comparison: Record) -> Banner:
    """Which model to use, by what the two make of the data."""
    old, new = comparison["old"], comparison["new"]
    gains, losses = _gains_and_losses(old, new)
    figures = {"detection": "Detection", "false_alarms": "False alarms"}
    figures = {name: title for name, title in figures.items() if None not in (old[name], new[name])}
    sentences = [
        f"{title}: {percent(new[name], 1)} with the new model, and {percent(old[name], 1)} with the old."
        for name, title in (figures or {"alarmed": "Judged rows in alarm"}).items()
    ]
    if duller := [one["channel"] for one in comparison["channels"] if one["duller"]]:
        sentences.append(f"The old model sees smaller changes in {listing(duller, 12)}.")
    if not figures:
        more = (new["alarmed"] or 0) - (old["alarmed"] or 0)
        alarms = "about as much" if abs(more) <= FALSE_ALARMS else "more" if more > 0 else "less"
        sentences.append("Give labels to learn whether those alarms are right.")
        return Banner("caution", f"Without labels: the new model {listing([f'alarms {alarms}', *losses])}", sentences)
    if len(figures) == 1:
        lacking = "healthy, so false alarms were" if "detection" in figures else "faulty, so detection was"
        sentences.append(f"No judged row is labelled {lacking} not tested.")
    if losses and gains:
        return Banner("caution", f"The new model {listing(losses)}, but {listing(gains)}", sentences)
    if losses:
        return Banner("process_fault", f"The new model is worse: it {listing(losses)}", sentences)
    if gains:
        return Banner("normal", f"The new model is better: it {listing(gains)}", sentences)
    return Banner("caution", "The two models do about as well on this data", sentences)


def _gains_and_losses(old: Record, new: Record) -> tuple[list[str], list[str]]:
    """A model that alarms at random also detects faults, so detection counts only beyond the change in false alarms."""
    false, detection = (
        0.0 if None in (old[name], new[name]) else new[name] - old[name] for name in ("false_alarms", "detection")
    )
    judged = new["judged_rows"] / max(new["rows"], 1) - old["judged_rows"] / max(old["rows"], 1)
    gains = {
        "raises fewer false alarms": false < -FALSE_ALARMS,
        "detects more": detection - max(false, 0) > DETECTION,
    }
    losses = {
        "raises more false alarms": false > FALSE_ALARMS,
        "detects less": detection - min(false, 0) < -DETECTION,
        "judges fewer rows": judged < -JUDGED,
    }
    return [text for text in gains if gains[text]], [text for text in losses if losses[text]]


def overview(comparison: Record) -> list[tuple[str, ...]]:
    """A title, and the old and the new model's answer."""
    labelled = any(comparison[side][name] is not None for side in SIDES for name in ("detection", "false_alarms"))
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
            "the old model was sharper" if one["duller"] else "",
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
        verdict=verdict(comparison),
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
        **({"Detection, of the faulty rows": percent(model["detection"], 1)} if labelled else {}),
        **({"False alarms, of the healthy rows": percent(model["false_alarms"], 1)} if labelled else {}),
        "False alarms, of the fit's held-out rows": percent(model["held_out_false_alarms"], 1),
    }
