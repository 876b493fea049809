"""`orelight hil`"""

import shutil
from itertools import islice
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter, validators

from orelight.errors import OrelightError
from orelight_ground.commands.options import FileOptions, PolicyOptions
from orelight_ground.text.terminal import emit, say, warn
from orelight_sim.rig import LinkKind


def command(
    model: str,
    /,
    *,
    replay: Path | None = None,
    instrument: str | None = None,
    targets: str | None = None,
    link: LinkKind = "zmq",
    faults: bool = False,
    seed: int = 0,
    limit: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    log: Path | None = None,
    json: bool = False,
    rule: PolicyOptions = PolicyOptions(),  # noqa: B008
    files: FileOptions = FileOptions(),
) -> None:
    """Run the real daemon against a simulated or replayed spectrometer.

    Args:
        model: A bundle, or the name of a shipped one.
        replay: A library whose frames are served, 20 to a target, in place of the simulator's.
        instrument: What to simulate, as for `orelight simulate`. By default, one that suits.
        targets: A TOML file of formulas for the model's classes, if they are not shipped ones.
        link: How the daemon reaches the instrument.
        faults: Damage the traffic, pull the plug, fill the disk and kill either side.
        seed: For the simulator and the faults.
        limit: Stop after this many targets.
        log: A new folder in which to keep the daemon's log.
        json: Print one JSON object a target.
    """
    from orelight import load
    from orelight_ground.hil.simulation import simulated_traverse
    from orelight_ground.hil.traverse import (
        TARGET_FRAMES,
        drive,
        replay_traverse,
        summary,
        visit_line,
    )
    from orelight_ground.library import load_library
    from orelight_sim.rig.avaspec.emulator import check_counts
    from orelight_sim.rig.faults import bad_line
    from orelight_sim.rig.rig import Rig

    policy = rule.policy()
    if log and log.exists():
        raise OrelightError(f"{log} already exists. Name a new folder for the log")
    if replay and (instrument or targets):
        raise OrelightError("--instrument and --targets are for the simulator, not for --replay")
    loaded = load(model)
    if replay:
        if policy.max_shots > TARGET_FRAMES:
            raise OrelightError(f"a replayed target has only {TARGET_FRAMES} frames to give")
        library = load_library(replay, reading=files.reading())
        if link == "avaspec":
            check_counts(library.blocks())
        traverse = replay_traverse(library)
    else:
        traverse = simulated_traverse(loaded, seed, instrument, targets)
    loaded.check_axis(traverse.source.wavelength_nm)
    for mismatch in traverse.source.acquisition.mismatches(loaded.acquisition):
        warn(mismatch)

    if log:
        log.parent.mkdir(parents=True, exist_ok=True)  # a bad path should fail before the run
    visits, width = [], max(map(len, loaded.classes))
    line = bad_line(seed) if faults else None
    config = {f"policy.{key}": value for key, value in msgspec.structs.asdict(policy).items()}
    with Rig(traverse.source, model, link, line, config) as rig:
        for visit in drive(rig, islice(traverse.stops, limit), seed if faults else None):
            visits.append(visit)
            if json:
                verdict = msgspec.structs.asdict(visit.report.verdict)
                emit({**verdict, "truth": visit.truth, "fired": visit.fired})
            else:
                say(visit_line(len(visits), visit, width))
        if log:
            rig.stop_daemon()
            shutil.copytree(rig.state / "log", log)
    if not json:
        say("\n" + "\n".join(summary(visits, policy.max_shots)))
