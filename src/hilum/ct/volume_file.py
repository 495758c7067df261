"""A NIfTI, NRRD or MHA file as one array."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from hilum.ct import nifti
from hilum.ct.volume import NO_ORIENTATION, NOT_A_VOLUME
from hilum.errors import HilumError, needs_extra

_HEADER_BYTES = 2**20
_NRRD_SPACES = {"ras", "las", "lps"}  # the others, such as scanner-xyz, are not tied to the patient
_MHA_MATRICES = ("transformmatrix", "orientation", "rotation")
_MHA_DEFAULT = "RAI"  # each letter is the side from which an axis starts


def read_file(path: Path, convert: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The voxels, converted slice by slice, and the affine from their index to patient coordinates."""
    if not path.is_file():
        raise HilumError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
    read = nifti.read_nifti if path.name.lower().endswith(nifti.SUFFIXES) else _read_with_itk
    shape, slices, affine = read(path)
    axes = affine[:3, :3]
    if not (
        np.isfinite(affine).all() and abs(np.linalg.det(axes)) > 0.5 * np.linalg.norm(axes, axis=0).prod()
    ):
        raise HilumError(f"{path} has an impossible orientation: its axes are missing, or nearly parallel")
    if 0 in shape:
        raise HilumError(f"{path} {NOT_A_VOLUME}")
    first = convert(next(slices))
    voxels = np.empty(shape, first.dtype)
    voxels[0] = first
    for index, plane in enumerate(slices, 1):
        voxels[index] = convert(plane)
    return voxels, affine


def _read_with_itk(path: Path) -> tuple[tuple[int, ...], Iterator[np.ndarray], np.ndarray]:
    with needs_extra("ct"):
        import SimpleITK

    reader = SimpleITK.ImageFileReader()
    reader.SetFileName(str(path))
    kind = reader.GetImageIOFromFileName(str(path))
    if kind == "GDCMImageIO":
        raise HilumError(
            f"{path} is a single DICOM file. For a CT, give the folder that holds its slices; "
            "convert a segmentation, or a CT of many frames, to NIfTI, NRRD or MHA"
        )
    # ITK opens more, but makes up the orientation of a TIFF stack and the slices' places in a DICOM SEG.
    if kind not in ("NrrdImageIO", "MetaImageIO"):
        raise HilumError(f"{path} cannot be read as a NIfTI, NRRD or MHA volume")
    try:
        reader.ReadImageInformation()
        size = reader.GetSize()
        if len(size) < 3 or size[3:] not in ((), (1,)) or reader.GetNumberOfComponents() != 1:
            raise HilumError(f"{path} {NOT_A_VOLUME}")
        directions = np.reshape(reader.GetDirection(), (len(size), -1))[:3, :3]
        if fault := (_mha_fault if kind == "MetaImageIO" else _nrrd_fault)(_fields(path), directions):
            raise HilumError(f"{path} {fault}")
        image = reader.Execute()
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[-1]
        raise HilumError(f"{path} cannot be read as a NIfTI, NRRD or MHA volume ({cause})") from error

    def slices() -> Iterator[np.ndarray]:
        """Views of the image, which lives as long as this generator."""
        yield from SimpleITK.GetArrayViewFromImage(image).reshape(size[2::-1])

    affine = np.eye(4)
    affine[:3, :3] = (directions * reader.GetSpacing()[:3])[:, ::-1]
    affine[:3, 3] = reader.GetOrigin()[:3]
    return size[2::-1], slices(), affine


def _fields(path: Path) -> dict[str, str]:
    """A text header's fields by their names in lower case. ITK fills in the missing ones without a word."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES).decode("latin-1")
    header = re.split(r"\n\r?\n" if header.startswith("NRRD") else "ElementDataFile", header, maxsplit=1)[0]
    pairs = re.findall(r"^\s*([A-Za-z ]+?)\s*[:=](.*)$", header, re.MULTILINE)
    return {name.lower(): value.strip() for name, value in pairs}


def _nrrd_fault(fields: dict[str, str], _directions: np.ndarray) -> str | None:
    space = fields.get("space", "").lower()
    initials = "".join(word[0] for word in re.findall(r"[a-z]+", space))
    return (
        None if {space[:3], initials[:3]} & _NRRD_SPACES and "space directions" in fields else NO_ORIENTATION
    )


def _mha_fault(fields: dict[str, str], directions: np.ndarray) -> str | None:
    """ITK goes by the matrix alone. Some writers put the default letters beside any matrix."""
    letters = fields.get("anatomicalorientation", "").upper()
    has_letters = bool(re.fullmatch("[RLAPIS]{3}", letters))
    has_matrix = any(name in fields for name in _MHA_MATRICES)
    if not has_letters and (not has_matrix or (letters == "???" and np.array_equal(directions, np.eye(3)))):
        return NO_ORIENTATION
    if has_letters and letters != _MHA_DEFAULT:
        along = [("RL", "AP", "IS")[abs(axis).argmax()][int(max(axis, key=abs) < 0)] for axis in directions.T]
        if not has_matrix:
            return f"has no TransformMatrix, and tools read its orientation, {letters}, in opposite ways"
        if letters != "".join(along):
            return f"contradicts itself: its orientation is {letters}, and by its matrix {''.join(along)}"
    return None if {"elementspacing", "elementsize"} & fields.keys() else "does not record its voxel size"
