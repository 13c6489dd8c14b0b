"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), which vote on features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel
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

    def start(self) -> None:
        """Trees remember nothing."""

    def vote(self, state: None, signals: Array, means: Array, fresh: Array) -> tuple[Array, None]:
        """The share of trees for each class, and no attention."""
        return self.tally(means), None

    def tally(self, features: Array) -> Array:
        """(rows, classes) the share of trees for each class."""
        return _tally(self.roots, self.feature, self.threshold, self.right, self.classes, features)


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
def _tally(roots: Array, feature: Array, threshold: Array, right: Array, classes: int, features: Array) -> Array:
    votes = np.zeros((len(features), classes))
    for root in roots:
        for t in range(len(features)):
            node = root
            while feature[node] >= 0:
                node = node + 1 if features[t, feature[node]] <= threshold[node] else right[node]
            votes[t, right[node]] += 1 / len(roots)
    return votes
