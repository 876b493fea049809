"""Manifests of standards, and the chemistry that an .npz library may carry."""

import numpy as np
import pytest

from orelight.errors import OrelightError
from orelight_ground.library import load_library, read_standards, write_npz


@pytest.fixture
def read(tmp_path):
    (tmp_path / "a.csv").write_text("1")

    def read(text):
        (tmp_path / "list.csv").write_text(text, encoding="utf-8")
        return read_standards(tmp_path / "list.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "file,specimen,SiO2,FeOT,MgO\n,,%,%,%\na.csv,JA-2,56.4,9,\nMean,,56.4,9,\n",
        "Standards\n\nFILE;Specimen;SIO2 (wt%);feo wt.%;Mgo\nA.CSV;JA-2;56,4;9,0;n.a.\n;;;;\n",
        "file,sample,SiO₂,Fe₂O₃(T),FeO,LOI,Total\na.csv,JA-2,56.4 %,10.002,3,2,99\n",
        "file,specimen,SiO2_wt_pct,FeO,Fe2O3\na.csv,JA-2,56.4 ± 0.2,4.501,5\n",
        "file\tspecimen\tSiO2\tFeO*\tFe2O3\na.csv\tJA-2\t56.4\t9\t1\n",
    ],
)
def test_a_manifest_saved_any_way_gives_the_same_oxides(read, tmp_path, text):
    (standard,) = read(text)
    assert (standard.file, standard.specimen) == (tmp_path / "a.csv", "JA-2")
    assert standard.oxides == pytest.approx({"SiO2": 56.4, "FeOT": 9}, abs=1e-3)


def test_other_tables_are_not_standards(read):
    assert read("file,label\na.csv,quartz\n") is None
    assert read("wavelength,SiO2\n" + "".join(f"{300.5 + n},{n}\n" for n in range(9))) is None


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.csv,56,4,9,1,1", "more cells"),
        ("a.csv,lots,9,1,1", '"lots" for SiO2'),
        ("a.csv,564,9,1,1", "total 575"),
        ("a.csv,0.56,0.09,0.1,0.1", "fractions"),
        ("a.csv,56,9,1,1\n,56,9,1,1", "no file"),
    ],
)
def test_a_doubtful_row_is_refused(read, row, cause):
    with pytest.raises(OrelightError, match=cause):
        read(f"file,SiO2,FeOT,MgO,CaO\n{row}\n")


def test_compositions_follow_their_frames(tmp_path):
    rng = np.random.default_rng(0)
    axis_nm, counts, fractions = np.linspace(300, 400, 50), rng.random((3, 50)), rng.random((3, 93))
    known, plain = tmp_path / "known.npz", tmp_path / "plain.npz"
    write_npz(known, [counts], axis_nm, [*"abc"], [*"abc"], compositions=fractions, classes="{}")
    write_npz(plain, [counts[0], rng.random(50)], axis_nm, [*"ad"], [*"ad"])
    assert load_library(plain).compositions is None
    library = load_library(known, plain).distinct(lambda _: None).take([3, 1])
    assert np.isnan(library.compositions[0]).all()
    assert library.compositions[1] == pytest.approx(fractions[1])
    assert library.catalogue == ["{}"]
