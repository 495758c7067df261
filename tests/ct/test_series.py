import itertools
import shutil
from dataclasses import replace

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


def part(ct, start, stop, added=0):
    return replace(ct, voxels=ct.voxels[start:stop] + added, origin=ct.origin + ct.spacing * (start, 0, 0))


def test_a_copy_with_another_header_and_codec_is_passed_over(ct, tmp_path):
    write_series(tmp_path, ct)
    write_series(tmp_path, part(ct, 3, 20), "copy", lossless=True, SOPInstanceUID=uid.generate_uid)
    loaded = load_ct(tmp_path)
    assert np.array_equal(loaded.voxels, ct.voxels) and "(17 of 34 levels)" in loaded.series


@pytest.mark.parametrize("shared", [1, 4])
def test_acquisitions_that_continue_one_another_are_joined_and_the_longer_fills_the_overlap(
    ct, tmp_path, shared
):
    write_series(tmp_path, part(ct, 0, 12 + shared, 5), AcquisitionNumber=1)
    write_series(tmp_path, part(ct, 12, None), "b", AcquisitionNumber=2)
    loaded = load_ct(tmp_path)
    assert np.array_equal(loaded.voxels, np.concatenate([ct.voxels[:12] + 5, ct.voxels[12:]]))
    assert f"acquisition 2 where slices share a level ({shared} of 34" in loaded.series


@pytest.mark.parametrize("tag", ["AcquisitionNumber", "TemporalPositionIdentifier"])
def test_two_phases_in_one_series_are_never_mixed_and_either_can_be_had(ct, tmp_path, tag):
    write_series(tmp_path, part(ct, 0, None, 5), **{tag: 2})
    write_series(tmp_path, ct, "b", **{tag: 1})
    first, second = load_ct(tmp_path), load_ct(tmp_path, series=2)
    assert np.array_equal(first.voxels, ct.voxels) and np.array_equal(second.voxels, ct.voxels + 5)
    assert second.series == "2 of 2 (slices: 34, 34)" + ", acquisition 2" * (tag == "AcquisitionNumber")


@pytest.mark.parametrize("tag", ["InstanceNumber", "AcquisitionTime"])
def test_of_two_phases_that_only_their_order_tells_apart_the_first_is_taken(ct, tmp_path, tag):
    numbers = map(
        str, itertools.count(101000, 100) if tag == "InstanceNumber" else [101010] * 34 + [101510] * 34
    )
    write_series(tmp_path, ct, "b", **{tag: numbers.__next__})
    write_series(tmp_path, part(ct, 0, None, 5), **{tag: numbers.__next__})
    loaded = load_ct(tmp_path)
    assert np.array_equal(loaded.voxels, ct.voxels)
    assert "the first acquisition where" in loaded.series


def test_slices_that_step_aside_are_refused(ct, tmp_path):
    write_series(tmp_path, part(ct, 0, 15))
    lower = part(ct, 15, None)
    write_series(tmp_path, replace(lower, origin=np.add(lower.origin, (0, 0, 30))), "b")
    with pytest.raises(HilumError, match="do not lie in a line"):
        load_ct(tmp_path)


def test_slices_without_an_orientation_are_refused_with_that_cause(ct, tmp_path):
    write_series(tmp_path, part(ct, 0, 9), ImageOrientationPatient=None)
    with pytest.raises(HilumError, match="no valid position, orientation"):
        load_ct(tmp_path)


def test_compressed_slices_whose_header_has_the_wrong_size_and_depth_are_read(ct, tmp_path):
    _, rows, columns = ct.voxels.shape
    write_series(tmp_path, ct, lossless=True, Rows=columns, Columns=rows - 1, BitsAllocated=8, BitsStored=12)
    assert np.array_equal(load_ct(tmp_path).voxels, ct.voxels)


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
