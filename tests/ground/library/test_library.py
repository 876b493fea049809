"""Streaming, choosing rows, duplicates and writing."""

import gc
import pickle
import tempfile
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orelight.errors import OrelightError
from orelight.verdict import fold_label
from orelight_ground.library import Library, load_library, stores, write_npz

AXIS = np.linspace(300, 400, 50)
COUNTS = np.random.default_rng(0).integers(0, 60000, (30, 50)).astype(np.float32)
LABELS = np.repeat(["a", "b", "c"], 10)


def quiet(notice):
    pass


@pytest.fixture(scope="module")
def on_disk(tmp_path_factory):
    """The same frames in every kind of store, none of them held in memory."""
    folder = tmp_path_factory.mktemp("stores")
    tags = {"wavelength": AXIS, "label": LABELS}
    np.savez_compressed(folder / "packed.npz", X=COUNTS.astype(">u2"), **tags)
    np.savez(folder / "transposed.npz", X=np.asfortranarray(COUNTS), **tags)
    for index, label in enumerate("abc"):
        (folder / "text" / label).mkdir(parents=True)
        table = np.vstack([AXIS, COUNTS[10 * index :][:10]]).T
        np.savetxt(folder / "text" / label / "1.txt", table)
    (folder / "many").mkdir()
    for start in range(0, 30, 6):
        rows = slice(start, start + 6)
        write_npz(folder / "many" / f"{start}.npz", COUNTS[rows], AXIS, LABELS[rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stores, "MEMORY_BYTES", 0)
        return [load_library(path, notice=quiet) for path in folder.iterdir()]


@given(st.lists(st.integers(-30, 29)), st.booleans())
def test_any_rows_come_back_in_the_order_asked(on_disk, rows, tiny_blocks):
    with pytest.MonkeyPatch.context() as patch:
        if tiny_blocks:
            patch.setattr("orelight_ground.readers.npz.BLOCK_BYTES", 700)
            patch.setattr("orelight_ground.readers.npz._GATHER_BYTES", 900)
            patch.setattr("orelight_ground.library.library.MEMORY_BYTES", 900)
        for library in [*on_disk, Library.from_arrays(COUNTS, AXIS, LABELS)]:
            chosen = pickle.loads(pickle.dumps(library.take(rows)))
            assert np.array_equal(chosen.labels, LABELS[rows])
            assert np.array_equal(chosen.counts(), COUNTS[rows])
            assert np.array_equal(np.concatenate([COUNTS[:0], *chosen.blocks()]), COUNTS[rows])


def test_a_large_library_is_never_in_memory(tmp_path):
    frame = np.zeros((1, 40_002), np.uint8)
    arrays = {"wavelength": np.linspace(200, 1000, 40_002), "label": ["a"] * 2000}
    np.savez_compressed(tmp_path / "a.npz", X=np.broadcast_to(frame, (2000, 40_002)), **arrays)
    tracemalloc.start()
    try:
        frames = sum(map(len, load_library(tmp_path / "a.npz", notice=quiet).blocks()))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert frames == 2000
    assert peak_bytes < 2000 * 40_002 * 4 / 3


def test_scratch_space_goes_with_the_library(tmp_path, monkeypatch):
    monkeypatch.setattr(stores, "MEMORY_BYTES", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "lib/a").mkdir(parents=True)
    np.savetxt(tmp_path / "lib/a/1.txt", np.vstack([AXIS, COUNTS]).T)
    library = load_library(tmp_path / "lib")
    assert len(list(tmp_path.glob("*.counts"))) == 1
    del library
    gc.collect()
    assert not list(tmp_path.glob("*.counts"))


def test_a_file_that_changes_while_in_use_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(stores, "MEMORY_BYTES", 0)
    write_npz(tmp_path / "a.npz", COUNTS, AXIS, LABELS, LABELS)
    library = load_library(tmp_path / "a.npz")
    write_npz(tmp_path / "a.npz", COUNTS[::-1], AXIS, LABELS, LABELS)
    with pytest.raises(OrelightError, match="changed"):
        library.counts()


def test_duplicates_are_dropped_even_after_rounding_but_similar_shots_are_not():
    counts = COUNTS / 7
    counts[3] = counts[1]
    counts[5] = [float(f"{count:.6g}") for count in counts[1]]
    counts[7] = counts[1] + np.random.default_rng(1).normal(0, 2, 50)
    counts[12] = counts[22]  # under two labels, so neither can be trusted
    counts[[8, 18]], counts[[9, 19]] = 0, np.nan  # for the quality gate to judge
    library, notices = Library.from_arrays(counts, AXIS, LABELS), []
    kept = library.distinct(notices.append)
    assert set(library.sources) - set(kept.sources) == {f"frame {n}" for n in (4, 6, 13, 23)}
    assert "frame 4 repeats frame 2" in notices[0]
    assert "labels disagree" in notices[1]
    assert np.array_equal(library.counts(), counts, equal_nan=True)


def test_no_measured_shot_is_taken_for_a_duplicate(measured):
    for name in ("alloys", "rocks"):
        library = load_library(measured / name / "train.npz")
        assert len(library.distinct()) == len(library)


def test_labels_fold_over_case_spacing_and_unicode_form():
    assert fold_label(" Rose\u00a0 QUARTZ") == fold_label("rosequartz")
    assert fold_label("He\u0301matite") == fold_label("HÉMATITE") != fold_label("hematite")


def test_writing_is_repeatable_and_a_failure_harms_nothing(tmp_path):
    path = tmp_path / "a.npz"
    write_npz(path, [COUNTS[:7], COUNTS[7:]], AXIS, LABELS)
    written = path.read_bytes()
    with np.load(path) as archive:
        assert np.array_equal(archive["X"], COUNTS)
    write_npz(path, COUNTS, AXIS, LABELS)
    with pytest.raises(ValueError, match="29 frames"):
        write_npz(path, COUNTS[1:], AXIS, LABELS)
    assert path.read_bytes() == written
    assert list(tmp_path.iterdir()) == [path]
