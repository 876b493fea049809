"""The few operations that let one piece of code serve a frame (bins) and a stack (frames x bins).

A `PerFrame` value is a plain number for a frame, and a column for a stack. Python's arithmetic on a
number is some twenty times quicker than NumPy's on a column of one, which would otherwise double
the time of a single verdict. Operators work on both, and these functions supply the rest.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from orelight.arrays import Floats, repeated

PerFrame = Any

_BLOCK_VALUES = 2**19
_KEPT_BYTES = 2**24


def per_frame(values: Any) -> PerFrame:
    """What a reduction along the last axis gave, in double precision."""
    return values.astype(np.float64) if values.ndim else float(values)


def across(value: PerFrame) -> Any:
    """A value in the shape and precision in which it applies to each of its frame's bins."""
    return value[:, None].astype(np.float32) if isinstance(value, np.ndarray) else value


def scaled(values: Floats, factor: PerFrame) -> Floats:
    """Each frame's values times its own factor, in double precision."""
    product: Floats = values * (factor if values.ndim == 1 else factor[:, None])
    return product


def pick(values: Floats, at: PerFrame) -> PerFrame:
    """Each frame's value at its own index."""
    if values.ndim == 1:
        return values.item(at)
    return values[slice(None) if isinstance(at, int) else np.arange(len(values)), at].astype(float)


def argmax(values: Floats) -> PerFrame:
    return int(values.argmax()) if values.ndim == 1 else values.argmax(axis=1)


def argmin(values: Floats) -> PerFrame:
    return int(values.argmin()) if values.ndim == 1 else values.argmin(axis=1)


def highest(values: Floats) -> PerFrame:
    """Each frame's maximum, or NaN if it holds one."""
    return values.item(values.argmax()) if values.ndim == 1 else per_frame(values.max(axis=1))


def lowest(values: Floats) -> PerFrame:
    return values.item(values.argmin()) if values.ndim == 1 else per_frame(values.min(axis=1))


def dot(first: Floats, second: Floats) -> PerFrame:
    return float(first.dot(second)) if first.ndim == 1 else per_frame(np.vecdot(first, second))


def total(values: Floats) -> PerFrame:
    ones = repeated((1.0,), values.shape[-1], values.dtype)
    return float(values.dot(ones)) if values.ndim == 1 else per_frame(np.vecdot(values, ones))


def count_above(values: Floats, level: PerFrame) -> PerFrame:
    if values.ndim == 1:
        return int(np.count_nonzero(values > level))
    return np.bitwise_count(np.packbits(values > across(level), axis=1)).sum(axis=1, dtype=np.intp)


def where(condition: PerFrame, chosen: PerFrame, otherwise: PerFrame) -> PerFrame:
    if condition is True:
        return chosen
    return otherwise if condition is False else np.where(condition, chosen, otherwise)


def larger(first: PerFrame, second: PerFrame) -> PerFrame:
    beaten = second > first
    return first if beaten is False else second if beaten is True else np.maximum(first, second)


def smaller(first: PerFrame, second: PerFrame) -> PerFrame:
    beaten = second < first
    return first if beaten is False else second if beaten is True else np.minimum(first, second)


def log(value: PerFrame) -> PerFrame:
    return math.log(value) if type(value) is float else np.log(value)


def nonzero(divisor: PerFrame) -> PerFrame:
    """The divisor, with 1 in place of 0."""
    return divisor + (divisor == 0)


def any_frame(condition: PerFrame) -> bool:
    return condition if type(condition) is bool else bool(condition.any())


def windows(values: Floats, length: int) -> Floats:
    """A view of every run of that length: ... x runs x length. It is for reading only."""
    shape = *values.shape[:-1], values.shape[-1] - length + 1, length
    strides = *values.strides, values.strides[-1]
    if values.flags.c_contiguous:  # this way takes a tenth of the time
        return np.ndarray(shape, values.dtype, values, 0, strides)
    return as_strided(values, shape, strides)


def blocks(frames: int, length: int, values: int = _BLOCK_VALUES) -> list[slice]:
    """Cut a stack of frames of that length into blocks whose working arrays stay in cache."""
    # Once glibc has freed one large array, it keeps that much memory between blocks. Otherwise it
    # hands back each block's arrays, and the page faults cost more than the arithmetic.
    np.empty(_KEPT_BYTES, np.uint8)
    size = values // length + 1
    return [slice(first, first + size) for first in range(0, frames, size)]
