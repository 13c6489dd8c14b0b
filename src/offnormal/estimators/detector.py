"""The default model as a scikit-learn outlier detector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from offnormal.api import fit
from offnormal.core.errors import InputError
from offnormal.core.run import Array


@dataclass(kw_only=True, eq=False, repr=False)
class FaultDetector(OutlierMixin, BaseEstimator):
    """Learns from healthy rows (samples, channels) in time order. A setting left at None is `offnormal.fit`'s default.

    Each call judges its rows as one new run, so shuffled rows mean nothing to it. `model_` is the fitted `Model`.
    """

    watch: str | None = None
    inputs: Sequence[str] | None = None
    false_alarm_rate: float | None = None
    on_delay: int | None = None
    off_delay: int | None = None
    seed: int | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is ignored, as by every outlier detector."""
        self.model_ = fit(X, **self.get_params())
        self.n_features_in_ = np.shape(X)[1]
        return self

    def predict(self, X: Any) -> Array:
        """1 for a row that is judged normal; -1 for a fault, and for a row that could not be judged."""
        return np.where(self._rows(X)["state"] == "normal", 1, -1)

    def decision_function(self, X: Any) -> Array:
        """1 less the row's score: below 0 past the alarm limit. `predict` also waits for the alarm's delays."""
        return 1 - self._rows(X)["score"].to_numpy()

    def _rows(self, X: Any) -> pl.DataFrame:
        check_is_fitted(self)
        rows = self.model_.diagnose(X).rows
        if len(rows) != len(X):
            raise InputError(
                f"The {len(X)} samples make {len(rows)} rows at the model's period. Give evenly spaced samples, "
                "or call model_.diagnose."
            )
        return rows
