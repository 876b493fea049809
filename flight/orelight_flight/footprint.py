"""What keeps the daemon small and quick."""

import ctypes
import os
import sys

# Each is optional to whatever imports it. hashlib has its own SHA-256, as in a build without
# OpenSSL, which takes 4 MB. The others compress, and the daemon's log is not compressed.
_UNWANTED_MODULES = ("_hashlib", "bz2", "lz4", "lzma", "zstandard")
_KEPT_BYTES = 2 << 20
_MALLOC_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def economise() -> None:
    """Call this before numpy and hashlib are imported."""
    # One frame is too little to share out, and idle BLAS threads cost memory and spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for name in _UNWANTED_MODULES:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    # glibc keeps as much spare heap as twice the largest block that it has seen freed. Without
    # this it gives each frame's buffers back, and faulting them in again is a third of a shot.
    bytes(_KEPT_BYTES)


def release_spare_memory() -> None:
    """Loading a model, or fitting it to an axis, leaves megabytes of holes in glibc's heap."""
    if _MALLOC_TRIM:
        _MALLOC_TRIM(0)
