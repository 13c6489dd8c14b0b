"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), which vote on features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel, subroutine
from offnormal.method.parts import part


@part("forest")
@dataclass(frozen=True)
class Forest:
    """Trees in flat arrays. A split's children stand next to it and at `right`; a leaf has `feature` -1."""

    roots: Array
    feature: Array
    threshold: Array
    right: Array  # for a leaf, its class
    classes: int
    first: int = 24  # trees that vote on every row
    clear: float = 0.8  # the share of them that must agree, for the others not to be asked

    def start(self) -> None:
        """Trees remember nothing."""

    def vote(self, state: None, signals: Array, means: Array, fresh: Array) -> tuple[Array, None]:
        """The share of trees for each class, and no attention."""
        return self.tally(means), None

    def tally(self, features: Array) -> Array:
        """(rows, classes) the share of trees for each class."""
        return _tally(
            self.roots, self.feature, self.threshold, self.right, self.classes, self.first, self.clear, features
        )


def grow(features: Array, label: Array, classes: int, count: int, seed: int, **shape: Any) -> Forest:
    """Every class weighs the same, however few its rows. `shape` holds further arguments of scikit-learn's."""
    from sklearn.ensemble import ExtraTreesClassifier
    from threadpoolctl import threadpool_info

    threads = min((pool["num_threads"] for pool in threadpool_info()), default=1)  # a fleet's workers have one each
    model = ExtraTreesClassifier(
        count, min_samples_leaf=3, class_weight="balanced", random_state=seed, n_jobs=threads, **shape
    )
    trees = [one.tree_ for one in model.fit(np.asfortranarray(features), label).estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])  # they grow depth first, so a left child is next
    right = [
        np.where(tree.feature < 0, model.classes_[tree.value[:, 0].argmax(axis=1)], tree.children_right + root)
        for tree, root in zip(trees, roots, strict=True)
    ]
    feature = np.concatenate([tree.feature.clip(-1) for tree in trees]).astype(np.int32)
    threshold = np.concatenate([tree.threshold for tree in trees]).astype(np.float32)
    return Forest(roots, feature, threshold, np.concatenate(right).astype(np.int32), classes)


@kernel
def _tally(
    roots: Array, feature: Array, threshold: Array, right: Array, classes: int, first: int, clear: float, rows: Array
) -> Array:
    votes, (nodes, leaves) = np.zeros((len(rows), classes)), np.empty((2, len(roots)), np.uint32)
    for t in range(len(rows)):
        asked = most = 0
        while asked < len(roots) and most <= clear * asked:
            trees = roots[asked:] if asked else roots[:first]
            _descend(feature, threshold, right, trees, rows[t], nodes, leaves)
            for tree in range(len(trees)):
                votes[t, leaves[tree]] += 1
                most = max(most, int(votes[t, leaves[tree]]))
            asked += len(trees)
        for k in range(classes):
            votes[t, k] /= asked
    return votes


@subroutine
def _descend(
    feature: Array, threshold: Array, right: Array, roots: Array, row: Array, nodes: Array, leaves: Array
) -> None:
    """Write the class of each tree's leaf to `leaves`, in any order.

    A row goes down all the trees together, and without a branch: no processor can foresee which way it turns.
    """
    for tree in range(len(roots)):
        nodes[tree] = roots[tree]
    going, ended, index = len(roots), 0, np.uintp  # an unsigned index needs no check for counting from the end
    while going:
        kept = 0
        for i in range(going):
            node = nodes[i]
            leaf, other = feature[node] < 0, right[node]
            left = row[index(max(feature[node], 0))] <= threshold[node]
            nodes[index(kept)], leaves[index(ended)] = other + left * (np.int64(node) + 1 - other), other
            kept, ended = kept + 1 - leaf, ended + leaf
        going = kept
