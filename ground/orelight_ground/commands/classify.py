"""`orelight classify`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

import orelight
from orelight.arrays import Floats
from orelight.errors import AxisError, OrelightError
from orelight.policy import Policy
from orelight.verdict import Verdict
from orelight_ground.commands.options import PolicyOptions
from orelight_ground.commands.report_paths import check_plot
from orelight_ground.terminal import emit, say, warn
from orelight_ground.verdict_text import counted, describe

if TYPE_CHECKING:
    from orelight.model import Model

Judged = tuple[str, Floats, Floats, Verdict]  # a name, an axis, the frames weighed, their verdict
_MOST_DRAWN = 12


def command(
    model: str,
    /,
    *file: Path,
    each: bool = False,
    plot: Path | None = None,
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
    plot
        Draw each spectrum over its class's mean, with the deciding lines named, in this PNG, SVG
        or PDF. It holds the first 12 verdicts.
    calibration
        New wavelengths for the spectrometer, from `orelight calibrate`.
    json
        Print one JSON object a verdict.
    """
    if not file:
        raise OrelightError("name at least one file: orelight classify MODEL FILE")
    check_plot(plot, model, *file)
    if plot:
        from orelight_ground.reports.verdict_plot import write_verdict_plot
    policy, loaded = rule.policy(), orelight.load(model)
    width = max(len(str(path)) for path in file)
    failures = []
    drawn: list[Judged] = []
    verdicts = 0
    for path in file:
        try:
            for judged in _classify(loaded, path, policy, each, json, width, calibration):
                verdicts += 1
                if plot and verdicts <= _MOST_DRAWN:
                    drawn.append(judged)
        except AxisError as error:
            failures.append(f"{path}: {error}")
        except OrelightError as error:
            failures.append(str(error))
        except FileNotFoundError as error:
            failures.append(f"{path}: {error.strerror}")
    if plot and drawn:
        write_verdict_plot(plot, loaded, drawn)
        if verdicts > len(drawn):
            warn(f"{plot} holds only the first {len(drawn)} of the {verdicts:,} verdicts")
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
) -> Iterator[Judged]:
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
        name = f"{path.name}, frame {number}" if each else path.name
        fired = shots[None] if each else shots[: verdict.shots]
        yield name, axis_nm, fired[min(policy.dust_shots, len(fired) - 1) :], verdict
