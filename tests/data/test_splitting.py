import random
from collections import Counter

import numpy as np
import pytest
from film.phantoms import levels, save_dicom
from PIL import Image

from hilum.data import patients_across_splits, read_manifest, write_table
from hilum.data.splitting import SplitOptions, split_manifest
from hilum.errors import HilumError
from hilum.vocabulary import FINDINGS

HEADER = "file,patient,source,pneumonia,split"


@pytest.fixture(scope="module")
def cohort():
    """600 patients with 1 to 12 films, a tenth of them sick, in three hospitals."""
    draw = random.Random(0)
    return [
        f"{patient}-{film}.png,p{patient},h{patient % 3},{int(patient % 10 == 0)}," + "test" * (patient < 30)
        for patient in range(600)
        for film in range(draw.choice([1, 1, 1, 2, 3, 12]))
    ]


@pytest.fixture
def split(text_file, tmp_path):
    def run(lines, header=HEADER, **options):
        path = text_file("m.csv", header, *lines)
        outcome = split_manifest(path, tmp_path / "split.csv", SplitOptions(**{"copies": False} | options))
        return [read_manifest(file) for file in outcome.files]

    return run


def assignment(manifest):
    return {row.file: row.split for row in manifest}


def test_a_hold_out_is_in_proportion_for_each_class_and_leaks_no_patient(cohort, split):
    (manifest,) = split(cohort)
    assert len(manifest) == len(cohort)
    assert len({(row.patient, row.split) for row in manifest}) == 600
    for label in "01":
        counts = Counter(row.split for row in manifest if row.label("pneumonia") == label)
        shares = {name: count / counts.total() for name, count in counts.items()}
        assert shares == pytest.approx({"train": 0.7, "val": 0.1, "test": 0.2}, abs=0.02)


def test_patients_with_many_films_are_not_all_kept_for_training(cohort, split):
    (manifest,) = split(cohort)
    counts = Counter(row.split for row in manifest if row.file.endswith("-11.png"))
    assert counts["test"] / counts.total() == pytest.approx(0.2, abs=0.04)


def test_the_seed_alone_decides_and_not_the_order_of_rows(cohort, split):
    first = assignment(split(cohort, seed=1)[0])
    assert first == assignment(split(cohort[::-1], seed=1)[0])
    assert first != assignment(split(cohort, seed=2)[0])


def test_each_film_is_tested_in_exactly_one_fold(cohort, split):
    folds = split(cohort, folds=4)
    tested = [row.file for fold in folds for row in fold.select("test")]
    assert sorted(tested) == sorted(assignment(folds[0]))
    for number, fold in enumerate(folds, 1):
        assert fold.splits == ["test", "train", "val"] and not patients_across_splits(fold)
        assert {row.label("fold") for row in fold.select("test")} == {f"fold{number}"}
        assert len(fold.select("test")) == pytest.approx(len(cohort) / 4, rel=0.02)


@pytest.mark.parametrize("options", [{"test": 0.2}, {"keep_test": True}])
def test_with_a_fixed_test_set_the_folds_take_turns_as_val(cohort, split, options):
    folds = split(cohort, folds=3, **options)
    (test,) = {frozenset(assignment(fold.select("test"))) for fold in folds}
    assert sum(len(fold.select("val")) for fold in folds) == len(cohort) - len(test)
    assert "test" in options or test == {line.split(",")[0] for line in cohort if line.endswith("test")}


def test_a_source_s_patient_is_not_trained_on_at_another_source(cohort, split):
    manifests = split([*cohort, "moved.png,p0,h1,1,"], leave_source_out=True)
    assert [{row.source for row in each.select("test")} for each in manifests] == [{"h0"}, {"h1"}, {"h2"}]
    assert [assignment(each).get("moved.png") for each in manifests[:2]] == [None, "test"]
    assert not any(map(patients_across_splits, manifests))


def test_another_column_can_join_rows_and_every_split_gets_some(split):
    (manifest,) = split([f"{n}.png,w{n % 3}" for n in range(30)], "file,Ward", group=["ward"])
    assert len({(row.label("ward"), row.split) for row in manifest}) == len(manifest.splits) == 3


def test_the_command_keeps_altered_copies_together_by_default(shared, hilum_command, text_file, tmp_path):
    names = []
    for film in sorted((shared / "films/quex").glob("*.png"))[:8]:
        with Image.open(film) as picture:
            picture.save(tmp_path / film.name)
            picture.crop((8, 6, 250, 244)).resize((400, 400)).save(tmp_path / f"{film.stem}.jpg", quality=85)
        names += [film.name, f"{film.stem}.jpg"]
    path = text_file("m.csv", "file", *names)
    result = hilum_command("data", "split", path, "--val", 0.3, "--test", 0.3, "--out", tmp_path / "s.csv")
    assert "pairs of copies found: 8" in result.stdout
    assert len({(row.path.stem, row.split) for row in read_manifest(tmp_path / "s.csv")}) == 8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "too few patients"),
        ({"val": 0.5, "test": 0.5}, "leave some films to train on"),
        ({"folds": 1}, "2 or more"),
        ({"stratify": ["grade"]}, "no column 'grade'"),
        ({"leave_source_out": True}, "two or more"),
        ({"keep_test": True}, "no film in split 'test'"),
    ],
)
def test_an_impossible_split_is_explained(split, options, cause):
    with pytest.raises(HilumError, match=cause):
        split(["a,p,h,1,", "b,p,h,0,"], **options)


def test_the_input_is_not_overwritten(cohort, text_file):
    path = text_file("m.csv", HEADER, *cohort)
    with pytest.raises(HilumError, match="is an input"):
        split_manifest(path, path)


def test_synthetic_films_stay_in_train(tmp_path):
    lines = [f"{i}.png,{i % 2},{int(i < 30)}" for i in range(60)]
    (tmp_path / "films.csv").write_text("\n".join(["file,pneumonia,synthetic", *lines]))
    split_manifest(tmp_path / "films.csv", tmp_path / "split.csv", SplitOptions(copies=False))
    splits = [row.split for row in read_manifest(tmp_path / "split.csv")]
    assert (set(splits[:30]), set(splits[30:])) == ({"train"}, {"train", "val", "test"})


def test_a_synthetic_film_of_a_held_out_patient_is_left_out(split):
    lines = [f"{n}{kind}.png,p{n},h{n % 2},{kind}" for n in range(20) for kind in "01"]
    for options in ({}, {"folds": 3}, {"leave_source_out": True}):
        for manifest in split(lines, "file,patient,source,synthetic", **options):
            trained = {row.patient for row in manifest.select("train") if not row.synthetic}
            assert {(row.patient, row.split) for row in manifest if row.synthetic} == {
                (patient, "train") for patient in trained
            }
            assert sum(not row.synthetic for row in manifest) == 20


def test_a_source_is_left_out_however_it_is_typed(split):
    sources = ["Süd", "süd", "Su\u0308d", "Nord", "Nord", "Nord"]
    manifests = split([f"{n}.png,{s}" for n, s in enumerate(sources)], "file,source", leave_source_out=True)
    assert [[row.file[0] for row in each.select("test")] for each in manifests] == [[*"345"], [*"012"]]


def test_a_workbook_s_name_is_not_taken_for_a_folder(cohort, text_file, tmp_path):
    with pytest.raises(HilumError, match="written as CSV"):
        split_manifest(text_file("m.csv", HEADER, *cohort), tmp_path / "split.xlsx")


@pytest.mark.parametrize("footer", ["Total: 120", "Summe,120", "Exported 01/02/2024 by IT"])
def test_a_footer_is_not_dealt_out_as_a_film(split, footer):
    with pytest.raises(HilumError, match=rf"row 8, column file: '{footer[:5]}.* names no film"):
        split([*(f"{n}.png" for n in range(5)), "", footer])


def test_a_film_with_a_transferred_mask_stays_with_the_others_that_its_header_names(split, tmp_path):
    for name in ("paired", "later"):
        save_dicom(tmp_path / f"{name}.dcm", levels(12), PatientID="MRN-1")
    lines = ["paired.dcm,unknown,0.8,", "later.dcm,,,test", *(f"{n}.png,p{n},," for n in range(4))]
    (manifest,) = split(lines, "file,patient,transfer_score,split", keep_test=True)
    assert "paired.dcm" not in assignment(manifest)


def test_a_header_alone_is_named_as_the_cause(split):
    with pytest.raises(HilumError, match="lists no film"):
        split([])


def test_each_split_gets_its_share_of_every_finding_however_rare(tmp_path):
    draw = np.random.default_rng(0).random
    rates = dict(zip(list(FINDINGS)[2:], np.geomspace(0.01, 0.3, 13), strict=True))
    rows = [
        {"file": f"{n}.png", "patient": n // 2} | {f: int(draw() < rate) for f, rate in rates.items()}
        for n in range(1500)
    ]
    write_table(tmp_path / "m.csv", list(rows[0]), rows)
    split_manifest(tmp_path / "m.csv", tmp_path / "s.csv", SplitOptions(copies=False))
    manifest = read_manifest(tmp_path / "s.csv")
    for name in rates:
        splits = [row.split for row in manifest if row.finding(name)]
        assert splits.count("test") == pytest.approx(0.2 * len(splits), abs=2.5), name
        assert splits.count("val") == pytest.approx(0.1 * len(splits), abs=2.5), name


@pytest.mark.parametrize("second", ["", "{}.0", "visit {}b"])
def test_a_header_joins_a_patient_whatever_the_cells_say(dicom, text_file, tmp_path, second):
    lines = ["file,patient,split"]
    for patient in map(str, range(1000, 1012)):
        dicom(f"{patient}a.dcm", PatientID=patient), dicom(f"{patient}b.dcm", PatientID=patient)
        lines += [f"{patient}a.dcm,{patient},train", f"{patient}b.dcm,{second.format(patient)},test"]
    assert len(patients_across_splits(read_manifest(text_file("m.csv", *lines)))) == 12
    split_manifest(tmp_path / "m.csv", tmp_path / "s.csv", SplitOptions(copies=False))
    assert len({(row.file[:4], row.split) for row in read_manifest(tmp_path / "s.csv")}) == 12


def test_a_split_replaces_only_its_own_files_and_leaves_no_old_fold(text_file, tmp_path):
    films = text_file("m.csv", "file", *(f"{n}.png" for n in range(30)))
    mine = text_file("out/films.csv", "my notes")
    with pytest.raises(HilumError, match="in the way"):
        split_manifest(films, mine.parent, SplitOptions(copies=False))
    for folds in (5, 3):
        split_manifest(films, mine.parent, SplitOptions(folds=folds, copies=False))
    assert sorted(path.stem for path in mine.parent.glob("*.csv")) == ["films", "fold1", "fold2", "fold3"]
    assert mine.read_text() == "my notes\n"
    stray = text_file("out/fold9.csv", "file", "1.png")
    with pytest.raises(HilumError, match="fold9"):
        split_manifest(films, mine.parent, SplitOptions(folds=3, copies=False))
    split_manifest(films, mine.parent, SplitOptions(folds=3, copies=False), overwrite=True)
    assert not stray.exists()
