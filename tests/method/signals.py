"""Made-up inputs for single stages."""

import numpy as np

from offnormal.method.predict.signals import Signals, View


def signals(value, *, expected=0.0, tolerance=0.0, phases=1, raw=None):
    """Rows of one mode whose every view is `value`, (rows,) or (rows, channels). The reading adds `expected`."""
    value = np.asarray(value, np.float32).reshape(len(value), -1)
    zeros, never, rows = np.zeros_like(value), np.zeros(value.shape, bool), np.arange(len(value))
    expected = zeros + np.asarray(expected, np.float32).reshape(-1, 1)
    view = View(value, zeros + np.float32(tolerance))
    raw = (value + expected).astype(float) if raw is None else np.asarray(raw, float).reshape(value.shape)
    return Signals(
        residual=view,
        drivers=view,
        reading=View(value + expected, view.tolerance),
        expected=expected,
        spread=zeros + np.float32(0.05),
        level=zeros,
        raw=raw,
        grain=zeros,
        hidden=never,
        impossible=never,
        rounded=rows < 0,
        mode=0 * rows,
        phase=rows % phases,
        restart=rows == 0,
        missed=np.zeros(len(rows)),
    )
