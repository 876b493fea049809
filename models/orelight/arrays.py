"""Names for the array types that pass between modules, and constant arrays."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Names = NDArray[np.str_]
Objects = NDArray[np.object_]

NO_VALUES: Floats = np.empty(0)


@cache
def repeated(values: tuple[float, ...], length: int, dtype: DTypeLike = np.float32) -> Floats:
    """`values` over and over. On the hot path an array beats a scalar or a sum."""
    array = np.resize(np.array(values, dtype), length)
    array.flags.writeable = False
    return array
