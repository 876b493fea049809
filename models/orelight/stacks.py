"""The few operations that let one piece of code serve a frame (bins) and a stack (frames x bins).

A `PerFrame` value is a plain number for a frame, and a column for a stack. Python's arithmetic on a
number is some twenty times quicker than NumPy's on a column of one, which would otherwise double
the time of a single verdict. Operators work on both, and these functions supply the rest.
"""

from typing import Any

import numpy as np

from orelight.arrays import Floats, repeated

PerFrame = Any

_BLOCK_VALUES = 2**17


def per_frame(values: Any) -> PerFrame:
    """What a reduction along the last axis gave, in double precision."""
    return values.astype(np.float64) if values.ndim else float(values)


def across(value: PerFrame) -> Any:
    """A value in the shape and precision in which it applies to each of its frame's bins."""
    return value[:, None].astype(np.float32) if isinstance(value, np.ndarray) else value


def pick(values: Floats, at: PerFrame) -> PerFrame:
    """Each frame's value at its own index."""
    if values.ndim == 1:
        return values.item(at)
    return values[np.arange(len(values)), at].astype(np.float64)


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
    return dot(values, repeated((1.0,), values.shape[-1]))


def count_above(values: Floats, level: PerFrame) -> PerFrame:
    if values.ndim == 1:
        return int(np.count_nonzero(values > level))
    return np.bitwise_count(np.packbits(values > across(level), axis=1)).sum(axis=1, dtype=np.intp)


def where(condition: PerFrame, chosen: PerFrame, otherwise: PerFrame) -> PerFrame:
    if isinstance(condition, np.ndarray):
        return np.where(condition, chosen, otherwise)
    return chosen if condition else otherwise


def larger(first: PerFrame, second: PerFrame) -> PerFrame:
    if isinstance(beaten := second > first, np.ndarray):
        return np.where(beaten, second, first)
    return second if beaten else first


def smaller(first: PerFrame, second: PerFrame) -> PerFrame:
    if isinstance(beaten := second < first, np.ndarray):
        return np.where(beaten, second, first)
    return second if beaten else first


def nonzero(divisor: PerFrame) -> PerFrame:
    """The divisor, with 1 in place of 0."""
    return divisor + (divisor == 0)


def any_frame(condition: PerFrame) -> bool:
    return bool(condition.any() if isinstance(condition, np.ndarray) else condition)


def correlate(values: Floats, patterns: Floats) -> Floats:
    """Each frame's dot product with its own, shorter pattern, at every offset."""
    if values.ndim == 1:
        return np.correlate(values, patterns)
    frames, length = patterns.shape
    shape = frames, values.shape[1] - length + 1, length
    windows = np.lib.stride_tricks.as_strided(values, shape, (*values.strides, values.itemsize))
    products: Floats = np.vecdot(windows, patterns[:, None])
    return products


def blocks(frames: int, length: int) -> list[slice]:
    """Cut a stack of frames of that length into blocks whose working arrays stay in cache."""
    size = _BLOCK_VALUES // length + 1
    return [slice(first, first + size) for first in range(0, frames, size)]
