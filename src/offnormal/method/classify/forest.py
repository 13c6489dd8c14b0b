"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), which vote on the features."""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel

BATCH = 256  # rows that go down one tree together: it stays in the cache, and they take like paths


class Forest(NamedTuple):
    """Trees in flat arrays. A split's children stand next to it and at `right`; a leaf has `feature` -1."""

    roots: Array
    feature: Array
    threshold: Array
    right: Array  # for a leaf, its class
    classes: int

    def start(self) -> None:
        """Trees remember nothing."""

    def vote(self, state: None, signals: Array, means: Array, fresh: Array) -> tuple[Array, Array]:
        """The share of trees for each class, and no attention."""
        return self.tally(means), np.empty((len(means), 0))

    def tally(self, means: Array) -> Array:
        votes = np.zeros((len(means), self.classes))
        _tally(self, means, votes)
        return votes / len(self.roots)


def grow(means: Array, label: Array, classes: int, count: int, seed: int) -> Forest:
    """Every class weighs the same, however few its rows."""
    from sklearn.ensemble import ExtraTreesClassifier

    model = ExtraTreesClassifier(count, min_samples_leaf=3, class_weight="balanced", random_state=seed)
    trees = [one.tree_ for one in model.fit(means, label).estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])  # they grow depth first, so a left child is next
    right = [
        np.where(tree.feature < 0, model.classes_[tree.value[:, 0].argmax(axis=1)], tree.children_right + root)
        for tree, root in zip(trees, roots, strict=True)
    ]
    feature = np.concatenate([tree.feature.clip(-1) for tree in trees]).astype(np.int32)
    threshold = np.concatenate([tree.threshold for tree in trees]).astype(np.float32)
    return Forest(roots, feature, threshold, np.concatenate(right).astype(np.int32), classes)


@kernel
def _tally(forest: Forest, means: Array, votes: Array) -> None:
    feature, threshold, right = forest.feature, forest.threshold, forest.right
    for start in range(0, len(means), BATCH):
        for tree in range(len(forest.roots)):
            for t in range(start, min(start + BATCH, len(means))):
                node = forest.roots[tree]
                while feature[node] >= 0:
                    node = node + 1 if means[t, feature[node]] <= threshold[node] else right[node]
                votes[t, right[node]] += 1
