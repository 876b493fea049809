"""The process in which the daemon has a downlink packed. Its argument is a Job, in JSON."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from orelight.errors import OrelightError
from orelight_flight.downlink.outbox import Job
from orelight_flight.downlink.packer import pack
from orelight_flight.log.reader import Log

if __name__ == "__main__":
    os.nice(5)  # on a single core, shots come first
    with suppress(OSError):  # if memory runs out, this process goes and the daemon stays
        Path("/proc/self/oom_score_adj").write_text("1000")
    job = msgspec.json.decode(os.fsencode(sys.argv[1]), type=Job)
    try:
        pack(Log(Path(job.log)), Path(job.folder), job.order, job.classes)
    except (OrelightError, OSError) as error:
        sys.exit(str(error))
