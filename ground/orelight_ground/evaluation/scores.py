"""Score a model on a labelled library: frame by frame, and target by target as it would fly."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from orelight.arrays import Floats, Names
from orelight.model import Model
from orelight.policy import Policy
from orelight.verdict import Verdict
from orelight_ground.library import Library, fold_label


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
            accuracy=_mean([v.label == truth for v, truth in pairs]),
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
    errors_by_shots: Floats  # the share of targets with a wrong label, had each stopped at 1, 2...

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


def evaluate(model: Model, library: Library, policy: Policy = Policy()) -> Evaluation:  # noqa: B008
    """A target is `policy.max_shots` consecutive frames of a specimen, or all that it has."""
    model.check_axis(library.wavelength_nm)
    spelling = {fold_label(name): name for name in model.classes}
    truths = np.array([spelling.get(fold_label(name), name) for name in library.labels.tolist()])
    single = msgspec.structs.replace(policy, dust_shots=0)
    sizes = Counter(library.groups.tolist())
    unread = sizes.copy()
    waiting: dict[str, list[Floats]] = {}
    frames, targets, target_rows, wrong = [], [], [], []
    for row, frame in enumerate(library.frames()):
        frames.append(model.classify(frame, library.wavelength_nm, single))
        group = str(library.groups[row])
        size = min(policy.max_shots, sizes[group])
        unread[group] -= 1
        if unread[group] < sizes[group] % size:  # kept, a remainder would hold its block in memory
            continue
        waiting.setdefault(group, []).append(frame)
        if len(waiting[group]) == size:
            shots = waiting.pop(group)
            targets.append(model.classify(shots, library.wavelength_nm, policy))
            target_rows.append(row)
            labels = model.labels_by_shot(shots, library.wavelength_nm)
            labels += labels[-1:] * (policy.max_shots - len(labels))
            wrong.append([np.nan if label is None else label != truths[row] for label in labels])
    table = np.array(wrong, dtype=float).reshape(len(wrong), policy.max_shots)
    errors = np.nansum(table, axis=0) / np.maximum(np.isfinite(table).sum(axis=0), 1)
    longest = min(policy.max_shots, max(sizes.values()))
    return Evaluation(model, truths, frames, truths[target_rows], targets, errors[:longest])


def _mean(values: Sequence[float]) -> float | None:
    return sum(values) / len(values) if values else None
