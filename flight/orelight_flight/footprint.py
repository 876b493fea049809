"""Settings that keep the daemon small. They work only before numpy and hashlib are imported."""

import os
import sys


def economise() -> None:
    # One frame is too little to share out, and idle BLAS threads cost memory and spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # hashlib then uses Python's own SHA-256, as in a build without OpenSSL, which takes 4 MB.
    sys.modules.setdefault("_hashlib", None)  # type: ignore[arg-type]
