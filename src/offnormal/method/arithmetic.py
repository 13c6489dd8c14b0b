"""The two operations that most of a row's time goes into, in forms that the compiler can vectorise.

BLAS would round a row differently in a chunk of another size, and the C library takes logarithms one at a time.
"""

import math

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import compiled_as, step

F32 = np.float32
LINE = 16  # single-precision numbers in a line of the cache
ROOT_OF_HALF = 0x3F3504F3  # its bits


@step
def line_start(room: Array) -> int:
    """The first place in an array that begins a line of the cache. From there, `multiply` is nearly twice as fast."""
    return int(-(np.intp(room.ctypes.data) // 4) % LINE)


def aligned(matrix: Array) -> Array:
    """A copy whose rows each begin a line of the cache, with columns of 0 added for that."""
    rows, width = len(matrix), matrix.shape[1] + -matrix.shape[1] % LINE
    room = np.zeros(rows * width + LINE, np.float32)
    copy = room[line_start(room) :][: rows * width].reshape(rows, width)
    copy[:, : matrix.shape[1]] = matrix
    return copy


def _multiply(rows: Array, matrix: Array, out: Array) -> None:
    """Eight lines of the matrix at a time, which stay in the nearest cache while all the rows pass."""
    whole, width = len(matrix) - len(matrix) % 8, matrix.shape[1]
    for t in range(len(rows)):
        for o in range(width):
            out[t, o] = 0
        for i in range(whole, len(matrix)):
            for o in range(width):
                out[t, o] += rows[t, i] * matrix[i, o]
    for i in range(0, whole, 8):
        m = matrix[i:]
        for t in range(len(rows)):
            v = rows[t, i:]
            a, b, c, d, e, f, g, h = v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]
            for o in range(width):
                out[t, o] += (
                    a * m[0, o] + b * m[1, o] + c * m[2, o] + d * m[3, o]
                    + e * m[4, o] + f * m[5, o] + g * m[6, o] + h * m[7, o]
                )  # fmt: skip


@compiled_as(_multiply)
def multiply(rows: Array, matrix: Array, out: Array) -> None:
    """`out = rows @ matrix`, in single precision."""
    np.matmul(rows, matrix, out=out[: len(rows)])


def _log(value: float) -> np.float32:
    """The exponent, and the series of atanh for a mantissa that is brought near to 1."""
    bits = F32(value).view(np.int32)
    exponent = np.int32(bits - ROOT_OF_HALF) >> 23
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    s = (mantissa - F32(1)) / (mantissa + F32(1))
    q = s * s
    return F32(np.int32(exponent)) * F32(math.log(2)) + s * (
        F32(2) + q * (F32(2 / 3) + q * (F32(2 / 5) + q * F32(2 / 7)))
    )


@compiled_as(_log)
def log(value: float) -> float:
    """The natural logarithm of a positive number, in single precision."""
    return math.log(value)
