"""`orelight classify`."""

from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

import orelight
from orelight.errors import AxisError, OrelightError
from orelight.policy import Policy
from orelight_ground.commands.options import PolicyOptions
from orelight_ground.terminal import emit, say, warn
from orelight_ground.verdict_text import counted, describe

if TYPE_CHECKING:
    from orelight.model import Model


def command(
    model: str,
    /,
    *file: Path,
    each: bool = False,
    calibration: Path | None = None,
    json: bool = False,
    rule: PolicyOptions = PolicyOptions(),  # noqa: B008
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
    calibration
        New wavelengths for the spectrometer, from `orelight calibrate`.
    json
        Print one JSON object a verdict.
    """
    if not file:
        raise OrelightError("name at least one file: orelight classify MODEL FILE")
    policy, loaded = rule.policy(), orelight.load(model)
    width = max(len(str(path)) for path in file)
    failures = []
    for path in file:
        try:
            _classify(loaded, path, policy, each, json, width, calibration)
        except AxisError as error:
            failures.append(f"{path}: {error}")
        except OrelightError as error:
            failures.append(str(error))
    if failures:
        raise OrelightError("\n".join(failures))


def _classify(
    model: "Model",
    path: Path,
    policy: Policy,
    each: bool,
    json: bool,
    width: int,
    calibration: Path | None,
) -> None:
    from orelight.axis_correction import load_correction
    from orelight_ground.readers import read_spectra

    spectra = read_spectra(path)
    axis_nm = spectra.wavelength_nm
    if calibration:
        axis_nm = load_correction(calibration).apply(axis_nm)
    model.check_axis(axis_nm)
    for mismatch in spectra.acquisition.mismatches(model.acquisition):
        warn(f"{path}: {mismatch}")
    for number, shots in enumerate(spectra.counts if each else [spectra.counts], 1):
        verdict = model.classify(shots, axis_nm, policy)
        if json:
            where = {"file": str(path), "frame": number} if each else {"file": str(path)}
            emit(where | msgspec.structs.asdict(verdict))
        elif each:
            say(f"{path!s:{width}}  {number:4}  {verdict.outcome:10}  {describe(verdict)}")
        else:
            spent = counted(verdict.shots, "shot")
            say(f"{path!s:{width}}  {spent:>8}  {verdict.outcome:10}  {describe(verdict)}")
