"""The links that have an emulator. Apart from them, so that `--help` need not import any."""

from typing import Literal

LinkKind = Literal["zmq", "serial", "avaspec"]
