"""A NIfTI, NRRD or MHA file as one array."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hilum.errors import HilumError, needs_extra

# ITK opens more, but makes up the orientation of a TIFF stack and the slices' places in a DICOM SEG.
_READERS = ("NiftiImageIO", "NrrdImageIO", "MetaImageIO")
_NIFTI_TYPES = {
    **{2: "u1", 512: "u2", 768: "u4", 1280: "u8"},
    **{256: "i1", 4: "i2", 8: "i4", 1024: "i8"},
    **{16: "f4", 64: "f8"},
}
_NIFTI_HEADERS = (348, 540)  # a file starts with its header's length, which tells its byte order


def read_file(path: Path, convert: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The voxels, converted slice by slice, and the affine from their index to patient coordinates."""
    with needs_extra("ct"):
        import SimpleITK

    if not path.is_file():
        raise HilumError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
    reader = SimpleITK.ImageFileReader()
    reader.SetFileName(str(path))
    kind = reader.GetImageIOFromFileName(str(path))
    if kind == "GDCMImageIO":
        raise HilumError(
            f"{path} is a single DICOM file. For a CT, give the folder that holds its slices; "
            "convert a segmentation, or a CT of many frames, to NIfTI, NRRD or MHA"
        )
    if kind not in _READERS:
        raise HilumError(f"{path} cannot be read as a NIfTI, NRRD or MHA volume")
    try:
        reader.ReadImageInformation()
        header = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
        _check_header(reader, header, path)
        shape = reader.GetSize()[2::-1]
        if path.name.lower().endswith((".nii", ".nii.gz")) and int(header["datatype"]) in _NIFTI_TYPES:
            slices = _nifti_slices(path, header, shape)
        else:
            image = reader.Execute()
            slices = iter(SimpleITK.GetArrayViewFromImage(image).reshape(shape))
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[-1]
        raise HilumError(f"{path} cannot be read as a NIfTI, NRRD or MHA volume ({cause})") from error
    first = convert(next(slices))
    voxels = np.empty(shape, first.dtype)
    voxels[0] = first
    for index, plane in enumerate(slices, 1):
        voxels[index] = convert(plane)
    affine = np.eye(4)
    directions = np.reshape(reader.GetDirection(), (reader.GetDimension(), -1))
    affine[:3, :3] = (directions * reader.GetSpacing())[:3, 2::-1]
    affine[:3, 3] = reader.GetOrigin()[:3]
    return voxels, affine


def _check_header(reader: Any, header: dict[str, str], path: Path) -> None:
    size = reader.GetSize()
    if len(size) < 3 or size[3:] not in ((), (1,)) or reader.GetNumberOfComponents() != 1:
        raise HilumError(f"{path} is not a 3D volume with one value in each voxel")
    bare_nrrd = path.suffix.lower() in (".nrrd", ".nhdr") and "NRRD_space" not in header
    if bare_nrrd or header.get("qform_code") == header.get("sform_code") == "0":
        raise HilumError(f"{path} does not record its orientation, so left cannot be told from right")


def _nifti_slices(path: Path, header: dict[str, str], shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """ITK would hold the volume twice, and fill in the lost end of a file without a word."""
    slope, intercept = float(header["scl_slope"]), float(header["scl_inter"])
    scaled = slope != 0 and (slope, intercept) != (1, 0)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            order = "<" if int.from_bytes(file.read(4), "little") in _NIFTI_HEADERS else ">"
            kind = np.dtype(order + _NIFTI_TYPES[int(header["datatype"])])
            file.seek(int(float(header["vox_offset"])))
            for _ in range(shape[0]):
                stored = np.frombuffer(file.read(shape[1] * shape[2] * kind.itemsize), kind).reshape(
                    shape[1:]
                )
                yield stored.astype(np.float32) * slope + intercept if scaled else stored
            file.read(1)  # gzip checks its sum at the end
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise HilumError(f"{path} is damaged or cut short") from error
