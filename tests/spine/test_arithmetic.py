"""The compiled forms of the arithmetic give what NumPy gives."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from offnormal.method.arithmetic import aligned, log, multiply

compiled_log = njit(lambda value: log(value))
compiled_multiply = njit(lambda rows, matrix, out: multiply(rows, matrix, out))


@given(st.floats(0.5, 2) | st.floats(1e-30, 1e30))
def test_the_logarithm_has_single_precision(value):
    assert compiled_log(value) == pytest.approx(math.log(value), rel=3e-7, abs=2e-7)


@given(st.integers(1, 5), st.integers(1, 40), st.integers(1, 70))
def test_a_product_is_right_and_a_row_gets_the_same_bits_alone(count, inner, width):
    rng = np.random.default_rng(0)
    rows, matrix = rng.standard_normal((count, inner), np.float32), aligned(rng.normal(size=(inner, width)))
    together, alone = np.full((2, count, matrix.shape[1]), np.nan, np.float32)
    compiled_multiply(rows, matrix, together)
    for at in range(count):
        compiled_multiply(rows[at : at + 1], matrix, alone[at : at + 1])
    assert together == pytest.approx(rows @ matrix, abs=1e-4)
    assert np.array_equal(together, alone)
