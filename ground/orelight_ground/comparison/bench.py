"""The frames on which every method is tried, and the splits that they all share."""

from dataclasses import dataclass, field

import numpy as np

from orelight.arrays import Floats, Ints
from orelight.errors import OrelightError
from orelight_ground.comparison import mixtures
from orelight_ground.comparison.splits import Split, grouped_splits, random_splits
from orelight_ground.library import Library
from orelight_ground.recipe import load_recipe
from orelight_ground.training.screening import check_class_count, screen

MAX_FRAMES = 20_000  # the kernel methods hold a matrix of frames x frames
MAX_VALUES = 500_000_000


@dataclass(frozen=True)
class Bench:
    library: Library  # without its duplicates
    set_aside: dict[int, str]  # its rows that the default quality check refuses, and why
    usable: Library  # the rest, which the labels and the splits index
    classes: list[str]
    labels: Ints
    counts: Floats  # the usable frames, then the blends
    grouped: list[Split]
    grouping: str
    blends: mixtures.Blends | None  # of the first grouped split's test frames
    seed: int
    warnings: list[str]
    _random: dict[float, list[Split]] = field(default_factory=dict)

    def random(self, test_share: float, count: int) -> list[Split]:
        """The same share gives the same Split objects, so that studies can share fits."""
        made = self._random.setdefault(test_share, [])
        made += random_splits(self.labels, test_share, count, self.seed)[len(made) :]
        return made[:count]

    def blend_rows(self, split: Split) -> Ints:
        return np.arange(len(self.labels), len(self.counts) if split is self.grouped[0] else 0)


def set_up(library: Library, mixture: tuple[str, str] | None, seed: int) -> Bench:
    _check_size(library)
    warnings: list[str] = []
    library = library.distinct(warnings.append)
    screened = screen(library, load_recipe("default"))
    usable = library.take(screened.rows)
    names, labels, sizes = np.unique(usable.labels, return_inverse=True, return_counts=True)
    classes = names.tolist()
    if np.count_nonzero(sizes > 1) < 2:
        raise OrelightError(
            "a comparison needs two classes with at least two usable frames each, one to train on "
            f"and one to test. Of the {len(library):,} frames here, {len(usable):,} are usable."
        )
    if empty := sorted(set(library.labels.tolist()) - set(classes)):
        warnings.append(f"left out, because no frame is usable: {', '.join(empty)}")
    if lone := names[sizes == 1].tolist():
        warnings.append(f"never tested, because each has one usable frame: {', '.join(lone)}")

    counts = usable.counts()
    grouped, grouping = grouped_splits(labels, usable.groups, seed, usable.named)
    if mixture:
        pair = mixtures.named_pair(mixture, classes)
    else:
        tested = np.isin(labels, labels[grouped[0].test]) | (len(set(labels[grouped[0].test])) < 2)
        pair = mixtures.default_pair(counts[tested], usable.labels[tested])
    blends = None
    if holding := [split for split in grouped if set(pair) <= set(usable.labels[split.test])]:
        grouped.sort(key=lambda split: split is not holding[0])
        blends = mixtures.blend(usable.take(holding[0].test), pair)
        counts = np.vstack([counts, blends.counts])
    else:
        warnings.append(f"no mixture study, because no split tests both {' and '.join(pair)}")
    return Bench(
        library,
        screened.set_aside,
        usable,
        classes,
        labels,
        counts,
        grouped,
        grouping,
        blends,
        seed,
        warnings,
    )


def _check_size(library: Library) -> None:
    most = min(MAX_FRAMES, MAX_VALUES // len(library.wavelength_nm))
    if len(library) > most:
        raise OrelightError(
            f"the library has {len(library):,} frames, and a comparison holds at most {most:,} of "
            "this length in memory. Compare on a part of it."
        )
    check_class_count(len(set(library.labels)))
