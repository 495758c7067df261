"""Against the first rows of the real tables that TorchXRayVision ships."""

import gzip
from ast import literal_eval
from importlib.metadata import distribution
from itertools import islice

import numpy as np
import pandas as pd
import pytest

from hilum.data import read_manifest
from hilum.errors import HilumError
from hilum.film import load_mask


@pytest.fixture
def table(tmp_path):
    def excerpt(name, rows):
        with gzip.open(
            distribution("torchxrayvision").locate_file(f"torchxrayvision/data/{name}"), "rb"
        ) as whole:
            (tmp_path / "train.csv").write_bytes(b"".join(islice(whole, rows + 1)))
        return tmp_path / "train.csv"

    return excerpt


@pytest.mark.parametrize(
    ("options", "uncertain", "unmentioned"),
    [
        ({}, None, None),
        ({"uncertain": "positive"}, True, None),
        ({"uncertain": "negative", "unmarked_negative": True}, False, False),
    ],
)
def test_chexpert_labels_follow_the_choice_for_uncertain_ones(
    table, imported, options, uncertain, unmentioned
):
    truth = pd.read_csv(path := table("chexpert_train.csv.gz", 300))
    rows, _ = imported(path, **options)
    for name, column in {
        "effusion": "Pleural Effusion",
        "pneumonia": "Pneumonia",
        "lung_lesion": "Lung Lesion",
    }.items():
        values = truth[column].mask(truth[column].isna() & (truth["No Finding"] == 1), 0)
        meant = {1: True, 0: False, -1: uncertain}
        assert [row.finding(name) for row in rows] == [meant.get(value, unmentioned) for value in values]
    assert [row.label("frontal") == "1" for row in rows] == list(truth["Frontal/Lateral"] == "Frontal")
    assert (rows[0].patient, rows[0].split, rows[0].label("sex")) == ("chexpert-patient00001", "train", "F")
    assert rows[0].path.resolve() == path.parent / "train/patient00001/study1/view1_frontal.jpg"


def test_mimic_joins_its_three_tables_once(text_file, picture, imported, tmp_path):
    header = "subject_id,study_id,Edema,No Finding,Pleural Effusion,Support Devices"
    text_file("m/mimic-cxr-2.0.0-chexpert.csv", header, "10000001,51,-1.0,,1.0,", "10000001,52,,1.0,,")
    text_file("m/mimic-cxr-2.0.0-negbio.csv", header, "10000001,51,0.0,,0.0,")
    films = {"a": (51, "PA"), "b": (52, "LATERAL"), "c": (53, "")}
    described = (f"{name},10000001,{study},{view},21800506,84558.3" for name, (study, view) in films.items())
    text_file(
        "m/mimic-cxr-2.0.0-metadata.csv",
        "dicom_id,subject_id,study_id,ViewPosition,StudyDate,StudyTime",
        *described,
    )
    text_file("m/mimic-cxr-2.0.0-split.csv", "dicom_id,study_id,subject_id,split", "a,51,10000001,validate")
    for name, (study, _) in films.items():
        picture(f"m/files/p10/p10000001/s{study}/{name}.jpg")
    for source in ("m", "m/mimic-cxr-2.0.0-split.csv"):
        rows, _ = imported(tmp_path / source)
        columns = ("edema", "effusion", "support_devices", "frontal", "split")
        assert [[row.label(column) for column in columns] for row in rows] == [
            [None, "1", None, "1", "val"],
            ["0", "0", None, "0", None],
            [None] * 5,
        ]
    assert (rows[0].patient, rows[0].label("date")) == ("mimic-10000001", "2180-05-06T08:45:58")
    with pytest.raises(HilumError, match="part of MIMIC"):
        imported(text_file("alone/chexpert.csv", header))


def test_padchest_takes_whole_terms_and_no_negative_from_an_incomplete_report(table, imported):
    truth = pd.read_csv(
        path := table("PADCHEST_chest_x_ray_images_labels_160K_01.02.19.csv.gz", 1500), dtype=str
    )
    rows, _ = imported(path)
    terms = [{term.strip() for term in literal_eval(cell)} - {""} for cell in truth.Labels.fillna("[]")]
    assert {"pseudonodule", "unchanged"} <= set().union(*terms)
    for row, listed in zip(rows, terms, strict=True):
        absent = False if listed and not listed & {"unchanged", "exclude", "suboptimal study"} else None
        assert row.finding("nodule") is (bool(listed & {"nodule", "multiple nodules"}) or absent)
        assert row.finding("cardiomegaly") is ("cardiomegaly" in listed or absent)
    assert len({row.patient for row in rows}) == truth.PatientID.nunique()
    assert [rows[1].label(name) for name in ("fibrosis", "frontal", "age", "date")] == [
        "1",
        "0",
        "86",
        "2015-09-14",
    ]


def test_siim_acr_masks_are_those_of_the_challenges_own_code(table, picture, imported):
    truth = pd.read_csv(
        path := table("siim-pneumothorax-train-rle.csv.gz", 20), skipinitialspace=True, dtype=str
    )
    for name in truth.ImageId:
        picture(f"films/{name}.png", 1024, 1024)
    rows, _ = imported(path)
    assert read_manifest(rows[0].manifest).findings == ["pneumothorax"]
    for row, (_, codes) in zip(rows, truth.groupby("ImageId", sort=False).EncodedPixels, strict=True):
        expected = np.zeros(1024**2, bool)
        for code in set(codes) - {"-1"}:
            for start, end in np.cumsum(np.array(code.split(), int)).reshape(-1, 2):
                expected[start:end] = True
        assert row.finding("pneumothorax") == expected.any() == bool(row.finding_boxes) and row.boxes is None
        if expected.any():
            np.testing.assert_array_equal(load_mask(row.mask("pneumothorax")), expected.reshape(1024, 1024).T)
