"""Taught rows to trees or a network, which vote for health, each taught fault and, last, an unknown fault.

Nobody has examples of an unknown fault, so they are made up: taught rows with their channels shuffled. They are as
large and as rough as real faults, but show in other places. A row must then be like a fault's own examples to get its
votes, and not merely less like the others.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.learn.examples import MOST_ROWS, TaughtRows
from offnormal.method.name.features import PEAK, READING, RESIDUAL, SIGNALS
from offnormal.method.name.forest import Forest, grow
from offnormal.method.name.network import NetworkVoter
from offnormal.method.predict.regression import FOLDS

TREES = 100  # of the model; a quarter as many vote on each fold
WINDOW = 64  # rows of each made-up example for a network
VALIDATION = 2  # the fold on which a network stops early

# Signals, fresh rows, labels, the rows to learn and those to validate on; to a network and its learning curve.
VoterTrainer = Callable[[Array, Array, Array, Array, Array], tuple[NetworkVoter, list[dict[str, float]]]]


class Voted(NamedTuple):
    voter: Forest | NetworkVoter
    votes: Array  # (rows, classes + 1) for rows that it did not learn; NaN for the others
    curve: list[dict[str, float]]


def learn_trees(examples: TaughtRows, seed: int) -> Voted:
    rng, means, channels = np.random.default_rng(seed), examples.means, examples.values.shape[1]
    unknown, own = len(examples.counts), len(examples.features.spans) * SIGNALS * channels
    # Trees draw their features by chance, and the few that pool all channels must be drawn too.
    columns = np.concatenate([np.arange(own), np.tile(np.arange(own, means.shape[1]), max(channels // SIGNALS, 1))])

    def forest(rows: Array, trees: int) -> Forest:
        made_up = means[rows[examples.label[rows] > 0][::2]]
        made_up[:, :own] = _shuffled(made_up[:, :own], channels, rng)
        label = np.concatenate([examples.label[rows], np.full(len(made_up), unknown)])
        grown = grow(np.concatenate([means[rows], made_up])[:, columns], label, unknown + 1, trees, seed)
        return replace(grown, feature=np.where(grown.feature < 0, -1, columns[grown.feature]).astype(np.int32))

    rows, votes = examples.thinned(), np.zeros((len(means), unknown + 1))
    for f in range(FOLDS):
        held = examples.fold == f
        if held.any() and (rest := rows[~held[rows]]).size:
            votes[held] = forest(rest[:: 1 + len(rest) // (2 * MOST_ROWS)], TREES // FOLDS).tally(means[held])
    return Voted(forest(rows, TREES), votes, [])


def learn_network(examples: TaughtRows, trainer: VoterTrainer, seed: int) -> Voted:
    """It reads each channel's reading and residual. The made-up windows follow the real rows, and their ends count."""
    rng, rows, channels = np.random.default_rng(seed), examples.thinned(), examples.values.shape[1]
    signals, unknown = examples.seen.signals, len(examples.counts)
    sources = rng.choice(rows[examples.label[rows] > 0], 2 * len(rows) // unknown)
    windows = signals[(sources[:, None] + np.arange(1 - WINDOW, 1)).clip(0), : 2 * channels]
    made_up = _shuffled(windows.reshape(len(sources), -1), channels, rng, [READING, RESIDUAL])
    made_up = made_up.reshape(-1, 2 * channels)

    inputs = np.concatenate([signals[:, : 2 * channels], made_up])
    fresh = np.concatenate([examples.fresh, np.zeros(len(made_up), bool)])
    label = np.concatenate([examples.label, np.full(len(made_up), unknown)])
    ends = np.concatenate([rows, len(signals) + np.arange(WINDOW - 1, len(made_up), WINDOW)])
    held = examples.fold[np.concatenate([rows, sources])] == VALIDATION
    learned = ~held | ~np.isin(label[ends], label[ends[~held]])
    network, curve = trainer(inputs, fresh, label, ends[learned], ends[held])
    votes = network.vote(network.start(), signals, examples.means, examples.fresh)[0]
    votes[examples.fold != VALIDATION] = np.nan
    return Voted(network, votes, curve)


def _shuffled(examples: Array, channels: int, rng: np.random.Generator, signals: list[int] | None = None) -> Array:
    """Each example with its channels in another order, and either way up. Its columns cycle through `signals`."""
    signed = np.isin(signals or range(SIGNALS), (READING, RESIDUAL, PEAK))[:, None]
    planes = examples.reshape(len(examples), examples.shape[1] // (len(signed) * channels), len(signed), channels)
    order = rng.random((len(examples), 1, 1, channels)).argsort()
    signs = np.where(signed & (rng.random(order.shape) < 0.5), -1, 1).astype(np.float32)
    return (np.take_along_axis(planes, order, axis=-1) * signs).reshape(examples.shape)
