import csv
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from ct.phantoms import as_image
from ct.radiographs import dice, radiograph
from ct.series_writer import write_series
from PIL import Image
from pydicom import Dataset, uid
from typer.testing import CliRunner

import hilum
from hilum import HilumError
from hilum.cli import app
from hilum.ct import Pair, Scan, load_ct, prepare, transfer_mask
from hilum.ct.anatomy import coarse
from hilum.data import read_manifest, write_manifest
from hilum.data.header import header_cells
from hilum.data.table import read_table
from hilum.film import load_mask, save_image, save_mask
from hilum.reading import Reader
from hilum.workflows.transfer import transfer_pairs


@pytest.fixture(scope="module")
def ct(shared):
    """The real CT at 2 mm, for speed, and a lesion in its right lung."""
    cells = coarse(load_ct(shared / "ct/lidc-0001.nii.gz"))
    ct = cells.holding(cells.voxels.astype(np.int16))
    down, back, left = np.ogrid[tuple(map(slice, ct.voxels.shape))]
    lesion = ct.holding(((down - 70) / 14) ** 2 + ((back - 105) / 16) ** 2 + ((left - 48) / 11) ** 2 < 1)
    ct.voxels[lesion.voxels] = ct.voxels[lesion.voxels].clip(-400)
    return ct, lesion


@pytest.fixture(scope="module")
def chest(ct):
    return prepare(ct[0], lesions=ct[1])


@pytest.fixture(scope="module")
def films(ct):
    plain = prepare(ct[0], lesions=ct[1], plain=True)
    return [radiograph(plain, seed, 512) for seed in range(3)]


@pytest.fixture(scope="module")
def reader():
    return Reader()


@pytest.fixture(scope="module")
def files(ct, films, shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    for name, volume in zip(("ct", "lesion"), ct, strict=True):
        sitk.WriteImage(as_image(volume), folder / f"{name}.nii")
    save_image(folder / "own.png", films[0].film.pixels)
    shutil.copy(strangers(shared)[0], folder / "stranger.dcm")
    return folder


def write_film(path, film, **attributes):
    dataset = Dataset()
    dataset.set_pixel_data((film.pixels * 4095).astype(np.uint16), "MONOCHROME2", 12)
    dataset.update({"SOPClassUID": uid.DigitalXRayImageStorageForPresentation, **attributes})
    dataset.save_as(path, enforce_file_format=True)
    return path


def strangers(shared):
    return sorted((shared / "films/rsna").glob("*.dcm"))[:2]


@pytest.mark.parametrize(("index", "choose"), [(1, "information"), (2, "information"), (1, "overlap")])
def test_the_mask_lands_on_a_film_at_another_pose_tone_and_warp(chest, films, reader, index, choose):
    transfer = transfer_mask(chest, films[index].film, choose=choose, reader=reader)
    assert transfer.failure() is None
    assert dice(transfer.mask, films[index].mask) > (0.9 if choose == "information" else 0.75)


def test_a_turned_film_with_a_border_gets_its_mask_as_it_is_stored(chest, films, reader):
    film, mask, _ = films[0]
    pixels, mask = (np.rot90(np.pad(image, ((0, 0), (90, 10)))).copy() for image in (film.pixels, mask))
    assert dice(transfer_mask(chest, replace(film, pixels=pixels), reader=reader).mask, mask) > 0.9


def test_another_patients_film_fails(chest, reader, shared):
    transfer = transfer_mask(chest, hilum.load(strangers(shared)[1]), reader=reader)
    assert "another patient" in transfer.failure()


def test_a_mirrored_film_fails_whatever_it_scores(chest, films, reader):
    mirrored = replace(films[0].film, pixels=films[0].film.pixels[:, ::-1].copy())
    transfer = transfer_mask(chest, mirrored, reader=reader)
    assert all("mirror image" in transfer.failure(limit, same_patient=True) for limit in (None, 0, 1))
    assert "lungs overlap" in replace(transfer, lung_overlap=0.4).failure(same_patient=True)


@pytest.fixture(scope="module")
def registered():
    return {}


@pytest.fixture
def register_once(registered, monkeypatch):
    """These tests pair the same CT with the same two films, so they share each film's registration."""

    def remembered(chest, film, **options):
        if film.source not in registered:
            registered[film.source] = transfer_mask(chest, film, **options)
        return registered[film.source]

    monkeypatch.setattr("hilum.workflows.transfer.transfer_mask", remembered)


@pytest.fixture(scope="module")
def transferred(chest, films, reader):
    return transfer_mask(chest, films[0].film, reader=reader)


@pytest.fixture
def propose(ct, transferred, reader, tmp_path, monkeypatch):
    """Transfer from a DICOM CT to a DICOM film with these patient ids, as if registration gave this score."""
    monkeypatch.setattr(Scan, "chest", lambda *_: None)
    monkeypatch.setattr("hilum.workflows.transfer.Reader", lambda _: reader)
    monkeypatch.setattr("hilum.workflows.transfer.transfer_picture", lambda *_: Image.new("L", (1, 1)))

    def run(ids, score, patient=None, name="film", **options):
        result = replace(transferred, score=score)
        monkeypatch.setattr("hilum.workflows.transfer.transfer_mask", lambda *_, **__: result)
        write_series(tmp_path / name, ct[0].holding(ct[0].voxels[::4, ::4, ::4]), PatientID=ids[0])
        path = write_film(tmp_path / f"{name}.dcm", transferred.film, PatientID=ids[1])
        scan = Scan(tmp_path / name, mask=path, patient=patient)
        return transfer_pairs([Pair(scan, path)], tmp_path / "out", **options)[0]

    return run


@pytest.mark.usefixtures("register_once")
def test_the_command_writes_a_proposal_and_refuses_a_stranger(files, films, hilum_command, tmp_path):
    (files / "pairs.csv").write_text(
        "CT;Film;Mask;Hours apart;Triage\n"
        "ct.nii;stranger.dcm;lesion.nii;;\nct.nii;own.png;lesion.nii;47,5;covid\nct.nii;own.png;lesion.nii;49;\n"
        "ct.nii;lesion.nii;lesion.nii;;\n"
    )
    result = hilum_command("ct", "transfer", files / "pairs.csv", "--out", "out", cwd=tmp_path)
    assert result.returncode == 1
    (row,) = read_manifest(tmp_path / "out/films.csv")
    assert row.path.samefile(files / "own.png")
    assert row.patient == "unknown"
    assert (row.mask_origin, row.synthetic, row.boxes, row.label("triage")) == (
        "transferred",
        False,
        None,
        "covid",
    )
    assert row.number("transfer_score") > 0.6
    assert dice(load_mask(row.opacity_mask), films[0].mask) > 0.9
    assert [*(tmp_path / "out/masks").iterdir()] == [row.opacity_mask]

    table = read_table(tmp_path / "out/transfers.csv", ["film"])
    stranger, own, late, no_film = (dict(zip(table.columns, cells, strict=True)) for cells in table.rows)
    assert "another patient" in stranger["refused"]
    assert "not checked" in stranger["note"]
    assert "49.0 hours apart" in late["refused"]
    assert "not a DICOM, PNG" in no_film["refused"]
    with Image.open(tmp_path / "out" / own["picture"]) as picture:
        red, _, blue = np.asarray(picture, int)[:-36].transpose(2, 0, 1)
    eighths = (red > blue + 30).reshape(2, -1, 4, 320).any(axis=(1, 3))
    assert eighths.tolist() == [[False] * 4, [True, False, True, False]]  # on the patient's right in both


@pytest.mark.usefixtures("register_once")
def test_a_second_run_spares_what_a_person_adjusted(files, tmp_path):
    pairs = [Pair(Scan(files / "ct.nii", files / "lesion.nii"), files / "own.png")]
    transfer_pairs(pairs, tmp_path)
    (row,) = read_manifest(tmp_path / "films.csv")
    save_mask(row.opacity_mask, np.ones((512, 512)))
    write_manifest(row.manifest, [row.updated(mask_origin="adjusted")])
    header, line = (tmp_path / "transfers.csv").read_text().splitlines()
    (tmp_path / "transfers.csv").write_text(f"{header},checked by\n{line},A\n")
    transfer_pairs(pairs, tmp_path)
    assert (tmp_path / "transfers.csv").read_text().splitlines() == [f"{header},checked by", f"{line},A"]
    (row,) = read_manifest(tmp_path / "films.csv")
    assert row.mask_origin == "adjusted"
    assert load_mask(row.opacity_mask).all()


@pytest.mark.usefixtures("register_once")
def test_a_refusal_says_what_would_pass_and_outlasts_other_runs_and_an_interruption(files, tmp_path):
    scan = Scan(files / "ct.nii", files / "lesion.nii")
    late, doubtful = Pair(scan, files / "own.png", hours_apart=99), Pair(scan, files / "stranger.dcm")

    def logged():
        with (tmp_path / "transfers.csv").open() as file:
            return {Path(row["film"]).name: row["refused"] for row in csv.DictReader(file)}

    def stop(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        transfer_pairs([late, doubtful, late], tmp_path, min_score=0.4, progress=stop)
    before = logged()
    transfer_pairs(
        [doubtful], tmp_path, min_score=float(re.findall(r"\d+(?:\.\d+)?", before["stranger.dcm"])[-1])
    )
    assert "99.0 hours" in before["own.png"]
    assert logged() == before | {"stranger.dcm": ""}
    assert [row.path.name for row in read_manifest(tmp_path / "films.csv")] == ["stranger.dcm"]


@pytest.mark.parametrize(
    ("ids", "score", "patient", "options", "refusal"),
    [
        (("p1", "p1"), 0.2, None, {}, None),
        (("p1", ""), 0.2, "p1", {}, None),
        (("", ""), 0.2, None, {"same_patient": True}, None),
        (("p1", ""), 0.2, None, {}, "`same_patient`"),
        (("anonymous", "anonymous"), 0.2, None, {}, "`same_patient`"),
        (("p1", "p1"), 0.2, None, {"min_score": 0.3}, "`min_score=0.2`"),
        (("p1", "p2"), 0.9, "p1", {}, "different patient ids"),
        (("p1", "p2"), 0.2, None, {"same_patient": True}, "under the limit of 0.4"),
        (("p1", "p2"), 0.9, None, {"same_patient": True}, None),
    ],
)
def test_the_ids_or_the_user_decide_whether_a_score_suffices(
    propose, tmp_path, ids, score, patient, options, refusal
):
    proposal = propose(ids, score, patient, **options)
    assert refusal in proposal.refused if refusal else proposal.refused is None
    assert bool(proposal.mask) == (tmp_path / "out/films.csv").exists() == (refusal is None)


def test_a_low_score_puts_a_proposal_first_in_review(propose, tmp_path):
    for name, score in (("good", 0.8), ("poor", 0.2), ("fair", 0.5)):
        propose(("p1", "p1"), score, name=name)
    rows = sorted(read_manifest(tmp_path / "out/films.csv"), key=lambda row: -row.number("review_priority"))
    assert [(row.path.stem, bool(row.label("annotation_note"))) for row in rows] == [
        ("poor", True),
        ("fair", False),
        ("good", False),
    ]


def test_dicom_times_decide_whether_a_pair_is_close_enough(ct, films, files, tmp_path):
    write_series(
        tmp_path / "ct",
        ct[0],
        StudyDate="20200228",
        StudyTime="0900",
        TimezoneOffsetFromUTC="+0100",
        PatientID="Doe-1",
    )
    write_series(tmp_path / "ct/thick", ct[0].holding(ct[0].voxels[:2]), PatientID="Doe-1")
    times = {"StudyDate": "20200228", "AcquisitionDateTime": "20200301113000+0200"}
    write_film(tmp_path / "film.dcm", films[0].film, PatientID="Doe-1", **times)
    pairs = [Pair(Scan(tmp_path / "ct", files / "lesion.nii"), tmp_path / "film.dcm")]
    (late,) = transfer_pairs(pairs, tmp_path / "out")
    assert (late.hours_apart, late.mask) == (49.5, None)
    assert not (tmp_path / "out/films.csv").exists()
    (allowed,) = transfer_pairs(pairs, tmp_path / "out", max_hours=50)
    assert allowed.mask
    assert "series 1 of 2" in allowed.note
    (row,) = read_manifest(tmp_path / "out/films.csv")
    assert row.patient == header_cells(tmp_path / "ct/a0")["patient"]
    assert not any("Doe" in path.read_text() for path in (tmp_path / "out").glob("*.csv"))


@pytest.mark.parametrize("name", ["films.csv", "transfers.csv"])
def test_a_table_of_the_users_is_not_overwritten(files, tmp_path, name):
    (tmp_path / name).write_text("file\nward.png\n")
    with pytest.raises(HilumError, match="in the way"):
        transfer_pairs([Pair(Scan(files / "ct.nii", files / "lesion.nii"), files / "own.png")], tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["file\nward.png\n"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ct.nii", "own.png"], "`mask`"),
        (["ct.nii", "absent.png", "--mask", "lesion.nii"], "does not exist"),
        (["ct.nii"], "a CT and a film"),
        (["absent.csv"], "absent.csv does not exist"),
        (["ct.nii", "own.png", "--mask", "lesion.nii", "--model", "absent"], "not a model folder"),
    ],
)
def test_wrong_usage_names_its_cause_and_writes_nothing(files, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(files)
    result = CliRunner().invoke(app, ["ct", "transfer", *arguments, "--out", str(tmp_path / "out")])
    assert isinstance(result.exception, HilumError)
    assert cause in str(result.exception)
    assert not list(tmp_path.iterdir())
