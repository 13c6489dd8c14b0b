"""A unit beside its sisters. Its own model cannot see what was already wrong when it was fitted; they can.

A unit that works harder runs hotter, so units are compared only in those bands of the load that they share.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from offnormal.core.run import Array, Schema, overflowed
from offnormal.report.words import number

ROWS = 150  # of each unit
FEWEST = 3  # units, for of two neither is the odd one; and rows of a unit in a band
LOADS, BANDS = 3, 10  # channels that are tried as the load; and equal bands of its range
ALIKE, DEPARTS = 2.0, 5.0  # standard deviations, of the load and of a channel; a handful of units give only a rough one
FLOOR = 0.2  # of a channel's whole spread: sound sisters differ a little, as their sensors do
MAD = 1.4826  # standard deviations in the median absolute deviation of a normal distribution

Profile: TypeAlias = dict[str, Any]  # the `inputs`, and some `readings` of each channel


def profile_of(rows: Array, schema: Schema) -> Profile:
    """From a sample of a unit's running rows."""
    rows = np.where(overflowed(rows[:ROWS]), np.nan, rows[:ROWS])
    readings = {
        name: own for name, own in zip(schema.channels, rows.T.tolist(), strict=True) if name not in schema.states
    }
    return {"inputs": [name for name in schema.inputs if name in readings], "readings": readings}


def departures(profiles: Mapping[str, Profile]) -> dict[str, str]:
    """The units that depart, each with a phrase on its farthest channel. Sisters have the same channels."""
    families, found = defaultdict(list), dict[str, str]()
    for asset, profile in profiles.items():
        if len(next(iter(profile.get("readings", {}).values()), ())) >= FEWEST:
            families[tuple(sorted(profile["readings"]))].append(asset)
    for channels, family in families.items():
        if len(family) < FEWEST:
            continue
        samples = [np.array([profiles[unit]["readings"][name] for name in channels], float).T for unit in family]
        inputs = np.isin(channels, [name for unit in family for name in profiles[unit]["inputs"]])
        if not (compared := [_at_like_load(samples, load) for load in _loads(samples, inputs)]):
            continue
        # The load may itself be what is wrong, so most of the channels that stand for it must agree.
        middle = pl.all().sort_by("far").get((pl.len() - 1) // 2)
        agreed = pl.concat(compared).group_by("unit", "channel").agg(middle).filter(pl.col("far") > DEPARTS)
        for unit, j, _, level, usual in agreed.sort("far").iter_rows():
            if not inputs[j]:
                reads = f"reads {number(level, 4)}, and its sisters {number(usual, 4)}"
                found[family[unit]] = f"{channels[j]} {reads} at a like load"
    return found


def _loads(samples: list[Array], inputs: Array) -> list[int]:
    """The channels that the others follow most closely: among the inputs, if any of them varies."""
    rows = np.ma.masked_invalid(np.concatenate(samples))
    spread = rows.std(axis=0).filled(0)
    scaled = ((rows - rows.mean(axis=0)) / spread).filled(0)
    correlation, varied = np.abs(scaled.T @ scaled).sum(axis=0), spread > 0
    candidates = varied & inputs if (varied & inputs).any() else varied
    return [int(j) for j in np.argsort(-correlation, kind="stable") if candidates[j]][:LOADS]


def _at_like_load(samples: list[Array], load: int) -> pl.DataFrame:
    """For each `unit` and `channel`, in its median band: how `far` it is off, its `level`, and the `usual` one."""
    rows, units = np.concatenate(samples), np.repeat(np.arange(len(samples)), list(map(len, samples)))
    low, high = np.nanpercentile(rows[:, load], [1, 99])
    bands = np.digitize(rows[:, load], np.linspace(low, high, BANDS + 1)[1:-1])
    row, channel = np.nonzero(np.isfinite(rows + rows[:, [load]]))
    cells = pl.DataFrame({"unit": units[row], "band": bands[row], "channel": channel, "reading": rows[row, channel]})
    reading, level, usual, far, sisters = *map(pl.col, ("reading", "level", "usual", "far")), ("band", "channel")
    between = MAD * (level - usual).abs().median().over(sisters)
    within = pl.max_horizontal(pl.median("spread").over(sisters), FLOOR * pl.median("whole").over(sisters))
    scale = (between**2 + within**2).sqrt()
    levels = (
        cells.with_columns(whole=reading.std().over("unit", "channel"))
        .group_by("unit", *sisters)
        .agg(pl.first("whole"), level=reading.median(), spread=reading.std(), rows=pl.len())
        .filter(pl.col("rows") >= FEWEST)
        .filter(pl.len().over(sisters) >= FEWEST)
        .with_columns(usual=level.median().over(sisters))
        .with_columns(far=pl.when(scale > 0).then((level - usual).abs() / scale).otherwise(0.0))
    )
    alike = levels.filter(pl.col("channel") == load, far <= ALIKE)
    levels = levels.filter(pl.col("channel") != load).join(alike, on=("unit", "band"), how="semi")
    return levels.group_by("unit", "channel").agg(pl.col("far", "level", "usual").sort_by(far).get((pl.len() - 1) // 2))
