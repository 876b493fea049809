"""`orelight selftest`"""

import platform
import sys
from pathlib import Path

from orelight_ground.text.terminal import emit, say


def command(config: Path | None = None, /, *, json: bool = False) -> None:
    """Measure this board's latency and memory, and check its link. The laser is never fired.

    The exit status is 1 if there is a problem.

    Args:
        config: The daemon's config. Without one, `minerals` is timed and no link is checked.
        json: Print one JSON object.
    """
    from orelight_flight.config import load_config
    from orelight_ground.hil.link_check import check_link
    from orelight_ground.hil.rehearsal import rehearse, time_disk
    from orelight_ground.text.telemetry import link_text

    settings = load_config(config) if config else None
    link = check_link(settings) if settings else None
    disk = time_disk(settings.state) if settings else None
    rehearsal = rehearse((settings and settings.model) or "minerals")
    board = f"{platform.machine()}, {platform.system()}, Python {platform.python_version()}"
    problems = link.problems if link else []
    if json:
        emit({"board": board, "rehearsal": rehearsal, "disk": disk, "link": link})
    else:
        asked = ", as the running daemon counts them" if link and link.by_daemon else ""
        rows = [
            ("board", board),
            ("model", f"{rehearsal.model}, on simulated frames of {rehearsal.pixels:,} pixels"),
            ("classify", f"{rehearsal.classify} for one frame"),
            ("shot", f"{rehearsal.shot} through the daemon"),
            ("memory", rehearsal.peak_mb and f"{rehearsal.peak_mb:.0f} MB at the daemon's peak"),
            ("disk", disk and f"{disk} to count a shot in the state folder"),
            ("link", link_text(link.status) + asked if link else "not checked: give a config"),
            ("dark", link and link.dark and f"{link.dark} for a frame without the laser"),
            *(("PROBLEM", problem) for problem in problems),
        ]
        say("\n".join(f"{title:10} {text}" for title, text in rows if text))
    if problems:
        sys.exit(1)
