"""A NIfTI, NRRD or MHA file as one array."""

import gzip
import os
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hilum.errors import HilumError, needs_extra


def read_file(path: Path, convert: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The voxels, converted slice by slice, and the affine from their index to patient coordinates."""
    with needs_extra("ct"):
        import SimpleITK

    if not path.is_file():
        raise HilumError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
    try:
        image = SimpleITK.ReadImage(str(path))
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[-1]
        raise HilumError(f"{path} cannot be read as a NIfTI, NRRD or MHA volume ({cause})") from error
    header = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    if image.GetDimension() == 4 and image.GetSize()[3] == 1:
        image = image[:, :, :, 0]
    if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() != 1:
        raise HilumError(f"{path} is not a 3D volume with one value in each voxel")
    if "0008|0060" in header and image.GetDepth() == 1:
        raise HilumError(f"{path} is a single DICOM image; give the folder that holds the CT's slices")
    bare_nrrd = path.suffix.lower() in (".nrrd", ".nhdr") and "NRRD_space" not in header
    if bare_nrrd or header.get("qform_code") == header.get("sform_code") == "0":
        raise HilumError(f"{path} does not record its orientation, so left cannot be told from right")
    if path.name.lower().endswith((".nii", ".nii.gz")):
        _check_whole(
            path, float(header["vox_offset"]) + image.GetNumberOfPixels() * int(header["bitpix"]) / 8
        )

    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[:, ::-1]
    affine[:3, 3] = image.GetOrigin()
    stored = SimpleITK.GetArrayViewFromImage(image)
    voxels = np.empty(stored.shape, convert(stored[0]).dtype)
    for index, plane in enumerate(stored):
        voxels[index] = convert(plane)
    return voxels, affine


def _check_whole(path: Path, expected: float) -> None:
    """ITK fills in the lost end of a NIfTI file, and says nothing."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            whole = file.seek(0, os.SEEK_END) >= expected
    except (EOFError, zlib.error, gzip.BadGzipFile):
        whole = False
    if not whole:
        raise HilumError(f"{path} is damaged or cut short")
