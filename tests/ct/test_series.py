import shutil

import highdicom
import imagecodecs
import numpy as np
import pytest
from ct.phantoms import CHEST, as_ct
from ct.series_writer import write_series
from pydicom import dcmread, uid
from pydicom.sr.codedict import codes
from scipy import ndimage

from hilum import HilumError
from hilum.ct import load_ct, load_labels


@pytest.fixture(scope="module")
def ct():
    return as_ct(CHEST, spacing=(10.0, 3.0, 4.0))


@pytest.mark.parametrize(
    "how", [{}, {"prone": True}, {"lossless": True}, {"SeriesInstanceUID": uid.generate_uid}]
)
def test_shuffled_slices_give_the_volume_back(ct, tmp_path, how):
    write_series(tmp_path, ct, **how)
    loaded = load_ct(tmp_path)
    assert np.array_equal(loaded.voxels, ct.voxels)
    assert [*loaded.spacing, *loaded.origin] == pytest.approx([*ct.spacing, *ct.origin])
    assert loaded.series is None


def test_the_shear_of_a_tilted_gantry_is_undone(ct, tmp_path):
    write_series(tmp_path, ct, shear=1)
    loaded = load_ct(tmp_path)
    heart = loaded.origin + loaded.spacing * ndimage.center_of_mass(loaded.voxels > 300)
    assert heart == pytest.approx([25, -50, 40], abs=2)


def test_scouts_strays_and_copies_are_passed_over(ct, tmp_path):
    paths = write_series(tmp_path, ct)
    shutil.copy(paths[3], tmp_path / "copy.dcm")
    write_series(
        tmp_path, ct.holding(ct.voxels[:1] * 0), "scout", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]
    )
    (tmp_path / "notes.txt").write_text("chest")
    (tmp_path / "key.png").write_bytes(imagecodecs.png_encode(np.eye(64, dtype=np.uint8)))
    assert np.array_equal(load_ct(tmp_path).voxels, ct.voxels)


@pytest.mark.parametrize(
    ("folder", "tags"),
    [
        ("", {"SeriesInstanceUID": "1.2.3"}),
        ("", {"SeriesNumber": 3}),
        ("", {"ConvolutionKernel": "B70"}),
        ("b", {}),
    ],
)
def test_of_several_series_the_longest_is_taken_or_the_one_asked_for(ct, tmp_path, folder, tags):
    write_series(tmp_path, ct.holding(ct.voxels[:20] + 5), "short", **({} if folder else tags))
    write_series(tmp_path / folder, ct)
    longest = load_ct(tmp_path)
    assert np.array_equal(longest.voxels, ct.voxels)
    assert longest.series == "1 of 2 (slices: 34, 20)"
    assert np.array_equal(load_ct(tmp_path, series=2).voxels, ct.voxels[:20] + 5)
    with pytest.raises(HilumError, match="no series 3"):
        load_ct(tmp_path, series=3)


def test_series_that_cannot_be_told_apart_are_refused(ct, tmp_path):
    write_series(tmp_path, ct)
    write_series(tmp_path, ct.holding(ct.voxels + 5), "b")
    with pytest.raises(HilumError, match="same level"):
        load_ct(tmp_path)


def test_two_patients_are_refused_without_naming_them(ct, tmp_path):
    write_series(tmp_path / "a", ct, PatientID="MRN-1")
    write_series(tmp_path / "b", ct, PatientID="MRN-2")
    with pytest.raises(HilumError, match="several patients") as refusal:
        load_ct(tmp_path)
    assert "MRN" not in str(refusal.value)


def test_a_missing_slice_is_refused_and_located(ct, tmp_path):
    paths = write_series(tmp_path, ct)
    paths[10].unlink()
    with pytest.raises(HilumError, match=f"missing.*{paths[9].name} and {paths[11].name} are 20 mm apart"):
        load_ct(tmp_path)


def test_a_slice_that_is_cut_short_is_named(ct, tmp_path):
    path = write_series(tmp_path, ct)[5]
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(HilumError, match=f"{path.name} has pixels that cannot be read"):
        load_ct(tmp_path)


def test_slices_without_their_intercept_are_refused(ct, tmp_path):
    write_series(tmp_path, ct, RescaleIntercept=None)
    with pytest.raises(HilumError, match="not in Hounsfield units"):
        load_ct(tmp_path)


def test_a_dicom_segmentation_is_refused_and_not_misplaced(ct, tmp_path):
    blank = ("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "StudyID", "AccessionNumber")
    tags = dict.fromkeys((*blank, "StudyDate", "StudyTime"), "")
    tags |= dict.fromkeys(("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"), "1.2.3")
    paths = write_series(tmp_path, ct, SOPInstanceUID=uid.generate_uid, SliceThickness=10, **tags)
    segment = highdicom.seg.SegmentDescription(1, "heart", codes.SCT.Organ, codes.SCT.Heart, "MANUAL")
    highdicom.seg.Segmentation(
        [*map(dcmread, paths)], ct.voxels > 300, "BINARY", [segment], "1.2.4", 2, "1.2.5", 1, *"abcd"
    ).save_as(tmp_path / "seg.dcm")
    with pytest.raises(HilumError, match="convert a segmentation"):
        load_labels(tmp_path / "seg.dcm", load_ct(tmp_path))


def test_one_slice_or_an_empty_folder_says_what_to_give(ct, tmp_path):
    with pytest.raises(HilumError, match="no DICOM CT slices"):
        load_ct(tmp_path)
    with pytest.raises(HilumError, match="give the folder"):
        load_ct(write_series(tmp_path, ct)[0])
