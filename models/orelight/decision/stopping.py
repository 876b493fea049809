"""The stopping rule: after each usable frame, is the target decided, and is its spot used up?"""

from typing import Literal

from orelight.decision.evidence import Belief

Finding = Literal["identified", "unknown", "exhausted"]

_FRAMES_FOR_UNKNOWN = 3  # one odd frame is more often a bad shot than a discovery
_PROGRESS = 0.8  # entropy must fall to this share of its best so far


class StoppingRule:
    """Calibration replays held-out shots through this same rule."""

    def __init__(self, max_entropy: float, max_novelty: float, patience: int) -> None:
        self.max_entropy = max_entropy
        self.max_novelty = max_novelty
        self._patience = patience
        self._frames = 0
        self.new_spot()

    def new_spot(self) -> None:
        self._best = float("inf")
        self._stalled = 0

    def after(self, belief: Belief) -> Finding | None:
        self._frames += 1
        if belief.novelty > self.max_novelty:
            return "unknown" if self._frames >= _FRAMES_FOR_UNKNOWN else None
        if belief.entropy <= self.max_entropy:
            # A mixture in the first frame is often a coating, which the next shot gets through.
            return None if belief.mixture and self._frames == 1 else "identified"
        if belief.entropy < _PROGRESS * self._best:
            self._best, self._stalled = belief.entropy, 0
            return None
        self._stalled += 1
        return "exhausted" if self._stalled >= self._patience else None
