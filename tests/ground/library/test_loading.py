"""Folders, manifests and tables, as people keep them."""

import numpy as np
import openpyxl
import pytest

from orelight.acquisition import Acquisition
from orelight.errors import OrelightError
from orelight_ground.library import load_library, write_npz

AXIS = np.linspace(300, 400, 50)
COUNTS = np.random.default_rng(0).integers(0, 60000, (6, 50)).astype(np.float32)


def save(path, counts=COUNTS[0], axis=AXIS):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.vstack([axis, counts]).T, delimiter=",")


def load(*paths):
    notices = []
    return load_library(*paths, notice=notices.append), "\n".join(notices)


def test_a_folder_gives_classes_specimens_and_firing_order(tmp_path):
    names = [
        "Pyrite/1/shot2.csv",
        "Pyrite/1/shot10.csv",
        "Rose quartz/1/a.csv",
        "rose  QUARTZ/b.CSV",
    ]
    for name, counts in zip(names, COUNTS, strict=False):
        save(tmp_path / name, counts)
    library, notices = load(tmp_path)
    assert library.labels.tolist() == ["Pyrite", "Pyrite", "rose QUARTZ", "rose QUARTZ"]
    assert library.groups.tolist() == ["Pyrite/1", "Pyrite/1", "b.CSV", "rose QUARTZ/1"]
    assert np.array_equal(library.counts(), COUNTS[[0, 1, 3, 2]])
    assert library.sources[1] == str(tmp_path / names[1])
    assert not notices


def test_files_with_no_specimen_are_marked_as_perhaps_one_run(tmp_path):
    save(tmp_path / "galena/a.csv", COUNTS[:2])
    save(tmp_path / "galena/b.csv", COUNTS[2])
    library, notices = load(tmp_path)
    assert library.groups.tolist() == ["a.csv", "a.csv", "b.csv"]
    assert not library.named.any()
    assert not notices  # it matters only to training, which warns


def test_stray_files_do_no_harm(tmp_path):
    save(tmp_path / "galena/a.csv")
    save(tmp_path / "summary.csv", COUNTS[:2])
    silent = [".DS_Store", "galena/._a.csv", "galena/README.txt", "galena/~$a.xlsx", "Thumbs.db"]
    named = {
        "galena/photo.jpg": "\x01\x02",
        "galena/notes.txt": "Cut on 12 March.\nWavelength 1064 nm, 20 shots\n",
        "galena/assay.csv": "element,percent\nPb,86.6\nS,13.4\n",
        "galena/energy.csv": "shot,mJ\n" + "".join(f"{n},{9 + n % 3}\n" for n in range(1, 21)),
    }
    for name, text in (dict.fromkeys(silent, "\x01\x02\x03") | named).items():
        (tmp_path / name).write_text(text)
    (tmp_path / "galena/loop").symlink_to(tmp_path)
    library, notices = load(tmp_path)
    assert len(library) == 1
    assert len(notices.splitlines()) == 1 + len([*named, "summary.csv"])


def test_all_unreadable_files_are_listed_at_once(tmp_path):
    save(tmp_path / "galena/good.csv")
    save(tmp_path / "galena/pixels.csv", np.ones(1024), np.arange(1024))
    damaged = {"empty.csv": b"", "cut.npz": b"PK\x03\x04", "cut.raw8": b"AVS84\x01", "x.asc": b"?"}
    for name, data in damaged.items():
        (tmp_path / "galena" / name).write_bytes(data)
    with pytest.raises(OrelightError) as error:
        load(tmp_path)
    heading, *lines = str(error.value).splitlines()
    assert heading.startswith("5 of 6 files")
    causes = ["whole .npz", "whole AvaSoft", "is empty", "pixel numbers", "no table"]
    assert all(cause in line for cause, line in zip(causes, lines, strict=True))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "file,label,specimen\nd/a.csv,Hématite,1\nd/è.csv,hématite ,2\n",
        "Sample file list;;;\r\n;;;\r\nSpecimen;Mass;Mineral;File name;\r\n"
        "1;2,5;Hématite;D\\A.CSV;\r\n;;;\r\n2;3,1;HÉMATITE;d\\è.csv;\r\nChecked in May\r\n",
        'sep=\t\n"Path"\t"Class"\t"Group"\n"d/a.csv"\t"Hématite"\t1\n# later\nd/è.csv\tHématite\t2',
        "d/a.csv,Hématite,1\nd/è.csv,Hématite,2\n",
    ],
    ids=["clean", "spreadsheet", "quoted", "no header"],
)
def test_a_manifest_saved_any_way_gives_the_clean_result(tmp_path, text, encoding):
    save(tmp_path / "d/a.csv", COUNTS[0])
    save(tmp_path / "d/è.csv", COUNTS[1])
    (tmp_path / "list.csv").write_bytes(text.encode(encoding))
    library, notices = load(tmp_path / "list.csv")
    assert library.labels.tolist() == ["Hématite"] * 2
    assert library.groups.tolist() == ["1", "2"]
    assert np.array_equal(library.counts(), COUNTS[:2])
    assert not notices


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,label\nx.csv,galena\na.csv,galena\ny.csv,pyrite\n", r"(?s)2 of 3.*x\.csv.*y\.csv"),
        ("file,label\na.csv,\n,pyrite\n", r"(?s)line 2 has no label.*line 3 has no file"),
        ("file,colour\na.csv,grey\n", 'Head one "label"'),
    ],
)
def test_a_bad_manifest_names_every_fault(tmp_path, text, cause):
    save(tmp_path / "a.csv")
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(OrelightError, match=cause):
        load(tmp_path / "list.csv")


def test_labels_in_any_script_survive_utf8(tmp_path):
    save(tmp_path / "a.csv")
    (tmp_path / "list.csv").write_bytes("file,label\na.csv,石英\na.csv,Fe₂O₃\n".encode())
    assert load(tmp_path / "list.csv")[0].labels.tolist() == ["石英", "Fe₂O₃"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("turned", [False, True])
def test_a_table_may_have_a_row_or_a_column_a_spectrum(tmp_path, suffix, turned):
    table = [["file", "Label", "specimen", *AXIS.tolist()]]
    for label, counts in zip(["galena", "Galena", "pyrite"], COUNTS.tolist(), strict=False):
        table.append(["old.sif", label, label[0] + "1", *counts])
    table = list(zip(*table, strict=True)) if turned else table
    path = tmp_path / f"table{suffix}"
    if suffix == ".csv":
        path.write_text("\n".join(",".join(map(str, row)) for row in table))
    else:
        book = openpyxl.Workbook()
        for row in table:
            book.active.append(row)
        book.save(path)
    library, _ = load(path)
    assert library.labels.tolist() == ["galena", "galena", "pyrite"]
    assert library.groups.tolist() == ["g1", "g1", "p1"]
    assert np.array_equal(library.counts(), COUNTS[:3])


def test_numbered_headings_name_classes(tmp_path):
    table = np.vstack([AXIS, COUNTS[:3]]).T
    np.savetxt(tmp_path / "t.csv", table, delimiter=",", header="nm,galena_1,galena_2,pyrite_1")
    assert load(tmp_path / "t.csv")[0].labels.tolist() == ["galena", "galena", "pyrite"]


def test_an_npz_with_no_groups_is_one_run_a_class_and_only_named_arrays_are_read(tmp_path):
    unreadable = np.array([object()] * 6)
    arrays = {"X": COUNTS, "wavelength": AXIS, "lit": unreadable, "blank": unreadable}
    np.savez(tmp_path / "a.npz", label=[1, 1, 2, 2, 1, 2], **arrays)
    library, notices = load(tmp_path / "a.npz")
    assert library.groups.tolist() == [f"{label}/a.npz" for label in "112212"]
    assert "one run" in notices


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ({}, "no labels"),
        ({"label": ["a"] * 5}, "5 entries"),
        ({"label": ["a", " "] * 3}, "3 of its spectra have no label"),
        ({"label": np.array(["a"] * 6, object)}, "pickled"),
    ],
)
def test_bad_labels_are_refused(tmp_path, labels, cause):
    np.savez(tmp_path / "a.npz", X=COUNTS, wavelength=AXIS, **labels)
    with pytest.raises(OrelightError, match=cause):
        load(tmp_path / "a.npz")


def test_simulated_frames_move_to_the_measured_axis_within_the_shared_range(tmp_path):
    other = np.concatenate([np.linspace(310, 340, 40), np.linspace(360, 420, 70)])
    gain = Acquisition(gain=50, accumulations=1)
    write_npz(tmp_path / "s.npz", [other] * 3, other, ["a"] * 3, simulated=True, acquisition=gain)
    write_npz(tmp_path / "m.npz", [AXIS], AXIS, ["A"], acquisition=Acquisition(accumulations=9))
    library, notices = load(tmp_path / "s.npz", tmp_path / "m.npz")
    kept = AXIS[(AXIS >= 310) & ((AXIS <= 340) | (AXIS >= 360))]
    assert np.array_equal(library.wavelength_nm, kept)
    assert np.abs(library.counts() - kept).max() < 0.6  # half of the finer pixel
    assert library.simulated.tolist() == [True, True, True, False]
    assert library.acquisition == Acquisition(gain=50)
    assert "resampled" in notices
    assert "accumulations from 1 to 9" in notices


def test_a_narrow_line_survives_resampling_to_wide_pixels(tmp_path):
    fine = np.linspace(290, 410, 6001)
    line = np.where(np.abs(fine - 350.5) < 0.05, 100.0, 0)
    save(tmp_path / "a/1/coarse.csv", COUNTS[:2])
    save(tmp_path / "a/1/fine.csv", line, fine)
    resampled = load(tmp_path)[0].counts()[2]
    assert np.trapezoid(resampled, AXIS) == pytest.approx(np.trapezoid(line, fine), rel=0.02)


def test_an_axis_rounded_by_an_export_is_the_same_axis(tmp_path):
    save(tmp_path / "a/1.csv")
    save(tmp_path / "b/1.csv", COUNTS[1], AXIS.round(2))
    library, notices = load(tmp_path)
    assert np.array_equal(library.counts(), COUNTS[:2])
    assert not notices


def test_files_that_share_too_little_range_are_refused(tmp_path):
    save(tmp_path / "a/1.csv")
    save(tmp_path / "b/2.csv", axis=AXIS + 80)
    with pytest.raises(OrelightError, match=r"1\.csv covers 300.0-400.0 nm.*2\.csv covers 380"):
        load(tmp_path)


def test_the_measured_minerals_load(measured):
    library, notices = load(measured / "minerals")
    assert (len(library.distinct()), len(set(library.labels))) == (61, 44)
    assert "resampled" not in notices
