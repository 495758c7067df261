import functools
import itertools
import re
import sys

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from ct.phantoms import CHEST, LESION, as_ct, as_image, as_mask
from scipy import ndimage

from hilum import HilumError
from hilum.ct import load_ct, load_labels

ORIENTATIONS = [
    "".join(code) for axes in itertools.permutations(["LR", "PA", "SI"]) for code in itertools.product(*axes)
]


@pytest.fixture(scope="module")
def coarse():
    return as_ct(CHEST, spacing=(12.0, 8.0, 8.0))


def saved(image, path):
    sitk.WriteImage(image, path)
    return path


def centroid(volume, where):
    return volume.origin + volume.spacing * ndimage.center_of_mass(where)


@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".mha"])
def test_all_48_orientations_give_the_same_volume(phantom, tmp_path, suffix):
    image = as_image(phantom)[::3, ::4, ::2]
    expected = phantom.voxels[::-2, ::4, ::3][::-1]
    for code in ORIENTATIONS:
        ct = load_ct(saved(sitk.DICOMOrient(image, code), tmp_path / f"ct{suffix}"))
        assert np.array_equal(ct.voxels, expected), code
        assert [*ct.spacing, *ct.origin] == pytest.approx([6, 8, 6, *phantom.origin]), code


def test_an_oblique_volume_is_set_upright(phantom, tmp_path):
    image = as_image(phantom)
    turn = sitk.Euler3DTransform((0, 0, 0), 0.2, -0.1, 0.3)
    oblique = sitk.Resample(
        image, (100,) * 3, sitk.Transform(), sitk.sitkLinear, turn.TransformPoint((-200,) * 3), (4,) * 3,
        turn.GetMatrix(), -1000,
    )  # fmt: skip
    ct = load_ct(saved(oblique, tmp_path / "ct.nrrd"))
    assert centroid(ct, ct.voxels > 300) == pytest.approx([25, -50, 40], abs=0.5)


def test_floats_with_gaps_and_a_fourth_axis_of_one_are_read(phantom, tmp_path):
    floats = np.where(phantom.voxels == -1000, np.nan, phantom.voxels)
    path = saved(sitk.JoinSeries([as_image(phantom.holding(floats))]), tmp_path / "ct.mha")
    assert np.array_equal(load_ct(path).voxels, phantom.voxels)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("kind", "slope", "intercept"),
    [("i2", np.nan, np.nan), ("i2", 0, 7), ("u2", 0.5, -1024), ("i4", 1, 0), ("f4", 1, 0), ("f8", 2, 5)],
)
def test_nifti_voxels_of_any_type_scale_and_byte_order_are_read(
    phantom, tmp_path, order, kind, slope, intercept
):
    units = phantom.voxels[::4, ::4, ::4]
    stored = (units - intercept) / slope if slope > 0 else units
    header = nibabel.Nifti1Header(endianness=order)
    header.set_data_dtype(kind)
    header.set_data_shape(units.T.shape)
    header.set_qform(np.diag([-8, -8, -12, 1]), 1)
    header["scl_slope"], header["scl_inter"], header["vox_offset"] = slope, intercept, 400
    voxels = stored.astype(order + kind).tobytes()
    (tmp_path / "ct.nii").write_bytes(header.binaryblock.ljust(400, b"\0") + voxels)
    assert np.array_equal(nibabel.load(tmp_path / "ct.nii").get_fdata().T, units)
    assert np.array_equal(load_ct(tmp_path / "ct.nii").voxels, units)


def test_a_mask_on_another_grid_lands_in_place(phantom, tmp_path):
    mask = as_mask([LESION], spacing=(1.0, 1.3, 0.9), half_extent=(60, 60, 100))
    loaded = load_labels(saved(sitk.DICOMOrient(as_image(mask), "ASR"), tmp_path / "mask.nii.gz"), phantom)
    assert centroid(loaded, loaded.voxels) == pytest.approx([15, 25, -75], abs=0.6)
    assert loaded.millilitres == pytest.approx(LESION.millilitres, rel=0.03)


@pytest.mark.parametrize("degrees", [0, 20])
def test_a_mask_is_resampled_as_simpleitk_would(phantom, tmp_path, degrees):
    image = sitk.GetImageFromArray(np.random.default_rng(0).integers(0, 2, (9, 14, 11), np.uint8))
    image.SetSpacing((7.3, 5.1, 9.7))
    image.SetOrigin((-31.23, 12.37, 5.41))
    image.SetDirection(sitk.Euler3DTransform((0, 0, 0), np.pi / 2, np.pi, np.radians(degrees)).GetMatrix())
    expected = sitk.Resample(image, as_image(phantom), interpolator=sitk.sitkNearestNeighbor)
    loaded = load_labels(saved(image, tmp_path / "mask.mha"), phantom)
    assert np.array_equal(loaded.voxels, sitk.GetArrayFromImage(expected)[::-1])


def test_a_mask_of_the_same_shape_but_shifted_is_resampled(phantom, tmp_path):
    image = as_image(as_mask([LESION]))
    image.SetOrigin(np.add(image.GetOrigin(), (10, 0, 0)).tolist())
    loaded = load_labels(saved(image, tmp_path / "mask.mha"), phantom)
    assert centroid(loaded, loaded.voxels) == pytest.approx([15, 25, -65], abs=0.6)


def test_a_mask_that_misses_the_ct_is_refused(phantom, tmp_path):
    image = as_image(as_mask([LESION]))
    image.SetOrigin((0, 0, 400))
    with pytest.raises(HilumError, match="misses the CT: 100%"):
        load_labels(saved(image, tmp_path / "mask.nii"), phantom)


def test_a_mask_saved_as_a_bare_array_is_refused_even_if_it_falls_within_the_ct(phantom, tmp_path):
    image = as_image(phantom)
    image.SetOrigin((0, 0, 0))
    bare = sitk.GetImageFromArray(sitk.GetArrayFromImage(as_image(as_mask([LESION]))))
    mask = saved(bare, tmp_path / "mask.nii")
    with pytest.raises(HilumError, match="saved without"):
        load_labels(mask, load_ct(saved(image, tmp_path / "ct.nii")))
    image.SetSpacing((1, 1, 1))
    loaded = load_labels(mask, load_ct(saved(image, tmp_path / "ct.nii")))
    assert np.array_equal(loaded.voxels, as_mask([LESION]).voxels)


def test_a_map_of_probabilities_is_not_taken_for_a_lesion_of_the_whole_chest(phantom, tmp_path):
    probabilities = phantom.holding(np.where(as_mask([LESION]).voxels, 0.9, 0.001))
    with pytest.raises(HilumError, match="background must be zero"):
        load_labels(saved(as_image(probabilities), tmp_path / "mask.nii"), phantom)


def test_an_absent_label_is_refused(phantom, phantom_files):
    with pytest.raises(HilumError, match="no voxel with the label 7"):
        load_labels(phantom_files / "lungs.nii", phantom, [7])


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda hu: hu + 1024,
        lambda hu: hu - 1024,
        lambda hu: hu.clip(-160, 240),
        lambda hu: (hu + 1000) / 2000,
        lambda hu: (hu - hu.mean()) / hu.std(),
    ],
    ids=["no intercept", "intercept twice", "windowed", "0 to 1", "z-scored"],
)
def test_a_volume_that_is_not_in_hounsfield_units_is_refused(phantom, tmp_path, corrupt):
    with pytest.raises(HilumError, match="not in Hounsfield units"):
        load_ct(saved(as_image(phantom.holding(corrupt(phantom.voxels))), tmp_path / "ct.mha"))


def test_voxel_sizes_in_metres_are_refused(phantom, tmp_path):
    image = as_image(phantom)
    image.SetSpacing((0.002, 0.002, 0.003))
    with pytest.raises(HilumError, match="wrong voxel size"):
        load_ct(saved(image, tmp_path / "ct.mha"))


def test_a_nifti_without_orientation_is_refused(phantom_files, tmp_path):
    data = bytearray((phantom_files / "ct.nii").read_bytes())
    data[252:256] = bytes(4)  # qform_code and sform_code
    (tmp_path / "ct.nii").write_bytes(data)
    with pytest.raises(HilumError, match="left cannot be told from right"):
        load_ct(tmp_path / "ct.nii")


@pytest.mark.parametrize(
    ("suffix", "edits", "cause"),
    [
        (".nrrd", {"space.*\n": ""}, "left cannot be told from right"),
        (
            ".nrrd",
            {"space directions.*": "spacings: 8 8 12", "space origin.*\n": ""},
            "left cannot|cannot be read",
        ),
        (".nrrd", {"left-posterior-superior": "scanner-xyz"}, "left cannot be told from right"),
        (".nrrd", {"space: .*": "space dimension: 3"}, "left cannot be told from right"),
        (".mha", {"(TransformMatrix|AnatomicalOrientation).*\n": ""}, "left cannot be told from right"),
        (".mhd", {"(TransformMatrix|AnatomicalOrientation).*\n": ""}, "left cannot be told from right"),
        (".mha", {"RAI": "???"}, "left cannot be told from right"),
        (".mha", {"RAI": "LAI"}, "contradicts itself: its orientation is LAI, and by its matrix RAI"),
        (".mha", {"RAI": "LPS", "TransformMatrix.*\n": ""}, "no TransformMatrix"),
        (".mha", {"ElementSpacing.*\n": ""}, "voxel size"),
        (".mha", {"AnatomicalOrientation.*\n": ""}, None),
        (".nrrd", {"left-posterior-superior": "LPS"}, None),
    ],
)
def test_a_text_header_must_say_how_the_volume_lies(coarse, tmp_path, suffix, edits, cause):
    path = saved(as_image(coarse), tmp_path / f"ct{suffix}")
    data = path.read_bytes()
    header = data[: len(data) - coarse.voxels.nbytes * (suffix != ".mhd")]
    text = functools.reduce(lambda text, edit: re.sub(*edit, text), edits.items(), header.decode())
    path.write_bytes(text.encode() + data[len(header) :])
    if cause is None:
        assert np.array_equal(load_ct(path).voxels, coarse.voxels)
    else:
        with pytest.raises(HilumError, match=cause):
            load_ct(path)


def as_nifti(path, voxels, sform, qform, codes=(1, 1)):
    """`voxels` run from head to foot. The forms are nibabel's: from right, front and head to RAS."""
    image = nibabel.Nifti1Image(voxels.T, None)
    image.set_sform(sform, codes[0])
    image.set_qform(qform, codes[1])
    nibabel.Nifti1Image(voxels.T, None, image.header).to_filename(path)
    return path


def affine_of(volume):
    (high, deep, wide), (down, back, left) = volume.spacing, volume.origin
    return np.array([(-wide, 0, 0, -left), (0, -deep, 0, -back), (0, 0, -high, -down), (0, 0, 0, 1)])


@pytest.mark.parametrize("codes", [(1, 1), (2, 1), (4, 1)])
@pytest.mark.parametrize("axes", [np.diag([-1, 1, 1, 1]), np.diag([1, 1, -1, 1]), np.eye(4)[[1, 0, 2, 3]]])
def test_a_nifti_whose_two_forms_point_different_ways_is_refused(coarse, tmp_path, axes, codes):
    true = affine_of(coarse)
    with pytest.raises(HilumError, match="sform and its qform disagree about the directions"):
        load_ct(as_nifti(tmp_path / "ct.nii", coarse.voxels, axes @ true, true, codes))


def test_a_nifti_s_forms_may_differ_in_scale_only_if_one_maps_to_a_template(coarse, tmp_path):
    true, larger = affine_of(coarse), np.diag([1.3, 1.3, 1.3, 1])
    with pytest.raises(HilumError, match="disagree about the size"):
        load_ct(as_nifti(tmp_path / "ct.nii", coarse.voxels, larger @ true, true))
    ct = load_ct(as_nifti(tmp_path / "ct.nii", coarse.voxels, larger @ true, true, (4, 1)))
    assert [*ct.spacing, *ct.origin] == pytest.approx([*coarse.spacing, *coarse.origin])


def test_a_nifti_with_an_empty_sform_is_refused(coarse, tmp_path):
    with pytest.raises(HilumError, match="impossible orientation"):
        load_ct(as_nifti(tmp_path / "ct.nii", coarse.voxels, np.diag([0, 0, 0, 1]), np.eye(4), (1, 0)))


@pytest.fixture(scope="module")
def tilted():
    """A CT whose every slice starts one row further back, as under a tilt of 17 degrees, and its affine."""
    ct = as_ct(CHEST, spacing=(10.0, 3.0, 6.0))
    voxels = np.pad(ct.voxels, [(0, 0), (len(ct.voxels), 0), (0, 0)], constant_values=-1000)
    affine = affine_of(ct)
    affine[1, 2:] += -3, 3 * len(voxels)
    return np.stack([np.roll(plane, -index, axis=0) for index, plane in enumerate(voxels)]), affine


@pytest.mark.parametrize("codes", [(1, 1), (2, 0), (2, 1)])
def test_the_shear_of_a_tilted_gantry_is_undone_in_a_nifti(tilted, tmp_path, codes):
    voxels, affine = tilted
    ct = load_ct(as_nifti(tmp_path / "ct.nii", voxels, affine, affine, codes))
    assert centroid(ct, ct.voxels > 300) == pytest.approx([25, -50, 40], abs=2)


def test_the_shear_of_a_tilted_gantry_is_undone_in_a_nrrd(tilted, tmp_path):
    voxels, affine = tilted
    vectors = [f"({','.join(map(str, column))})" for column in affine[:3].T]
    (tmp_path / "ct.nrrd").write_bytes(
        f"NRRD0004\ntype: short\ndimension: 3\nsizes: {' '.join(map(str, voxels.shape[::-1]))}\n"
        f"space: right-anterior-superior\nspace directions: {' '.join(vectors[:3])}\n"
        f"space origin: {vectors[3]}\nendian: little\nencoding: raw\n\n".encode()
        + voxels.tobytes()
    )
    ct = load_ct(tmp_path / "ct.nrrd")
    assert centroid(ct, ct.voxels > 300) == pytest.approx([25, -50, 40], abs=2)


def test_a_mask_that_was_drawn_on_a_tilted_ct_and_saved_without_the_shear_lands_in_place(tilted, tmp_path):
    voxels, affine = tilted
    ct = load_ct(as_nifti(tmp_path / "ct.nii", voxels, affine, affine))
    heart = as_nifti(tmp_path / "mask.nii", np.uint8(voxels > 300), None, affine, (0, 1))
    assert centroid(ct, load_labels(heart, ct).voxels) == pytest.approx([25, -50, 40], abs=3)
    moved = nibabel.affines.from_matvec(np.eye(3), (0, 20, 0)) @ affine
    with pytest.raises(HilumError, match="gantry was tilted"):
        load_labels(as_nifti(heart, np.uint8(voxels > 300), None, moved, (0, 1)), ct)


@pytest.mark.parametrize("suffix", [".tif", ".vtk"])
def test_a_stack_in_another_format_is_refused_and_not_placed_by_a_guess(phantom, tmp_path, suffix):
    with pytest.raises(HilumError, match="NIfTI, NRRD or MHA"):
        load_ct(saved(as_image(phantom), tmp_path / f"ct{suffix}"))
    with pytest.raises(HilumError, match="NIfTI, NRRD or MHA"):
        load_labels(saved(as_image(as_mask([LESION])), tmp_path / f"mask{suffix}"), phantom)


def test_an_analyze_file_is_refused(phantom, tmp_path):
    nibabel.AnalyzeImage(phantom.voxels.T, np.diag([2, 2, 3, 1])).to_filename(tmp_path / "ct.hdr")
    with pytest.raises(HilumError, match="left cannot be told from right"):
        load_ct(tmp_path / "ct.hdr")


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("kept", [0, 0.7])
def test_a_file_that_is_cut_short_is_refused(phantom, tmp_path, suffix, kept):
    path = saved(as_image(phantom), tmp_path / f"ct{suffix}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(HilumError, match=r"cannot be read|cut short"):
        load_ct(path)


@pytest.mark.parametrize(("library", "name"), [("SimpleITK", "ct.mha"), ("nibabel", "ct.nii")])
def test_a_missing_library_names_the_extra(tmp_path, monkeypatch, library, name):
    monkeypatch.setitem(sys.modules, library, None)
    (tmp_path / name).touch()
    with pytest.raises(HilumError, match=r"\[ct\]"):
        load_ct(tmp_path / name)
