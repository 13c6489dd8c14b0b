"""The registered networks as scikit-learn classifiers of windows (samples, channels, time)."""

from dataclasses import dataclass, fields, replace
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, Array
from offnormal.core.training import Training

BATCH = 256  # windows that are judged at once


@dataclass(kw_only=True, eq=False, repr=False)
class _Classifier(ClassifierMixin, BaseEstimator):
    recipe: str = "tuned"
    healthy: Any = None
    random_state: int = 0
    device: str = "auto"
    # The settings of `nets.Recipe`. None leaves the recipe's own.
    epochs: int | None = None
    patience: int | None = None
    least_epochs: int | None = None
    batch: int | None = None
    optimizer: str | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    label_smoothing: float | None = None
    schedule: str | None = None
    decay_every: int | None = None
    bfloat16: bool | None = None
    inputs: str | None = None
    healthy_noise: float | None = None
    epoch_windows: int | None = None

    def fit(self, X: Any, y: Any, validation: tuple[Any, Any] | None = None) -> Self:
        """With `validation`, further windows and their labels, the best epoch is kept; without, the last."""
        from offnormal import nets
        from offnormal.nets.examples import Examples
        from offnormal.nets.loop import train_network

        entry, windows, y = nets.entry(self.model), _windows(X), np.asarray(y)
        given = {field.name: getattr(self, field.name, None) for field in fields(nets.Recipe)}
        recipe = replace(entry.recipe_called(self.recipe), **{k: v for k, v in given.items() if v is not None})
        several = entry.task == "sensor" and len(entry.heads) > 1
        options: dict[str, Any] = {}
        if y.ndim == 1 and (not several or "heads" in signature(entry.build).parameters):
            classes = self._learn_classes(y)
            options = {"heads": ("identify",)} if entry.task == "sensor" else {}
        elif several and y.shape[1:] == (3,) and y.dtype.kind in "iu":
            classes = int(y[:, 1].max()) + 1
            self.classes_: Any = [np.arange(size) for size in (2, classes, windows.shape[1] + 1)]
        else:
            wanted = "three columns of integers: detection, kind and sensor" if several else "one label a window"
            raise InputError(f"y has shape {y.shape} and type {y.dtype}, and {entry.name} takes {wanted}.")
        self.window_shape_ = windows.shape[1:]

        def examples(X: Any, y: Any) -> Examples:
            check_consistent_length(X, y)
            return Examples(_windows(X, self.window_shape_), self._targets(np.asarray(y)))

        trained = train_network(
            entry.name, examples(windows, y), examples(*validation) if validation else None, classes=classes,
            training=Training(seed=self.random_state, device=self.device), recipe=recipe, **options,
        )  # fmt: skip
        self.network_, self.curve_ = trained.net, trained.epochs
        return self

    def predict_proba(self, X: Any) -> Array | list[Array]:
        """(samples, classes), in the order of `classes_`; for three answers, a list of three."""
        check_is_fitted(self, "network_")
        import torch

        from offnormal.nets.loop import outputs_of

        with torch.no_grad():
            batches = [
                outputs_of(self.network_(one)) for one in torch.tensor(_windows(X, self.window_shape_)).split(BATCH)
            ]
        heads = [softmax(torch.cat(head).double().numpy(), axis=1) for head in zip(*batches, strict=True)]
        return heads if len(heads) > 1 else heads[0][:, self._outputs]

    def predict(self, X: Any) -> Array:
        """Labels in the form of `y`."""
        proba = self.predict_proba(X)
        if isinstance(proba, list):
            return np.column_stack([head.argmax(axis=1) for head in proba])
        return self.classes_[proba.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of windows in which every answer is right."""
        right = (self.predict(X) == np.asarray(y)).reshape(len(y), -1).all(axis=1)
        return float(np.average(right, weights=sample_weight))

    def _learn_classes(self, y: Array) -> int:
        """`classes_` is sorted, as scikit-learn asks, and the network has health first."""
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        labels = self.classes_.tolist()
        healthy = self.healthy if self.healthy is not None else HEALTHY if HEALTHY in labels else labels[0]
        if healthy not in labels:
            raise InputError(f"No window has the healthy label {healthy!r}. Choose from {labels}.")
        self._outputs = (np.arange(len(labels)) - labels.index(healthy)) % len(labels)
        return len(labels)

    def _targets(self, y: Array) -> Array:
        known = self.classes_ if y.ndim > 1 else [self.classes_]
        for column, classes in zip(y.reshape(len(y), -1).T, known, strict=True):
            if strangers := np.setdiff1d(column, classes).tolist():
                raise InputError(f"The label {strangers[0]!r} is none of {classes.tolist()}.")
        return y if y.ndim > 1 else self._outputs[np.searchsorted(self.classes_, y)]


def _windows(X: Any, shape: tuple[int, ...] | None = None) -> Array:
    windows = check_array(X, dtype=np.float32, allow_nd=True, ensure_2d=False)
    if windows.ndim != 3 or windows.shape[1:] != (shape or windows.shape[1:]):
        channels, time = shape or ("channels", "time")
        raise InputError(f"X has shape {windows.shape}. Give windows of shape (samples, {channels}, {time}).")
    return np.ascontiguousarray(windows)


@dataclass(eq=False, repr=False)
class NetworkClassifier(_Classifier):
    """Any network of `offnormal models`, on plain readings, by its `printed` or `tuned` recipe.

    `healthy` is the label of healthy windows: by default "normal" where there is one, and else the lowest.
    """

    model: str = "dmca-bigrun"


class DMCABiGRUNClassifier(_Classifier):
    """DMCA-BiGRUN, which names a process fault. Its parameters are those of `NetworkClassifier`."""

    model: ClassVar[str] = "dmca-bigrun"


class MAMNetClassifier(_Classifier):
    """MAM-Net. For its three answers, `y` has three columns: 1 for a fault, its kind from 1, and its sensor from 1.

    A healthy window has 0 in each. With one label a window, it only identifies.
    """

    model: ClassVar[str] = "mam-net"
