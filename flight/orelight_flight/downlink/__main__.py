"""The process in which the daemon has a downlink packed. Its argument is a Job, in JSON."""

import os
import sys
from pathlib import Path

import msgspec

from orelight.errors import OrelightError
from orelight_flight.downlink.outbox import Job
from orelight_flight.downlink.packer import pack
from orelight_flight.log.reader import Log

if __name__ == "__main__":
    os.nice(5)  # on a single core, shots come first
    job = msgspec.json.decode(os.fsencode(sys.argv[1]), type=Job)
    try:
        pack(Log(Path(job.log)), Path(job.folder), job.order, job.classes)
    except (OrelightError, OSError) as error:
        sys.exit(str(error))
