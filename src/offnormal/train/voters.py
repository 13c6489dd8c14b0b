"""The voters: each is fitted on all it may see, and also gives votes for rows that it was not shown."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from offnormal.core.run import Array
from offnormal.core.training import Training
from offnormal.method.voters import SIGNALS, SPANS, Forest, Network, features, padded
from offnormal.train.relations import FOLDS

TREES = 120
MOST_ROWS = 4000  # of a class; neighbouring rows add little
VALIDATION = 2  # the fold on which a network stops early


def fit_forest(rows: Array, fresh: Array, label: Array, fold: Array, seed: int) -> tuple[Forest, Array]:
    """Extra trees, and each row's votes by trees that did not see its fold. Rows of fold -1 are not learned."""
    seen = features(rows, fresh, np.zeros((len(SPANS), rows.shape[1])))
    learned = _thinned(label, fold >= 0)
    votes = np.full((len(rows), label.max() + 1), np.nan)
    for f in range(FOLDS):
        held = (fold == f) | ((fold < 0) & (f == 0))
        others = learned[fold[learned] != f]
        votes[held] = _grown(seen[others], label[others], votes.shape[1], TREES // 2, seed).tally(seen[held])
    return _grown(seen[learned], label[learned], votes.shape[1], TREES, seed), votes


def fit_network(
    name: str, rows: Array, fresh: Array, label: Array, fold: Array, training: Training
) -> tuple[Network, Array, list[dict[str, float]]]:
    """A registered network, its votes for the validation rows (NaN for others), and its learning curve."""
    from offnormal import nets
    from offnormal.nets.examples import Examples
    from offnormal.nets.export import export
    from offnormal.nets.loop import train_network

    window, count = nets.entry(name, "process").window, rows.shape[1] // SIGNALS
    stacked, ends = padded(rows, fresh, np.zeros((window - 1, 2 * count), np.float32))
    shown, held = (
        Examples(stacked, label[at], ends=ends[at], length=window)
        for at in (_thinned(label, (fold >= 0) & (fold != VALIDATION)), _thinned(label, fold == VALIDATION))
    )
    trained = train_network(name, shown, held, classes=int(label.max()) + 1, training=training, balanced=True)
    example = stacked[ends[:: 1 + len(ends) // 8, None] + np.arange(1 - window, 1)].transpose(0, 2, 1)
    network = Network(export(trained.net, example), window)
    votes = network.vote(network.start(count), rows, fresh)[0]
    votes[fold != VALIDATION] = np.nan
    return network, votes, trained.epochs


def _thinned(label: Array, chosen: Array) -> Array:
    """The places of the chosen rows, evenly thinned to MOST_ROWS a class."""
    by_class = (np.flatnonzero(chosen & (label == k)) for k in range(label.max() + 1))
    return np.concatenate([at[:: 1 + len(at) // MOST_ROWS] for at in by_class])


def _grown(seen: Array, label: Array, classes: int, count: int, seed: int) -> Forest:
    model = ExtraTreesClassifier(count, min_samples_leaf=3, class_weight="balanced", random_state=seed, n_jobs=-1)
    trees = [one.tree_ for one in model.fit(seen, label).estimators_]
    # Trees grow depth first, so a left child is the next node.
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    nodes = [
        (
            tree.feature.clip(-1),
            tree.threshold,
            np.where(tree.feature < 0, model.classes_[tree.value[:, 0].argmax(axis=1)], tree.children_right + root),
        )
        for tree, root in zip(trees, roots, strict=True)
    ]
    kinds = (np.int32, np.float32, np.int32)
    feature, threshold, right = (
        np.concatenate(one).astype(kind) for one, kind in zip(zip(*nodes, strict=True), kinds, strict=True)
    )
    return Forest(roots, feature, threshold, right, classes)
