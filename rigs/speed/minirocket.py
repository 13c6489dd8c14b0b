"""The peer in speed: aeon's MiniRocket with a ridge classifier, untuned. It is no dependency of the product."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import StandardScaler

from offnormal.benchmarks.process import scored
from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, LEFT_OUT, Array
from offnormal.datasets.recording import labels_of

WINDOW = 32


def windows(values: Array, length: int = WINDOW) -> Array:
    """(windows, channels, length): one that ends at each row from the `length`th on."""
    return np.ascontiguousarray(sliding_window_view(values, length, axis=0), dtype=np.float32)


@dataclass(frozen=True)
class Peer:
    """Its scaler is folded into its weights, so that it pays for none of scikit-learn's checks."""

    mean: Array
    spread: Array
    rocket: Any
    weights: Array  # (features, classes)
    intercepts: Array
    labels: Array
    macro_recall: float = 0.0
    false_alarms: float = 0.0

    def predict(self, values: Array) -> Array:
        """The label of each window."""
        features = self.rocket.transform(windows((values - self.mean) / self.spread))
        return self.labels[(features @ self.weights + self.intercepts).argmax(axis=1)]


@cache
def fit_peer(source: Path, faults: Sequence[int]) -> Peer:
    """Fitted and scored by the te-braatz protocol."""
    if find_spec("aeon") is None:
        raise InputError("This cell times aeon's MiniRocket. `make speed` installs it.")
    from aeon.transformations.collection.convolution_based import MiniRocket

    runs = scored("te-braatz", source, faults)
    mean, spread = runs.train[0].values.mean(axis=0), runs.train[0].values.std(axis=0)
    # Every second window: neighbours share 31 of 32 rows, and the ridge's cost is cubic in their number.
    examples = np.concatenate([windows((run.values - mean) / spread)[::2] for run in runs.train])
    labels = np.concatenate([labels_of(run)[WINDOW - 1 :: 2] for run in runs.train])
    rocket, scaler = MiniRocket(n_jobs=1, random_state=0), StandardScaler(with_mean=False)
    features = scaler.fit_transform(rocket.fit_transform(examples))
    ridge = RidgeClassifierCV(alphas=np.logspace(-3, 3, 10)).fit(features, labels.astype(str))  # as aeon's classifier
    weights = np.ascontiguousarray((ridge.coef_ / scaler.scale_).T, dtype=np.float32)
    peer = Peer(mean, spread, rocket, weights, ridge.intercept_, ridge.classes_)

    truth = np.concatenate([labels_of(run)[WINDOW - 1 :] for run in runs.test]).astype(str)
    said = np.concatenate([peer.predict(run.values) for run in runs.test])
    recall = balanced_accuracy_score(truth[truth != LEFT_OUT], said[truth != LEFT_OUT])
    return replace(peer, macro_recall=recall, false_alarms=float(np.mean(said[truth == HEALTHY] != HEALTHY)))
