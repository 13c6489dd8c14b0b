"""The default model as a scikit-learn outlier detector."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from offnormal.api import fit
from offnormal.core.errors import InputError
from offnormal.core.run import Array, Run

LIMIT = 1.0  # of a row's score


@dataclass(kw_only=True, eq=False, repr=False)
class FaultDetector(OutlierMixin, BaseEstimator):
    """The default model as an outlier detector. It learns from healthy rows in time order, and needs no PyTorch.

    `X` is an array or a table (samples, channels), or anything else that `offnormal.fit` reads, such as a path. Each
    call judges its rows as one new run, so shuffled rows mean nothing to it. The parameters are settings of
    `offnormal.fit`, and one that is left at None has its default.

    Args:
        watch: `both`, `process` or `sensors`.
        inputs: The channels that the plant does not cause. They are never blamed.
        false_alarm_rate: The share of held-out healthy rows that may alarm.
        on_delay: The number of rows over the limit before an alarm is raised.
        off_delay: The number of rows under the limit before it clears.
        seed: The same seed and data give the same model.

    Attributes:
        model_: The fitted `offnormal.Model`.
        offset_: The alarm limit on the scale of `score_samples`, which is -1.
        n_features_in_: The number of columns, or of a file's channels.
        feature_names_in_: Their names, where they have any.

    Example:
        >>> import numpy as np
        >>> from offnormal.estimators import FaultDetector
        >>> rows = np.random.default_rng(0).normal(size=(1000, 3))
        >>> int(FaultDetector().fit(rows[:800]).predict(rows[800:] + [9, 0, 0])[-1])
        -1
    """

    watch: str | None = None
    inputs: Sequence[str] | None = None
    false_alarm_rate: float | None = None
    on_delay: int | None = None
    off_delay: int | None = None
    seed: int | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the healthy rows `X`. `y` is ignored, as it is by every outlier detector."""
        if _is_table(X):
            validate_data(self, X, skip_check_array=True)  # it may hold times and words, which `fit` reads
        elif not _holds_runs(X):
            X = validate_data(self, X, dtype=float, ensure_all_finite=False, ensure_min_samples=2)
        self.model_, self.offset_ = fit(X, **self.get_params()), -LIMIT
        if _holds_runs(X):
            self.feature_names_in_ = np.array(self.model_.channels, dtype=object)
            self.n_features_in_ = len(self.model_.channels)
        return self

    def predict(self, X: Any) -> Array:
        """Give 1 for a normal row, and -1 for a fault or a row that could not be judged, such as the first few."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def decision_function(self, X: Any) -> Array:
        """Give `score_samples` less `offset_`, which is below 0 exactly where `predict` gives -1."""
        return self.score_samples(X) - self.offset_

    def score_samples(self, X: Any) -> Array:
        """Give each row's score, negated, so that lower is more abnormal.

        An alarm begins and ends some rows after the score crosses its limit. Those rows, and the rows that could not
        be judged, are held at the limit, on the side of their verdict.
        """
        rows = self._rows(X)
        score, normal = rows["score"].to_numpy().astype(float), (rows["state"] == "normal").to_numpy()
        return -np.where(normal, np.fmin(score, LIMIT), np.fmax(score, np.nextafter(LIMIT, np.inf)))

    def _rows(self, X: Any) -> pl.DataFrame:
        check_is_fitted(self, "model_")
        if _holds_runs(X):
            return self.model_.diagnose(X).rows
        named = hasattr(self, "feature_names_in_")
        if not (named and _is_table(X)):  # then the columns are known by their order alone
            X = validate_data(self, X, dtype=float, ensure_all_finite=False, reset=False)
            X = pl.DataFrame(X, schema=list(self.feature_names_in_), orient="row") if named else X
        elif absent := [name for name in self.feature_names_in_ if name not in X.columns]:
            raise InputError(f"X lacks columns that the detector was fitted with: {', '.join(absent)}.")
        rows = self.model_.diagnose(X).rows
        if len(rows) != len(X):
            raise InputError(
                f"The {len(X)} samples make {len(rows)} rows at the model's period. Give evenly spaced samples, "
                "or call model_.diagnose."
            )
        return rows


def _is_table(X: Any) -> bool:
    return hasattr(X, "columns")


def _holds_runs(X: Any) -> bool:
    """Whether `X` is a file or a run, or a list of those or of tables. A list of lists is one table's rows."""
    if isinstance(X, list | tuple) and X:
        return _holds_runs(X[0]) or len(getattr(X[0], "shape", ())) == 2
    return isinstance(X, str | PathLike | Run)
