"""Score a model on a labelled library: frame by frame, and target by target as it would fly."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from orelight.arrays import Floats, Mask, Names
from orelight.model import Model
from orelight.policy import Policy
from orelight.verdict import Verdict, fold_label
from orelight_ground.library import Library
from orelight_ground.text.verdicts import percent


def grade(truths: ArrayLike, *labels: Sequence[object]) -> tuple[Mask, Mask]:
    """Which frames are scored, and a row for each model of those that it got right.

    Each of `labels` is one model's, with None where it refused the frame. A frame that every
    model refuses is a misfire, and is not scored. Any other refusal is wrong, so that a model
    cannot beat another by refusing the hard frames.
    """
    given = np.array(labels, dtype=object)
    return (given != None).any(axis=0), given == np.array(truths, dtype=object)  # noqa: E711


def accuracy(truths: ArrayLike, labels: Sequence[object]) -> float | None:
    """Of one model alone. None if it refused every frame."""
    scored, (right,) = grade(truths, labels)
    return _mean(right[scored].tolist())


class Score(msgspec.Struct, frozen=True):
    """Shares are of the verdicts that have a label, and None where there is none to count."""

    count: int
    labelled: int
    accuracy: float | None
    identified: float | None
    wrongly_identified: float | None  # of those identified
    truth_in_candidates: float | None
    mean_shots: float | None
    outcomes: dict[str, int]

    @classmethod
    def of(cls, verdicts: Sequence[Verdict], truths: Sequence[str] | Names) -> "Score":
        pairs = [
            (v, truth) for v, truth in zip(verdicts, truths, strict=True) if v.label is not None
        ]
        return cls(
            count=len(verdicts),
            labelled=len(pairs),
            accuracy=accuracy(truths, [v.label for v in verdicts]),
            identified=_mean([v.outcome == "identified" for v, _ in pairs]),
            wrongly_identified=_mean([v.label != t for v, t in pairs if v.outcome == "identified"]),
            truth_in_candidates=_mean([truth in v.candidates for v, truth in pairs]),
            mean_shots=_mean([v.shots for v, _ in pairs]),
            outcomes=dict(Counter(v.outcome for v in verdicts).most_common()),
        )


@dataclass(frozen=True)
class Evaluation:
    """Truths are spelt as the model spells them, where it has the class."""

    model: Model
    truths: Names
    frames: list[Verdict]  # a frame each, in the library's order
    target_truths: Names
    targets: list[Verdict]
    errors_by_shots: Floats  # had every target stopped at 1, 2... shots; NaN while none has a label

    @property
    def unseen_classes(self) -> list[str]:
        return sorted(set(self.truths.tolist()) - set(self.model.classes))

    @property
    def frame_score(self) -> Score:
        return Score.of(self.frames, self.truths)

    @property
    def target_score(self) -> Score:
        return Score.of(self.targets, self.target_truths)

    def class_scores(self) -> dict[str, Score]:
        """Single frames, by their true class."""
        rows = {
            name: np.flatnonzero(self.truths == name) for name in np.unique(self.truths).tolist()
        }
        return {
            name: Score.of([self.frames[i] for i in at], self.truths[at])
            for name, at in rows.items()
        }

    def class_table(self) -> tuple[list[str], list[list[object]]]:
        """The header and rows, which are the same on the terminal and in the report."""
        rows: list[list[object]] = []
        for name, s in self.class_scores().items():
            shares = percent(s.accuracy), percent(s.identified)
            rows.append([name, s.count, s.labelled, *shares, s.outcomes.get("unknown", 0)])
        return ["Class", "Frames", "Usable", "Accuracy", "Identified", "Unknown"], rows


def evaluate(model: Model, library: Library, policy: Policy = Policy()) -> Evaluation:  # noqa: B008
    """A target is `policy.max_shots` consecutive frames of a specimen, or all that it has."""
    model.check_axis(library.wavelength_nm)
    spelling = {fold_label(name): name for name in model.classes}
    truths = np.array([spelling.get(fold_label(name), name) for name in library.labels.tolist()])
    single = msgspec.structs.replace(policy, dust_shots=0)
    sizes = Counter(library.groups.tolist())
    unread = sizes.copy()
    waiting: dict[str, list[Floats]] = {}
    frames, targets, target_rows, by_shot = [], [], [], []
    for row, frame in enumerate(library.frames()):
        frames.append(model.classify(frame, library.wavelength_nm, single))
        group = str(library.groups[row])
        size = min(policy.max_shots, sizes[group])
        unread[group] -= 1
        if unread[group] < sizes[group] % size:  # too few are left to make a target
            continue
        waiting.setdefault(group, []).append(frame)
        if len(waiting[group]) == size:
            shots = waiting.pop(group)
            targets.append(model.classify(shots, library.wavelength_nm, policy))
            target_rows.append(row)
            by_shot.append(model.labels_by_shot(shots, library.wavelength_nm, policy))
    target_truths = truths[target_rows]
    errors = errors_by_shots(target_truths, by_shot)
    return Evaluation(model, truths, frames, target_truths, targets, errors)


def errors_by_shots(truths: ArrayLike, labels: Sequence[Sequence[object]]) -> Floats:
    """`labels` has each target's label after each shot. A shorter target keeps its last one."""
    counts = range(1, max(map(len, labels)) + 1)
    shares = [accuracy(truths, [own[:n][-1] for own in labels]) for n in counts]
    errors: Floats = 1 - np.array(shares, dtype=float)
    return errors


def _mean(values: Sequence[float]) -> float | None:
    return sum(values) / len(values) if values else None
