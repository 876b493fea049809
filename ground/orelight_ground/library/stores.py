"""Where a library's counts are kept. A store yields chosen rows, a float32 block at a time."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from orelight.arrays import Floats, Ints
from orelight_ground.readers.npz import BLOCK_BYTES

MEMORY_BYTES = 256 << 20


class Store(Protocol):
    def read(self, rows: Ints) -> Iterator[Floats]:
        """Yield `rows`, which ascend and are at least one, in blocks that the caller may alter."""


def batches(rows: Ints, pixels: int, size_bytes: int = BLOCK_BYTES) -> list[Ints]:
    step = max(1, size_bytes // (4 * pixels))
    return [rows[start : start + step] for start in range(0, len(rows), step)]


@dataclass(frozen=True)
class InMemory:
    counts: Floats

    def read(self, rows: Ints) -> Iterator[Floats]:
        for batch in batches(rows, self.counts.shape[1]):
            yield self.counts[batch]


@dataclass(frozen=True)
class InArchive:
    blocks: Callable[[Ints], Iterator[Floats]]

    def read(self, rows: Ints) -> Iterator[Floats]:
        return self.blocks(rows)


class Scratch:
    """A temporary file for parsed counts, which lasts as long as any store that uses it."""

    def __init__(self) -> None:
        descriptor, name = tempfile.mkstemp(prefix="orelight-", suffix=".counts")
        os.close(descriptor)
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)


@dataclass(frozen=True)
class InScratch:
    scratch: Scratch
    offset: int
    pixels: int

    def read(self, rows: Ints) -> Iterator[Floats]:
        with self.scratch.path.open("rb") as file:
            for batch in batches(rows, self.pixels):
                block = np.empty((len(batch), self.pixels), np.float32)
                for row, frame in zip(batch.tolist(), block, strict=True):
                    file.seek(self.offset + row * frame.nbytes)
                    file.readinto(frame.data)
                yield block


class StoreAllocator:
    """Keeps counts in memory while they fit `MEMORY_BYTES`, and on disk after that."""

    def __init__(self) -> None:
        self._free_bytes = MEMORY_BYTES
        self._scratch: Scratch | None = None

    def keep(self, counts: Floats) -> Store:
        if self._reserve(counts.nbytes):
            return InMemory(counts)
        self._scratch = self._scratch or Scratch()
        with self._scratch.path.open("ab") as file:
            offset = file.tell()
            file.write(counts.data)
        return InScratch(self._scratch, offset, counts.shape[1])

    def keep_archive(self, store: InArchive, frames: int, pixels: int) -> Store:
        if self._reserve(4 * frames * pixels):
            return InMemory(np.concatenate(list(store.read(np.arange(frames)))))
        return store

    def _reserve(self, size_bytes: int) -> bool:
        fits = size_bytes <= self._free_bytes
        if fits:
            self._free_bytes -= size_bytes
        return fits


@dataclass(frozen=True)
class Joined:
    """Stores one after another. Store i holds the rows from `starts[i]`."""

    stores: list[Store]
    starts: Ints

    def read(self, rows: Ints) -> Iterator[Floats]:
        owners = np.searchsorted(self.starts, rows, side="right") - 1
        used, firsts = np.unique(owners, return_index=True)
        for owner, own in zip(used.tolist(), np.split(rows, firsts[1:]), strict=True):
            yield from self.stores[owner].read(own - self.starts[owner])
