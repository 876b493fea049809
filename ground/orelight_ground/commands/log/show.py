"""`orelight log show`"""

from datetime import UTC, datetime
from pathlib import Path

import msgspec

from orelight_ground.text.terminal import emit, say, warn


def show(folder: Path, /, *, verdicts: bool = False, json: bool = False) -> None:
    """List a log's commands, events and results, in order.

    Args:
        folder: The daemon's state folder, or the log folder in it.
        verdicts: List only the verdicts.
        json: Print one JSON object an entry.
    """
    from orelight_flight.log.reader import open_log
    from orelight_flight.log.records import CommandRecord, RefusalRecord
    from orelight_ground.text.telemetry import damage_lines, telemetry_line

    log = open_log(folder)
    for entry in log.verdicts() if verdicts else log.entries():
        if json:
            emit(entry)
            continue
        if isinstance(entry, CommandRecord):
            if getattr(entry.command, "offset", 0):  # a transfer is shown by its first chunk
                continue
            fields = msgspec.structs.asdict(entry.command).items()
            given = [f"{key}={value}" for key, value in fields if value not in (None, b"")]
            text = " ".join(["command:", type(entry.command).__name__, *given])
        elif isinstance(entry, RefusalRecord):
            text = f"refused: {entry.error}"
        else:
            text = telemetry_line(entry)
        say(f"{datetime.fromtimestamp(entry.time_ns / 1e9, UTC):%Y-%m-%d %H:%M:%SZ}  {text}")
    for line in damage_lines(log.damaged):
        warn(line)
