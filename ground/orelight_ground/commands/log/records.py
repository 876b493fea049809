"""`orelight log show`, `replay` and `export`, which need the log itself and not a downlink."""

import sys
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter

from orelight_ground.commands.options import LIBRARY, check_output
from orelight_ground.text.terminal import emit, note, say, table, warn
from orelight_ground.text.verdicts import counted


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


def replay(folder: Path, /, *, model: str | None = None, json: bool = False) -> None:
    """Work each verdict out again from its logged frames, and list those that differ.

    Without --model, the exit status is 1 if any does.

    Args:
        folder: The daemon's state folder, or the log folder in it.
        model: Show what this model would have said of the same frames.
        json: Print one JSON object a target.
    """
    from orelight import load
    from orelight_flight.log import replay as replaying
    from orelight_flight.log.reader import open_log
    from orelight_ground.text.telemetry import damage_lines, verdict_line

    log, other = open_log(folder), load(model) if model else None
    counts: Counter[str] = Counter()
    same, different = ("agree", "differ") if other else ("reproduced", "NOT reproduced")
    for each in replaying.replay(log, other):
        logged = each.logged
        counts[
            f"skipped, as {each.obstacle}" if each.obstacle else same if each.same else different
        ] += 1
        if json:
            emit(
                {
                    "target": logged.target,
                    "logged": logged.verdict,
                    "replayed": each.verdict,
                    "same": each.same,
                    "obstacle": each.obstacle,
                }
            )
        elif each.verdict and not each.same:
            say(f"{logged.target}\n  logged:   {verdict_line(logged.verdict)}")
            say(f"  replayed: {verdict_line(each.verdict)}")
    for line in damage_lines(log.damaged):
        warn(line)
    tally = "".join(f"; {count:,} {kind}" for kind, count in counts.most_common())
    (note if json else say)(counted(counts.total(), "verdict") + tally)
    if counts[different] and not other:
        sys.exit(1)


def export(
    folder: Path,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    without: Sequence[str] = (),
) -> None:
    """Write the frames that `ctl record` took as a library, less the dark frame then in force.

    Args:
        folder: The daemon's state folder, or the log folder in it.
        output: The .npz file to write.
        without: A specimen or a class to leave out. May be repeated.
    """
    from orelight_flight.log.reader import open_log
    from orelight_ground.campaign.recordings import export_recordings

    check_output(output, suffixes=LIBRARY)
    library = export_recordings(open_log(folder), output, without, warn)
    frames = Counter(library.labels.tolist())
    specimens = Counter(label for label, _ in set(zip(library.labels, library.groups, strict=True)))
    table(["class", "specimens", "frames"], [[c, specimens[c], n] for c, n in frames.items()])
    say(f"Wrote {output}: {counted(len(library), 'frame')} of {counted(len(frames), 'class')}")
