"""What the model says of one shot, and of one target."""

import unicodedata
from typing import Literal

import msgspec

MAJOR_OXIDES = ("SiO2", "TiO2", "Al2O3", "FeOT", "MgO", "CaO", "Na2O", "K2O")

Outcome = Literal["identified", "ambiguous", "unknown", "no_signal", "interrupted"]


class Shot(msgspec.Struct, frozen=True):
    """One frame's quality check. `refusal` says why the frame was not used, if it was not."""

    refusal: str | None = None
    saturated: bool = False


class Verdict(msgspec.Struct, frozen=True):
    """The answer for one target. docs/verdicts.md explains each field."""

    outcome: Outcome
    reason: str
    label: str | None = None
    candidates: list[str] = []
    probabilities: dict[str, float] = {}
    entropy: float | None = None
    novelty: float | None = None
    mixture: dict[str, float] | None = None
    shift_nm: float = 0.0
    shots: int = 0
    usable_shots: int = 0
    saturated_shots: int = 0
    channel_shifts_nm: list[float] = []
    nearest: list[str] = []
    elements: dict[str, float] | None = None
    oxides: dict[str, float] | None = None
    oxides_sigma: dict[str, float] | None = None
    group: str | None = None


def fold_label(label: str) -> str:
    """The form in which labels are compared: letter case and spacing do not count."""
    return "".join(unicodedata.normalize("NFKC", label).casefold().split())
