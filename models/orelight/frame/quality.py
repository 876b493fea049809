"""The limits of the quality check, as a model stores them, and its findings."""

import msgspec

from orelight.verdict import Shot

CLEAN = Shot()
FLAGGED = Shot(saturated=True)
TOO_BRIGHT = Shot(saturated=True, overexposed=True)
NOT_FINITE = Shot("the frame holds values that are not finite")
NO_PLASMA = Shot("no plasma", blank=True)
OVEREXPOSED = Shot("too much of the frame is saturated", saturated=True)
CONTINUUM = "the continuum of sunlight or a lamp"
SUNLIGHT = "sunlight"
GLARE = "sunlight or a lamp, which swamps any lines"
OTHER_LIGHT = "no plasma, only "  # followed by one of those, or the name of a gas's light


class QualityCheck(msgspec.Struct, frozen=True):
    """Limits are in units of the frame's own noise, so the unit of the counts does not matter.

    min_line: how far lines must stand above their surroundings.
    min_continuum: how bright a bare continuum must be; None where plasma always shows lines.
    ceiling: the count at which the library's detector starts to saturate, if it showed one.
    max_saturated: the share of pixels at the top beyond which too little is left.
    max_clipped: the share at the top beyond which a frame is more saturated than the library's.
    bad_pixels: those of the model's own axis that were hot or dead in the library.
    resolved: whether lines are wider than a pixel, so that a lone bright pixel is a fault.
    expected: the kinds of light that look like a class of the library, and so are let through.
    blank_rate: the share of shots that give no plasma, at the library's more stubborn specimens.
    """

    min_line: float = 12.0
    min_continuum: float | None = msgspec.field(default=None, name="min_glow")
    ceiling: float | None = None
    max_saturated: float = 0.1
    max_clipped: float | None = None
    bad_pixels: list[int] = []
    resolved: bool = True
    expected: list[str] = []
    blank_rate: float | None = None

    @property
    def blanks(self) -> float:
        """The blank rate to expect. Bare continua suggest water, where most shots are blank."""
        return max(self.blank_rate or 0.0, 0.0 if self.min_continuum is None else 0.75)
