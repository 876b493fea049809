"""`orelight calibrate`"""

from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter, validators

from orelight.atomic_write import atomic_write
from orelight.errors import OrelightError
from orelight_ground.commands.options import FileOptions, check_output
from orelight_ground.text.terminal import emit, say, table, warn


def command(
    file: Path,
    /,
    *,
    target: str,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    seam_nm: list[float] | None = None,
    max_shift_nm: Annotated[float, Parameter(validator=validators.Number(gt=0, lte=30))] = 5.0,
    json: bool = False,
    files: FileOptions = FileOptions(),
) -> None:
    """Fit a new wavelength axis, channel by channel, from a known target or lamp.

    Parameters
    ----------
    file
        Spectra of the target or lamp. Several frames are averaged.
    target
        What it was: a mineral such as gypsum, a formula such as Ti, or a lamp such as HgAr.
    output
        The calibration to write, for `classify --calibration` and the daemon.
    seam_nm
        Where two channels meet, if the axis does not show it. Give it once for each boundary.
    max_shift_nm
        How far out the axis may be.
    json
        Print one JSON object for each channel.
    """
    from orelight.axis.correction import FORMAT_VERSION, AxisCorrection
    from orelight_ground.readers import read_channels
    from orelight_ground.text.inspection import mean_spectrum
    from orelight_sim.identify.wavelength_fit import fit_axis, known_composition

    check_output(output, files.dark, file)
    composition = known_composition(target)
    wavelength_nm, counts = mean_spectrum(read_channels(file, files.reading()))
    fits = fit_axis(wavelength_nm, counts, composition, max_shift_nm, seam_nm or [])
    if not any(fit.lines for fit in fits):
        raise OrelightError(
            f"{file} does not show the lines of {target} within {max_shift_nm:g} nm of where they "
            "belong.\nCheck --target, or raise --max-shift-nm."
        )
    if output is not None:
        correction = AxisCorrection(FORMAT_VERSION, [fit.correction for fit in fits])
        with atomic_write(output) as written:
            written.write(msgspec.json.format(msgspec.json.encode(correction)) + b"\n")

    rows = []
    for fit in fits:
        channel = fit.correction
        span = f"{channel.first_nm:.1f}-{channel.last_nm:.1f} nm"
        if not fit.lines:
            warn(f"{span} is left as it was: too few lines of {target} were recognised there")
        if json:
            quality = {"lines": fit.lines, "residual_nm": fit.residual_nm}
            emit(msgspec.structs.asdict(channel) | quality)
        elif fit.lines:
            added = [f"{nm:+.3f}" for nm in channel.added_nm([-1, 0, 1])]
            rows.append([span, fit.lines, *added, f"{fit.residual_nm:.3f}"])
    if not json:
        table(["channel", "lines", "add at start", "at middle", "at end", "residual nm"], rows)
        if output is not None:
            say(f"\nWrote {output}. Use it with: orelight classify --calibration {output} ...")
