"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), which vote on the features."""

from operator import call
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.classify.features import two_largest
from offnormal.method.kernel import Call, kernel, step

JURY, CLEAR = 24, 0.7  # trees that are asked first, and the lead among them that settles a row, as a share


class Forest(NamedTuple):
    """Trees in flat arrays. A split's children stand next to it and at `right`; a leaf has `feature` -1."""

    roots: Array
    feature: Array
    threshold: Array
    right: Array  # for a leaf, its class
    classes: int

    def start(self) -> None:
        """Trees remember nothing."""

    def vote(self, state: None, signals: Array, means: Array, fresh: Array, call: Call = call) -> tuple[Array, None]:
        """The share of trees for each class, and no attention."""
        return self.tally(means, call), None

    def tally(self, means: Array, call: Call = call) -> Array:
        votes, trees = np.zeros((len(means), self.classes)), len(self.roots)
        call(_tally, self, means, np.empty(trees, np.uint32), np.empty(trees, np.uint32), votes)
        return votes


def grow(means: Array, label: Array, classes: int, count: int, seed: int) -> Forest:
    """Every class weighs the same, however few its rows."""
    from sklearn.ensemble import ExtraTreesClassifier
    from threadpoolctl import threadpool_info

    threads = min((pool["num_threads"] for pool in threadpool_info()), default=1)  # a fleet's workers have one each
    model = ExtraTreesClassifier(count, min_samples_leaf=3, class_weight="balanced", random_state=seed, n_jobs=threads)
    trees = [one.tree_ for one in model.fit(np.asfortranarray(means), label).estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])  # they grow depth first, so a left child is next
    right = [
        np.where(tree.feature < 0, model.classes_[tree.value[:, 0].argmax(axis=1)], tree.children_right + root)
        for tree, root in zip(trees, roots, strict=True)
    ]
    feature = np.concatenate([tree.feature.clip(-1) for tree in trees]).astype(np.int32)
    threshold = np.concatenate([tree.threshold for tree in trees]).astype(np.float32)
    return Forest(roots, feature, threshold, np.concatenate(right).astype(np.int32), classes)


@kernel
def _tally(forest: Forest, means: Array, going: Array, ended: Array, votes: Array) -> None:
    """The first trees settle a row on which they agree."""
    for t in range(len(means)):
        asked = 0
        while asked < len(forest.roots) and not (asked and _lead(votes[t]) >= CLEAR * asked):
            count = len(forest.roots) - asked if asked else min(JURY, len(forest.roots))
            _descend(forest, forest.roots[asked : asked + count], means[t], going, ended)
            for tree in range(count):
                votes[t, ended[tree]] += 1
            asked += count
        for k in range(forest.classes):
            votes[t, k] /= asked


@step
def _lead(votes: Array) -> float:
    """Of the first class over the second."""
    first, second = two_largest(votes)
    return float(first - second)


@step
def _descend(forest: Forest, roots: Array, row: Array, going: Array, ended: Array) -> None:
    """A row goes down all the trees together, and without a branch: no processor can foresee which way it turns."""
    feature, threshold, right, at = forest.feature, forest.threshold, forest.right, np.uintp
    for tree in range(len(roots)):
        going[tree] = roots[tree]
    count, done = len(roots), 0
    while count:
        kept = 0
        for i in range(count):
            node = going[i]
            leaf, other = feature[node] < 0, right[node]
            left = row[at(max(feature[node], 0))] <= threshold[node]
            going[at(kept)], ended[at(done)] = other + left * (np.int64(node) + 1 - other), other
            kept, done = kept + 1 - leaf, done + leaf
        count = kept
