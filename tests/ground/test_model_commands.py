"""`train`, `classify`, `evaluate` and `recipe`, as a user runs them."""

import json

import numpy as np
import pytest

import orelight
from tests.toy import WAVELENGTH_NM, save, toy_frames, toy_library


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def write_csv(path, counts, wavelength_nm=WAVELENGTH_NM):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.c_[wavelength_nm, counts], delimiter=",", header="nm,counts", comments="")
    return path


def test_a_seed_gives_the_same_bundle_in_another_process(cli, toy_files, quick_recipe, tmp_path):
    done = cli("train", toy_files.train, "-o", tmp_path / "m", "--recipe", quick_recipe, "--json")
    assert (tmp_path / "m").read_bytes() == toy_files.model.read_bytes()
    assert lines(done)[0]["validation"] == "by specimen"
    assert "fold 1 of 3" in done.stderr


def test_a_folder_of_csv_trains_by_an_edited_copy_of_a_recipe(warm_cli, tmp_path):
    for name in ("alpha", "beta"):
        for number, frame in enumerate([*toy_frames(name, 4), *toy_frames(None, seed=len(name))]):
            write_csv(tmp_path / "library" / name / f"{number}.csv", frame)
    recipe = tmp_path / "mine.toml"
    recipe.write_text(warm_cli("recipe", "default").stdout.replace("[300, 900]", "[77]"))
    done = warm_cli("train", tmp_path / "library", "-o", tmp_path / "m", "--recipe", recipe)
    assert "2 frames (no plasma: 2)" in done.stdout
    assert "on 77 features" in done.stdout
    assert (
        "beta"
        in warm_cli(
            "classify", tmp_path / "m", write_csv(tmp_path / "x.csv", toy_frames("beta", seed=9)[0])
        ).stdout
    )


def test_train_names_untested_classes_and_mislabelled_specimens(warm_cli, quick_recipe, tmp_path):
    library = toy_library(("alpha", "beta", "delta", "zeta"), specimens=10, shots=2)
    library = library.take(np.r_[:42, 60:62])
    library.labels[:2] = "beta"
    path, page = save(library, tmp_path / "library.npz"), tmp_path / "report.html"
    done = warm_cli("train", path, "-o", tmp_path / "m", "--recipe", quick_recipe, "--report", page)
    assert "Accuracy    47.5% of held-out single frames, counting the untested" in done.stdout
    assert "on so few targets it could be 32%" in done.stdout
    assert "2 of 4 classes had too few shots or specimens to hold out: delta, zeta" in done.stdout
    assert "alpha-0 (beta, taken for alpha)" in done.stdout
    assert "<td>alpha-0</td><td>beta</td>" in page.read_text()


def test_a_failed_training_leaves_the_old_model(warm_cli, tmp_path):
    model = tmp_path / "old.orelight"
    model.write_bytes(b"precious")
    done = warm_cli(
        "train", save(toy_library(["alpha"]), tmp_path / "one.npz"), "-o", model, status=1
    )
    assert "at least two classes" in done.stderr
    assert model.read_bytes() == b"precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["old.orelight", "one.npz"]


def test_training_never_writes_over_its_library(cli, tmp_path):
    library = save(toy_library(), tmp_path / "library.npz")
    assert "also an input" in cli("train", library, "-o", library, status=1).stderr
    assert "X" in np.load(library)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[selection]\nfeaturs = [1]", "unknown field `featurs`"), ("= 3", "not a valid recipe")],
)
def test_a_faulty_recipe_is_named(warm_cli, tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    assert cause in warm_cli("recipe", tmp_path / "bad.toml", status=1).stderr


def test_classify_takes_a_file_as_one_target_or_each_frame_alone(warm_cli, toy_files, tmp_path):
    path = tmp_path / "shots.npz"
    frames = np.vstack([toy_frames(name) for name in (None, "alpha", "beta")])
    np.savez(path, X=frames, wavelength=WAVELENGTH_NM)
    (target,) = lines(warm_cli("classify", toy_files.model, path, "--json"))
    assert (target["label"], target["shots"]) == ("alpha", 2)
    each = lines(warm_cli("classify", toy_files.model, path, "--each", "--json"))
    assert [verdict["label"] for verdict in each] == [None, "alpha", "beta"]


def test_one_bad_file_does_not_cost_the_others_their_verdicts(cli, toy_files, tmp_path):
    frame = toy_frames("beta")[0]
    narrow = write_csv(tmp_path / "narrow.csv", frame[:200], WAVELENGTH_NM[:200])
    good = write_csv(tmp_path / "good\x1b[2J.csv", frame)
    done = cli("classify", toy_files.model, narrow, tmp_path / "absent.csv", good, status=1)
    assert "good\\x1b[2J.csv" in done.stdout
    assert "narrow.csv: the spectrum covers 300-362 nm, but the model needs" in done.stderr
    assert "absent.csv" in done.stderr


def test_a_cut_model_is_named(cli, toy_files, tmp_path):
    (tmp_path / "cut").write_bytes(toy_files.model.read_bytes()[:999])
    assert "cut short" in cli("classify", tmp_path / "cut", toy_files.test, status=1).stderr


def test_evaluate_scores_frames_and_targets_whatever_the_labels_case(warm_cli, toy_files, tmp_path):
    library = toy_library(("alpha", "beta", "zeta"), specimens=1, shots=20, seed=1, blanks=1)
    path = tmp_path / "test.npz"
    np.savez(
        path, X=library.counts(), wavelength=WAVELENGTH_NM, label=np.char.upper(library.labels)
    )
    (scores,) = lines(warm_cli("evaluate", toy_files.model, path, "--json"))
    assert scores["accuracy"] == pytest.approx(2 / 3)
    assert scores["frames"]["outcomes"]["no_signal"] == 3
    assert scores["targets"]["outcomes"] == {"identified": 2, "unknown": 1}
    assert scores["unseen_classes"] == ["ZETA"]
    assert "66.7%" in warm_cli("evaluate", toy_files.model, path).stdout


def test_the_measured_alloys_train_and_fly(cli, warm_cli, measured, tmp_path):
    model, test = tmp_path / "alloys.orelight", measured / "alloys" / "test.npz"
    assert (
        "blocks of time" in warm_cli("train", measured / "alloys" / "train.npz", "-o", model).stdout
    )
    flown = lines(cli("hil", model, "--replay", test, "--json"))

    data, loaded = np.load(test), orelight.load(model)
    counts, lit, groups = data["X"], data["lit"], data["group"]
    runs = [np.flatnonzero(groups == group) for group in dict.fromkeys(groups)]
    targets = [run[at : at + 20] for run in runs for at in range(0, len(run) - 19, 20)]
    for line, rows in zip(flown, targets, strict=True):
        verdict = loaded.classify(counts[rows])
        assert line["fired"] == line["shots"] == verdict.shots
        assert (line["outcome"], line["probabilities"]) == (verdict.outcome, verdict.probabilities)
    scored = [line for line, rows in zip(flown, targets, strict=True) if lit[rows].any()]
    assert np.mean([line["label"] == line["truth"] for line in scored]) >= 0.88
    assert np.mean([line["shots"] for line in scored]) <= 3
    assert (
        np.mean([x["label"] != x["truth"] for x in scored if x["outcome"] == "identified"]) <= 0.05
    )
