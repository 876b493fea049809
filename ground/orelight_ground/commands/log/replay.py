"""`orelight log replay`"""

import sys
from collections import Counter
from pathlib import Path

from orelight_ground.text.terminal import emit, note, say, warn
from orelight_ground.text.verdicts import counted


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
