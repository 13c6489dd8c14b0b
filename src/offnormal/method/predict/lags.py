"""After a start or a gap, the running means of `gaussian` are partly a guess. How uncertain does that make an estimate?

The unseen share of a running mean is all of it at a start, grows with each row that is missed, and fades with its span.
"""

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel
from offnormal.method.predict.drivers import Drivers
from offnormal.method.predict.gaussian import Gaussian


class Lags:
    """The running means that both predictions use."""

    def __init__(self, gaussian: Gaussian, drivers: Drivers) -> None:
        terms = np.flatnonzero(gaussian.spans > 1)
        self._kept = 1 - 1 / gaussian.spans[terms]  # by each in a row
        self._effect = np.array([_effect(gaussian, drivers, mode, terms) for mode in range(len(gaussian.mean))])

    def start(self) -> Array:
        """The unseen share of each."""
        return np.zeros(len(self._kept))

    def spreads(self, unseen: Array, mode: Array, restart: Array, missed: Array) -> Array:
        """(2, rows, channels) the uncertainty that they add to the estimates from the others, and from the drivers."""
        return _spreads(self._kept, self._effect, unseen, mode, restart, missed)


def _effect(gaussian: Gaussian, drivers: Drivers, mode: int, terms: Array) -> Array:
    """(terms, 2, channels) how far each estimate is usually off, if the present readings stand in for that term."""
    from_others = gaussian.weights(mode)
    channels, count, _ = from_others.shape
    weights = np.array([from_others, drivers.weights[mode].T.reshape(from_others.shape)])
    covariance = np.linalg.inv(gaussian.precision[mode].astype(float)).reshape(count, channels, count, channels)
    variances = []
    for k in terms:
        behind = covariance[k, :, k] - covariance[k, :, 0] - covariance[0, :, k] + covariance[0, :, 0]
        variances.append(((weights[:, :, k] @ behind) * weights[:, :, k]).sum(axis=2))
    return np.asarray(np.sqrt(np.clip(variances, 0, None)))


@kernel
def _spreads(kept: Array, effect: Array, unseen: Array, mode: Array, restart: Array, missed: Array) -> Array:
    views, channels = effect.shape[2:]
    spreads = np.zeros((views, len(mode), channels), np.float32)
    for t in range(len(mode)):
        for k in range(len(kept)):
            unseen[k] = 1.0 if restart[t] else kept[k] * (1 - (1 - unseen[k]) * kept[k] ** missed[t])
            for view in range(views):
                for j in range(channels):
                    spreads[view, t, j] += unseen[k] * effect[mode[t], k, view, j]
    return spreads
