"""Fit and export the best candidate whose bundle is small enough to uplink."""

import zlib
from typing import NamedTuple

from orelight_ground.training.candidates import Candidate
from orelight_ground.training.classifiers import Classifier, Fitter
from orelight_ground.training.examples import Examples
from orelight_ground.training.export import export
from orelight_ground.training.validation import HeldOut, modest_temperature

_PARITY_FRAMES = 500
_OTHER_BYTES = 3000  # of a bundle: its axis, limits, names and self-test


class Choice(NamedTuple):
    candidate: Candidate
    classifier: Classifier
    onnx: bytes


def choose(
    fitter: Fitter,
    examples: Examples,
    results: list[HeldOut],
    offered: list[Candidate],
    max_kilobytes: int | None,
) -> Choice:
    """Take the best anyway if none is small enough. Without validation, prefer the simplest."""
    temperatures = {result.candidate: result.temperature for result in results}
    ranking = list(temperatures) or sorted(offered, key=lambda each: each.complexity)
    sample = examples.features[:: len(examples.features) // _PARITY_FRAMES + 1].copy()
    too_large: dict[Candidate, Choice] = {}
    for candidate in ranking:
        layout = candidate._replace(shrinkage=None, c=None)  # neither affects the size
        if layout in too_large:
            continue
        classifier = fitter.fit(candidate)
        if candidate.kind == "logistic":
            head = classifier.head
            temperature = temperatures.get(candidate) or modest_temperature(classifier, sample)
            head.coef_, head.intercept_ = head.coef_ / temperature, head.intercept_ / temperature
        choice = Choice(candidate, classifier, export(classifier, sample))
        if max_kilobytes is None or _bundle_bytes(choice, examples) <= 1000 * max_kilobytes:
            return choice
        too_large[layout] = choice
    return next(iter(too_large.values()))


def _bundle_bytes(choice: Choice, examples: Examples) -> int:
    classes, features = len(examples.means.peaks), len(choice.classifier.selected)
    envelope = choice.classifier.geometry.envelope
    parts = [
        choice.onnx,
        examples.means.levels.tobytes(),
        b"" if envelope is None else envelope.tobytes(),
    ]
    large = zlib.compress(b"".join(parts), 9)
    return len(large) + 8 * features + 8 * classes**2 + _OTHER_BYTES
