"""The library: labelled frames on one axis, whose counts are read only when asked for."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from orelight.acquisition import Acquisition
from orelight.arrays import Floats, Ints, Mask, Names
from orelight.axis.channels import ascending_pixels
from orelight.errors import OrelightError
from orelight.verdict import fold_label
from orelight_ground.library.duplicates import rows_to_keep
from orelight_ground.library.stores import MEMORY_BYTES, InMemory, Store, batches
from orelight_ground.readers.axes import as_float32
from orelight_ground.readers.npz import BLOCK_BYTES, ELEMENTS
from orelight_ground.text.terminal import Notice, warn


@dataclass(frozen=True, eq=False)
class Library:
    """Each array but the axis has an entry a frame, in firing order."""

    wavelength_nm: Floats  # float64, strictly ascending
    labels: Names
    groups: Names  # the specimen or run; no group holds two classes
    named: Mask  # whether the specimen was named; if not, the group is the frame's file
    simulated: Mask
    sources: Names  # "quartz/07.csv", or "train.npz#12" for a file's twelfth frame
    acquisition: Acquisition
    store: Store = field(repr=False)
    rows: Ints = field(repr=False)  # where the store has each frame
    # Atom fractions by atomic number, frames x 93, with NaN for a frame that has none.
    compositions: Floats | None = field(default=None, repr=False)
    catalogue: list[str] = field(default_factory=list, repr=False)  # each file's `classes` JSON

    @classmethod
    def from_arrays(
        cls,
        counts: ArrayLike,
        wavelength_nm: ArrayLike,
        labels: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        simulated: ArrayLike = False,
        acquisition: Acquisition | None = None,
        compositions: ArrayLike | None = None,
        catalogue: Sequence[str] = (),
    ) -> "Library":
        """Wrap frames x pixels counts. Without `groups`, each class is one run."""
        stack, axis_nm = np.asarray(counts), np.asarray(wavelength_nm, np.float64)
        names = first_spellings(np.asarray(labels).astype(str))
        specimens = names if groups is None else np.asarray(groups).astype(str)
        if stack.shape != (len(names), len(axis_nm)) or len(specimens) != len(names):
            raise OrelightError(
                f"counts of shape {stack.shape} do not match {len(names)} labels, "
                f"{len(specimens)} groups and {len(axis_nm)} wavelengths"
            )
        pixels = ascending_pixels(axis_nm)
        return cls(
            wavelength_nm=axis_nm[pixels],
            labels=names,
            groups=distinct_groups(names, specimens),
            named=np.ones(len(names), dtype=bool),
            simulated=np.broadcast_to(simulated, len(names)).astype(bool),
            sources=frame_sources("frame ", len(names)),
            acquisition=acquisition or Acquisition(),
            store=InMemory(as_float32(stack, pixels)),
            rows=np.arange(len(names)),
            compositions=None
            if compositions is None
            else as_compositions(compositions, len(names)),
            catalogue=list(catalogue),
        )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def origin(self) -> str:
        """The word that goes with any figure from these frames."""
        if self.simulated.all():
            return "simulated"
        return "measured and simulated" if self.simulated.any() else "measured"

    def frames(self) -> Iterator[Floats]:
        """Yield the counts a frame at a time. Each keeps its whole block in memory."""
        return (frame for block in self.blocks() for frame in block)

    def take(self, rows: ArrayLike | slice) -> "Library":
        """The library of these rows (numbers in any order, a mask or a slice). Nothing is read."""
        chosen = np.arange(len(self))[rows]  # type: ignore[index]
        return replace(
            self,
            labels=self.labels[chosen],
            groups=self.groups[chosen],
            named=self.named[chosen],
            simulated=self.simulated[chosen],
            sources=self.sources[chosen],
            rows=self.rows[chosen],
            compositions=None if self.compositions is None else self.compositions[chosen],
        )

    def blocks(self) -> Iterator[Floats]:
        """Yield the counts in order, as float32 blocks of rows that the caller may alter."""
        waiting: list[Floats] = []
        size_bytes = 0
        for block in self._read():  # a folder gives a row at a time, too few to vectorise over
            waiting.append(block)
            size_bytes += block.nbytes
            if size_bytes >= BLOCK_BYTES // 2:
                yield block if len(waiting) == 1 else np.concatenate(waiting)
                waiting, size_bytes = [], 0
        if waiting:
            yield np.concatenate(waiting)

    def counts(self) -> Floats:
        """All the counts at once, frames x pixels. For a large library use `blocks`."""
        stack = np.empty((len(self), len(self.wavelength_nm)), np.float32)
        start = 0
        for block in self._read():
            stack[start : start + len(block)] = block
            start += len(block)
        return stack

    def distinct(self, notice: Notice = warn) -> "Library":
        """This library without repeated spectra, which would leak across a split. Reads it once."""
        return self.take(rows_to_keep(self.blocks(), self.labels, self.sources, notice))

    def _read(self) -> Iterator[Floats]:
        if not len(self):
            return
        if (np.diff(self.rows) > 0).all():
            yield from self.store.read(self.rows)
            return
        # A compressed file can only be read forwards, so rows are reordered a window at a time.
        pixels = len(self.wavelength_nm)
        for window in batches(self.rows, pixels, MEMORY_BYTES):
            ascending, order = np.unique(window, return_inverse=True)
            held = np.concatenate(list(self.store.read(ascending)))
            for batch in batches(order, pixels):
                yield held[batch]


def as_compositions(fractions: ArrayLike, frames: int) -> Floats:
    compositions = np.asarray(fractions, np.float32)
    if compositions.shape != (frames, ELEMENTS):
        raise OrelightError(
            f"the compositions have shape {compositions.shape}, not {frames} frames x {ELEMENTS}"
        )
    return compositions


def frame_sources(prefix: str, frames: int) -> Names:
    return np.array([f"{prefix}{number}" for number in range(1, frames + 1)], dtype=str)


def first_spellings(names: Names) -> Names:
    """Spell each name as its first occurrence does, without extra spaces."""
    spelling: dict[str, str] = {}
    texts = names.tolist()
    spelt = {
        text: spelling.setdefault(fold_label(text), _tidied(text)) for text in dict.fromkeys(texts)
    }
    return np.array([spelt[text] for text in texts], dtype=str)


def distinct_groups(labels: Names, specimens: Names) -> Names:
    """Name the specimens so that "1" of quartz and "1" of pyrite are not the same group."""
    pairs = list(zip(labels.tolist(), first_spellings(specimens).tolist(), strict=True))
    classes = Counter(specimen for _, specimen in set(pairs))
    return np.array(
        [name if classes[name] == 1 else f"{label}/{name}" for label, name in pairs], dtype=str
    )


def _tidied(name: str) -> str:
    """Collapse spaces, and escape any bytes of a folder's name that are not valid Unicode."""
    return " ".join(name.split()).encode(errors="backslashreplace").decode()
