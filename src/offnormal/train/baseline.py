"""The healthy baseline, from healthy rows alone."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import binary_dilation, binary_propagation

from offnormal.core.run import Array
from offnormal.method.baseline import FARTHEST, Baseline, Residuals
from offnormal.method.linear import BLOCKS, views
from offnormal.train.limits import WANDERS, drift, limits, strange
from offnormal.train.modes import find_modes
from offnormal.train.relations import FOLDS, fit_relation, given_the_rest, in_folds, news

TOLERANCE = 1.1  # a relation must clearly beat a stiffer one: those that barely help are often chance
HELD = 0.7  # a channel with news in fewer rows than this holds its value, and has no dynamics to learn
FINEST = 0.01  # of a channel's standard deviation: no relation is trusted beyond that


@dataclass(frozen=True)
class FittedBaseline:
    """A baseline, and how the healthy rows fared when held out."""

    baseline: Baseline
    trusted: Array  # (healthy rows,) bool
    held_out: Residuals  # of the trusted rows
    scores: Array  # of the trusted rows, by limits that the other folds set
    wandering: Array  # (channels,) bool


def fit_baseline(values: Array, fresh: Array, inputs: Array, rate: float) -> FittedBaseline:
    """Learn each mode's relations, leave out the stretches that break them, and set limits for a false alarm `rate`."""
    seen = ~np.isnan(values)
    judged = ~inputs & (seen.sum(axis=0) >= 20)
    scaled = _completed((values - (scaling := _scaling(values))[0]) / scaling[1])
    mode, trusted = find_modes(scaled, inputs), np.ones(len(values), bool)
    for m in range(mode.max() + 1):
        rows = scaled[mode == m]
        misses = fit_relation(rows, in_folds(len(rows)), given_the_rest(len(inputs)), TOLERANCE).held_out
        trusted[mode == m] = ~strange(misses, judged) if judged.any() else True
    changes = binary_dilation((np.diff(mode, prepend=mode[0]) != 0) & ~fresh)
    trusted |= binary_propagation(changes & ~trusted, mask=~trusted)  # the way between two modes is no bad stretch

    fresh = (fresh | np.diff(trusted, prepend=False))[trusted]
    values, seen, mode = values[trusted], seen[trusted], mode[trusted]
    mean, scale = _scaling(values)
    scaled = _completed((values - mean) / scale)
    past, moving = views(scaled, fresh), news(scaled) > HELD
    level, jitter = np.empty_like(scaled), np.empty_like(scaled)
    parts, fold = [], np.empty(len(mode), int)
    for m in range(mode.max() + 1):
        rows = mode == m
        fold[rows] = in_folds(rows.sum())
        *static, level[rows] = _level(scaled[rows], seen[rows])
        *dynamic, jitter[rows] = _jitter(past[rows], seen[rows], moving)
        parts.append((*static, *dynamic))

    def limited(kept: Array) -> Baseline:
        by_mode = [limits(level[kept & (mode == m)], jitter[kept & (mode == m)], rate) for m in range(len(parts))]
        level_limits, jitter_limits = (np.where(judged, one, np.inf) for one in zip(*by_mode, strict=True))
        reach = np.where(judged | inputs, [scaled.min(axis=0), scaled.max(axis=0)], [[-FARTHEST], [FARTHEST]])
        relations = (np.array(one, np.float32) for one in zip(*parts, strict=True))
        return Baseline(mean, scale, *relations, level_limits, jitter_limits, reach)  # type: ignore[call-arg, arg-type]

    held_out, scores = Residuals(scaled, level, jitter, mode), np.empty(len(mode))
    for f in range(FOLDS):
        unseen = limited(fold != f)
        scores[fold == f] = unseen.score(
            unseen.start(), Residuals(*(one[fold == f] for one in held_out)), fresh[fold == f]
        )
    baseline = limited(fold >= 0)
    calm = float(np.quantile(baseline.score(baseline.start(), held_out, fresh), 0.8))
    return FittedBaseline(replace(baseline, calm=calm), trusted, held_out, scores, judged & (drift(level) > WANDERS))


def _scaling(values: Array) -> tuple[Array, Array]:
    """Means and standard deviations. A constant's scale is a hundredth of its value, or of 1."""
    known = np.ma.masked_invalid(values)
    mean, spread = known.mean(axis=0).filled(0.0), known.std(axis=0).filled(0.0)
    return mean, np.where(known.ptp(axis=0).filled(0.0) > 0, spread, np.maximum(np.abs(mean), 1.0) / 100)


def _completed(scaled: Array) -> Array:
    """Gaps filled from the other channels, by three rounds of expectation and maximisation."""
    missing = np.isnan(scaled)
    rows = np.nan_to_num(scaled).astype(np.float32, order="C")
    patterns: dict[bytes, list[int]] = {}
    for t in np.flatnonzero(missing.any(axis=1)).tolist():
        patterns.setdefault(missing[t].tobytes(), []).append(t)
    for _ in range(3 if patterns else 0):
        precision = np.linalg.inv(rows.T.astype(float) @ rows / len(rows) + 0.01 * np.eye(rows.shape[1]))
        for at in patterns.values():
            gaps = missing[at[0]]
            rows[np.ix_(at, gaps)] -= np.linalg.solve(precision[np.ix_(gaps, gaps)], precision[gaps] @ rows[at].T).T
    return rows


def _level(scaled: Array, seen: Array) -> tuple[Array, Array, Array]:
    """Weights, offsets and held-out residuals of each reading given the others."""
    weights, offsets, held_out = fit_relation(scaled, in_folds(len(scaled)), given_the_rest(seen.shape[1]), TOLERANCE)
    spread = np.maximum(np.sqrt((held_out**2 * seen).sum(axis=0) / seen.sum(axis=0).clip(1)), _finest(scaled))
    return weights[-1] / spread[:, None], offsets[-1] / spread, held_out * seen / spread


def _jitter(past: Array, seen: Array, moving: Array) -> tuple[Array, Array, Array, Array]:
    """Likewise given the recent past too, with the leak. All is relative to the slow means, so that no level counts."""
    count = len(moving)
    blocks = past.reshape(len(past), BLOCKS, count)
    steps = blocks[:, [0, 1, 3]] - blocks[:, 2:3]
    steps[:, :2, ~moving] = 0
    relation = fit_relation(steps.reshape(len(past), -1), in_folds(len(past)), given_the_rest(count), TOLERANCE)
    sizes = np.abs(relation.held_out)
    usual = np.maximum((sizes * seen).sum(axis=0) / seen.sum(axis=0).clip(1), _finest(blocks[:, 3]))
    last, before, now = (relation.weights[-1] / usual[:, None]).reshape(count, 3, count).transpose(1, 0, 2)
    weights = np.concatenate([last, before, -last - before - now, now], axis=1)
    leak = (2 * (np.abs(last) + np.abs(before) + np.abs(now)) * steps[:, 2].std(axis=0)) ** 2
    return weights, relation.offsets[-1] / usual, leak, (sizes / usual - 1) * seen


def _finest(scaled: Array) -> Array:
    """The least spread to credit each channel with. A constant has shown none, and is given its whole scale."""
    return np.where(np.ptp(scaled, axis=0) > 0, FINEST, 1.0)
