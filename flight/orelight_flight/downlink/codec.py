"""Lossy frame compression: dithered quantisation at the noise level, then deltas and deflate."""

import hashlib
import zlib

import msgspec
import numpy as np
from numpy.typing import NDArray

from orelight.arrays import Floats
from orelight.frame.noise import noise_level

_STRETCHES = 8  # noise varies along the axis, and the quietest stretch sets the step
_KNEE = 256  # this many steps from the floor, a step starts to grow with the count
_FINEST_STEP = 1e-6  # of the frame's span, for a frame with no noise at all
_FLAT_TOP = 1e-3  # of the peak's height, since a dark frame leaves a saturated line uneven


class Packed(msgspec.Struct, frozen=True, array_like=True):
    """Each count comes back within half a step, or 0.2% of its distance from the floor.

    holes: a deflated bit for each pixel that was not finite, if any was. Those come back as NaN.
    flat_top: such a bit for each pixel at `top`, if there are several. Rounding would roughen
        them, and a model trained on the frames would not know that its class saturates.
    """

    floor: float
    step: float
    seed: int
    data: bytes
    holes: bytes = b""
    flat_top: bytes = b""
    top: float | None = None


def compress(counts: Floats) -> Packed:
    values, holes = np.asarray(counts, np.float64), b""
    if not (finite := np.abs(values) <= np.finfo(np.float32).max).all():
        holes = _pack_bits(~finite)
        values = np.where(finite, values, np.median(values[finite]) if finite.any() else 0)
    parts = np.array_split(values, max(min(_STRETCHES, len(values) // 64), 1))
    noise = min(filter(None, map(noise_level, parts)), default=0.0)
    floor, seed = float(np.median(values)), zlib.crc32(values.tobytes())
    step = max(noise, _FINEST_STEP * float(np.ptp(values))) or 1.0
    levels = _KNEE * np.arcsinh((values - floor) / (_KNEE * step))
    changes = np.diff(np.rint(levels + _dither(seed, len(values))).astype(np.int16), prepend=0)
    folded = np.where(changes < 0, -2 * changes - 1, 2 * changes).astype("<u2")
    deflater = zlib.compressobj(wbits=-15, strategy=zlib.Z_RLE)
    low_then_high = folded.view(np.uint8).reshape(-1, 2).T.tobytes()
    data, top = deflater.compress(low_then_high) + deflater.flush(), float(values.max())
    if np.count_nonzero(at_top := values >= top - _FLAT_TOP * (top - floor)) == 1:
        return Packed(floor, step, seed, data, holes)
    return Packed(floor, step, seed, data, holes, _pack_bits(at_top), top)


def expand(packed: Packed, pixels: int) -> Floats:
    """Raises ValueError or zlib.error unless the data is a frame of that many pixels."""
    data = zlib.decompressobj(wbits=-15).decompress(packed.data, 2 * pixels + 1)
    low, high = np.frombuffer(data, np.uint8).reshape(2, pixels).astype(np.int64)
    folded = low + 256 * high
    changes = np.where(folded % 2, -(folded + 1) // 2, folded // 2)
    levels = np.cumsum(changes) - _dither(packed.seed, pixels)
    counts: Floats = packed.floor + _KNEE * packed.step * np.sinh(levels / _KNEE)
    if packed.top is not None:
        counts = np.minimum(counts, packed.top)
        counts[_unpack_bits(packed.flat_top, pixels)] = packed.top
    if packed.holes:
        counts[_unpack_bits(packed.holes, pixels)] = np.nan
    return counts.astype(np.float32)


def _pack_bits(marked: NDArray[np.bool_]) -> bytes:
    return zlib.compress(np.packbits(marked).tobytes(), wbits=-15)


def _unpack_bits(data: bytes, pixels: int) -> NDArray[np.bool_]:
    bits = zlib.decompressobj(wbits=-15).decompress(data, pixels)
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=pixels).astype(bool)


def _dither(seed: int, pixels: int) -> Floats:
    """Subtractive dither: added before rounding and removed after, so the error is white noise.

    Bare rounding would leave a staircase, which the quality check would take for the noise level,
    and by which a classifier could tell a downlinked class from the others.
    """
    stream = hashlib.shake_128(seed.to_bytes(4, "little")).digest(pixels)
    return (np.frombuffer(stream, np.uint8) + 0.5) / 256 - 0.5
