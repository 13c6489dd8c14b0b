"""The registered networks as scikit-learn classifiers of windows (samples, channels, time)."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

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
    fault_scaling: float | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def fit(self, X: Any, y: Any, validation: tuple[Any, Any] | None = None) -> Self:
        """Train the network.

        Args:
            X: Windows of plain readings, of shape (samples, channels, time). A table (samples, channels) is taken as
                windows of one row.
            y: A label for each window or, for a sensor network, the three columns that `MAMNetClassifier` takes.
            validation: Further windows and their labels, as a pair. With them the best epoch is kept, and without them
                the last.
        """
        from offnormal import nets
        from offnormal.nets.examples import Examples
        from offnormal.nets.loop import train_network

        entry, windows, y = nets.entry(self.model), self._windows(X, reset=True), _labels(y)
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

        def examples(windows: Array, y: Array) -> Examples:
            check_consistent_length(windows, y)
            return Examples(windows, self._targets(y))

        held_out = examples(self._windows(validation[0]), _labels(validation[1])) if validation else None
        trained = train_network(
            entry.name, examples(windows, y), held_out, classes=classes,
            training=Training(seed=self.random_state, device=self.device), recipe=recipe, **options,
        )  # fmt: skip
        self.network_, self.curve_ = trained.net, trained.epochs
        return self

    def predict_proba(self, X: Any) -> Array | list[Array]:
        """Give the probabilities (samples, classes), in the order of `classes_`. For three answers, give a list."""
        from offnormal.nets.network import named_logits

        outputs = self._ask(X, lambda windows: named_logits(self.network_(windows)))
        heads = [softmax(logits, axis=1) for logits in outputs.values()]
        return heads if len(heads) > 1 else heads[0][:, self._outputs]

    def predict(self, X: Any) -> Array:
        """Give each window's label, in the form that `y` had."""
        proba = self.predict_proba(X)
        if isinstance(proba, list):
            return np.column_stack([head.argmax(axis=1) for head in proba])
        return self.classes_[proba.argmax(axis=1)]

    def contributions(self, X: Any) -> Array:
        """Give each channel's share of what the network attends to in each window, of shape (samples, channels).

        A window's shares sum to 1, or to less if nothing in it differs from health. DMCA-BiGRUN has them, and so do
        those of its ablations that keep the attention.
        """
        outputs = self._ask(X, lambda windows: self.network_.explain(windows))
        if "contributions" not in outputs:
            raise InputError(f"{self.model} has no attention over its channels. Use dmca-bigrun.")
        return outputs["contributions"]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the share of windows in which every answer is right."""
        right = self.predict(X) == _labels(y)
        return float(np.average(right.reshape(len(right), -1).all(axis=1), weights=sample_weight))

    def _windows(self, X: Any, *, reset: bool = False) -> Array:
        """A table (samples, channels) is taken as windows of one row."""
        least = 2 if reset else 1
        windows = validate_data(
            self, X, reset=reset, dtype=np.float32, order="C", allow_nd=True, ensure_min_samples=least
        )
        windows = np.atleast_3d(windows)
        if reset:
            self.window_shape_ = windows.shape[1:]
        if windows.ndim != 3 or windows.shape[1:] != self.window_shape_:
            channels, time = ("channels", "time") if reset else self.window_shape_
            raise InputError(f"X has shape {windows.shape}. Give windows of shape (samples, {channels}, {time}).")
        return windows

    def _ask(self, X: Any, outputs: Callable[[Any], dict[str, Any]]) -> dict[str, Array]:
        """The named tensors that `outputs` gives for each batch of `X`, joined."""
        check_is_fitted(self, "network_")
        import torch

        with torch.no_grad():
            batches = [outputs(batch) for batch in torch.tensor(self._windows(X)).split(BATCH)]
        return {name: torch.cat([batch[name] for batch in batches]).double().numpy() for name in batches[0]}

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


def _labels(y: Any) -> Array:
    """One label a window, or a row of answers."""
    if y is None:
        raise InputError("A classifier requires y to be passed, but the target y is None.")
    labels = np.asarray(y)
    return column_or_1d(labels, warn=True) if labels.shape[1:] == (1,) else labels


@dataclass(eq=False, repr=False)
class NetworkClassifier(_Classifier):
    """Any network of `offnormal models`, as a classifier of windows.

    Each field of `Recipe` other than `window` is a parameter too, such as `epochs`. One that is left at None has the
    recipe's own value.

    Args:
        model: The name of the network.
        recipe: `printed` trains it as its paper says, and `tuned` as `offnormal.fit` does.
        healthy: The label of healthy windows. By default it is `normal` where there is one, and else the lowest.
        random_state: The seed of the training.
        device: `auto`, `cpu`, `cuda` or `mps`.

    Attributes:
        classes_: The labels, sorted.
        network_: The trained PyTorch module.

    Example:
        >>> import numpy as np
        >>> from offnormal.estimators import NetworkClassifier
        >>> X, y = np.random.default_rng(0).normal(size=(40, 3, 16)), ["normal", "leak"] * 20
        >>> NetworkClassifier("mrcnn", epochs=1).fit(X, y).predict_proba(X).shape
        (40, 2)
    """

    model: str = "dmca-bigrun"


class DMCABiGRUNClassifier(_Classifier):
    """DMCA-BiGRUN, which names a process fault. It has the methods and the other parameters of `NetworkClassifier`.

    Example:
        >>> import numpy as np
        >>> from offnormal.estimators import DMCABiGRUNClassifier
        >>> X, y = np.random.default_rng(0).normal(size=(40, 3, 16)), ["normal", "leak"] * 20
        >>> DMCABiGRUNClassifier(epochs=1).fit(X, y).contributions(X).shape
        (40, 3)
    """

    model: ClassVar[str] = "dmca-bigrun"


class MAMNetClassifier(_Classifier):
    """MAM-Net, which finds a failed sensor. It has the methods and the other parameters of `NetworkClassifier`.

    For its three answers, `y` has three columns of integers: 1 for a fault, its kind from 1, and its sensor from 1. A
    healthy window has 0 in each. With one label a window, it only tells the kind.

    Example:
        >>> import numpy as np
        >>> from offnormal.datasets.injection import inject_windows
        >>> from offnormal.estimators import MAMNetClassifier
        >>> X, y = inject_windows(np.random.default_rng(0).uniform(4, 5, (12, 4, 16)))
        >>> MAMNetClassifier(epochs=1).fit(X, y).predict(X).shape
        (12, 3)
    """

    model: ClassVar[str] = "mam-net"
