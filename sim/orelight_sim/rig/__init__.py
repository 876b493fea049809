"""Hardware in the loop: the real daemon, an emulated instrument, and the faults between them."""

from typing import Literal

# It is here so that `--help` need not import the emulators.
LinkKind = Literal["zmq", "serial", "avaspec"]
