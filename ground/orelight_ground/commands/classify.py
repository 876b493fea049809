"""`orelight classify`."""

from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

import orelight
from orelight.errors import OrelightError
from orelight_ground.commands.options import PLOT, FileOptions, PolicyOptions, check_output
from orelight_ground.text.terminal import emit, note, plain, say, warn
from orelight_ground.text.verdicts import counted, describe

if TYPE_CHECKING:
    from orelight.arrays import Floats
    from orelight.axis.correction import AxisCorrection
    from orelight.model import Model
    from orelight_ground.readers import Reading

_MAX_DRAWN = 12


def command(
    model: str,
    /,
    *file: Path,
    each: bool = False,
    plot: Path | None = None,
    calibration: Path | None = None,
    json: bool = False,
    rule: PolicyOptions = PolicyOptions(),  # noqa: B008
    files: FileOptions = FileOptions(),
) -> None:
    """Give a verdict for each file. Its frames are shots at one target, used until it is decided.

    Parameters
    ----------
    model
        A model file, or a shipped model: minerals or minerals-uv.
    file
        One or more files of spectra.
    each
        Give every frame a verdict of its own.
    plot
        Draw each spectrum over its class's mean, with the deciding lines named, in this PNG, SVG
        or PDF. It holds the first 12 verdicts.
    calibration
        New wavelengths for the spectrometer, from `orelight calibrate`.
    json
        Print one JSON object a verdict.
    """
    from orelight.axis.correction import load_correction

    if not file:
        raise OrelightError("name at least one file: orelight classify MODEL FILE")
    check_output(plot, files.dark, model, calibration, *file, suffixes=PLOT)
    if plot:  # now, so that a missing extra is named before the work
        from orelight_ground.reports.verdict_plot import write_verdict_plot
    policy, loaded = rule.policy(), orelight.load(model)
    if each and policy.dust_shots:
        raise OrelightError("--dust-shots would leave --each no frame to judge. Give one of them")
    correction = load_correction(calibration) if calibration else None
    reading = files.reading()
    width = max(len(str(path)) for path in file)
    failures, drawn, verdicts = [], [], 0
    for path in file:
        try:
            axis_nm, counts = _read(path, reading, loaded, correction)
        except OrelightError as error:
            failures.append(str(error))
            continue
        except OSError as error:
            failures.append(f"{path}: {error.strerror}")
            continue
        for number, shots in enumerate(counts[:, None] if each else [counts], 1):
            verdict = loaded.classify(shots, axis_nm, policy)
            if json:
                where = {"file": plain(path)} | ({"frame": number} if each else {})
                emit(where | msgspec.structs.asdict(verdict))
            else:
                which = f"{number:4}" if each else f"{counted(verdict.shots, 'shot'):>8}"
                say(f"{path!s:{width}}  {which}  {verdict.outcome:10}  {describe(verdict)}")
            verdicts += 1
            if plot and verdicts <= _MAX_DRAWN:
                name = f"{path.name}, frame {number}" if each else path.name
                weighed = shots[min(policy.dust_shots, verdict.shots - 1) : verdict.shots]
                drawn.append((name, axis_nm, weighed, verdict))
    if plot and drawn:
        write_verdict_plot(plot, loaded, drawn)
        note(f"Wrote {plot}")
        if verdicts > len(drawn):
            warn(f"{plot} holds only the first {len(drawn)} of the {verdicts:,} verdicts")
    if failures:
        raise OrelightError("\n".join(failures))


def _read(
    path: Path, reading: "Reading", model: "Model", correction: "AxisCorrection | None"
) -> tuple["Floats", "Floats"]:
    """A file's axis, which suits the model, and its frames."""
    from orelight_ground.readers import read_spectra
    from orelight_ground.readers.contents import naming

    spectra = read_spectra(path, reading)
    with naming(path):
        axis_nm = correction.apply(spectra.wavelength_nm) if correction else spectra.wavelength_nm
        model.check_axis(axis_nm)
    for mismatch in spectra.acquisition.mismatches(model.acquisition):
        warn(f"{path}: {mismatch}")
    return axis_nm, spectra.counts
