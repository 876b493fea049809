"""Correct a chemistry model for one spectrometer, from standards of known composition.

A few standards cannot support a new model, but they can show its bias. Each major element gets a
line in log space, shrunk towards no correction at all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.optimize import least_squares

from orelight.arrays import Floats, Mask
from orelight.chemistry.oxides import OXIDES
from orelight.chemistry.parts import Correction
from orelight.errors import OrelightError
from orelight.model import Model
from orelight.verdict import MAJOR_OXIDES
from orelight_ground.training.chemistry.adaptation import chemistry_of, resealed

_SYMBOLS = list(OXIDES)[: len(MAJOR_OXIDES)]
_MASSES = np.array([OXIDES[symbol][1] for symbol in _SYMBOLS])
_SCATTER = 0.9  # of one standard's oxide, over the square root of its weight per cent
_GAIN, _POWER = 0.07, 0.03  # the prior spread of each one's logarithm among spectrometers
_TAIL = 4.0  # degrees of freedom
_MAX_DISTANCE = 0.5  # from a certificate, in roots. Measured standards lie within 0.2
_MAX_LEFT_OUT = 30  # with more standards than this, they are left out in as many batches
_PRIOR_STANDARDS = 8  # the error bars as shipped count for as much as this many standards


class Check(NamedTuple):
    """Root-mean-square errors in weight per cent, for each major oxide; NaN where none is known."""

    before: Floats
    after: Floats | None  # each standard under a correction fitted to the others
    fitted: Floats  # under the correction fitted to all, which flatters
    standards: int

    @property
    def helps(self) -> bool:
        return bool(
            np.nanmean(self.fitted if self.after is None else self.after) < np.nanmean(self.before)
        )


def objection(model: Model, roots: Floats, oxides: dict[str, float]) -> str | None:
    """Why a standard with these estimated roots and certified oxides can correct nothing."""
    certified = np.array([oxides.get(name, np.nan) for name in MAJOR_OXIDES])
    known = np.isfinite(certified)
    if known.sum() < 2 or not certified[known].any():
        return "it needs at least two of the major oxides, since LIBS measures their ratios"
    own = roots[_majors(model)][known]
    if np.linalg.norm(_unit(own) - _unit(np.sqrt(certified / _MASSES)[known])) < _MAX_DISTANCE:
        return None
    seen = own**2 * _MASSES[known]
    seen *= certified[known].sum() / seen.sum()
    at = np.abs(seen - certified[known]).argmax()
    return (
        f"its spectra show {seen[at]:.0f} wt% {np.array(MAJOR_OXIDES)[known][at]} against a "
        f"certified {certified[known][at]:.0f}, which is too far for a bias. Check its row"
    )


def correct(model: Model, roots: Floats, oxides: Sequence[dict[str, float]]) -> tuple[Model, Check]:
    """`roots` are the network's own, a row a standard. The model is unchanged unless that helps."""
    bundle, majors = chemistry_of(model), _majors(model)
    truth = np.array([[known.get(name, np.nan) for name in MAJOR_OXIDES] for known in oxides])
    # Where a certificate lacks some oxides, the rest total what the model estimates for them.
    estimated = roots[:, majors] ** 2 * _MASSES
    totals = 100 * ((estimated * np.isfinite(truth)).sum(axis=1) / estimated.sum(axis=1))[:, None]
    truth *= totals / np.nansum(truth, axis=1, keepdims=True)

    def fit(rows: Mask) -> Correction:
        gains, powers = np.ones((2, len(bundle.elements)), np.float32)
        gains[majors], powers[majors] = _fit(roots[rows][:, majors], truth[rows])
        return Correction(gains, powers)

    def errors(estimates: Floats) -> Floats:
        weights = estimates[:, majors] ** 2 * _MASSES * np.isfinite(truth)
        squares = (totals * weights / weights.sum(axis=1, keepdims=True) - truth) ** 2
        return np.ma.filled(np.sqrt(np.ma.masked_invalid(squares).mean(axis=0)), np.nan)

    batch = np.arange(len(roots)) % _MAX_LEFT_OUT
    correction, left_out = fit(batch >= 0), roots.copy()
    for number in np.unique(batch) if len(roots) > 1 else ():
        left_out[batch == number] = fit(batch != number)(roots[batch == number])
    before = errors(bundle.correction(roots) if bundle.correction else roots)
    after = errors(left_out) if len(roots) > 1 else None
    check = Check(before, after, errors(correction(roots)), len(roots))
    if not check.helps:
        return model, check
    scale = bundle.errors.oxide_scale
    if check.after is not None:
        gained = 1 - np.nanmean(check.after) / np.nanmean(before)
        scale *= float(1 - gained * len(roots) / (len(roots) + _PRIOR_STANDARDS) / 2)
    errors_now = replace(bundle.errors, oxide_scale=scale)
    return resealed(replace(bundle, correction=correction, errors=errors_now)), check


def _majors(model: Model) -> list[int]:
    elements = chemistry_of(model).elements
    if lacking := [symbol for symbol in _SYMBOLS if symbol not in elements]:
        raise OrelightError(
            f"standards cannot correct a model that does not estimate {lacking[0]}."
        )
    return [elements.index(symbol) for symbol in _SYMBOLS]


def _unit(roots: Floats) -> Floats:
    return np.asarray(roots / np.linalg.norm(roots, axis=-1, keepdims=True))


def _fit(roots: Floats, weights: Floats) -> tuple[Floats, Floats]:
    known = np.isfinite(weights)
    truth = np.nan_to_num(weights)
    totals, scatter = truth.sum(axis=1, keepdims=True), _SCATTER * np.sqrt(truth + 2)
    # The line pivots where the standards lie, so that its gain and its power are independent.
    pivot = np.sqrt((roots**2).mean(axis=0)) + 1e-3

    def line(settings: Floats) -> tuple[Floats, Floats]:
        powers = np.exp(_POWER * settings[len(pivot) :])
        return np.exp(_GAIN * settings[: len(pivot)]) * pivot ** (1 - powers), powers

    def residuals(settings: Floats) -> Floats:
        gains, powers = line(settings)
        corrected = (gains * roots**powers) ** 2 * _MASSES * known
        misfit = (totals * corrected / corrected.sum(axis=1, keepdims=True) - truth) / scatter
        # Both tails are heavy: a standard may be wrongly certified, and a few biases are large.
        deviations = np.append(misfit, settings)
        return np.asarray(np.sign(deviations) * np.sqrt(_TAIL * np.log1p(deviations**2 / _TAIL)))

    return line(least_squares(residuals, np.zeros(2 * len(pivot))).x)
