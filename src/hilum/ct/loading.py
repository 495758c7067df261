"""From files to volumes, however their voxels are stored."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from hilum.ct.series import read_series
from hilum.ct.volume import AIR, Volume
from hilum.errors import HilumError, needs_extra
from hilum.work import Progress, silent

_FROM_LPS = np.array([(0, 0, -1, 0), (0, 1, 0, 0), (1, 0, 0, 0), (0, 0, 0, 1)])
_ALIGNED = 0.05  # grids that part by less than this share of a voxel are the same
_DENSEST = 30000  # HU; within int16


def load_ct(path: Path | str, *, series: int | None = None, progress: Progress = silent) -> Volume:
    """A CT in int16 Hounsfield units, from a folder of DICOM slices or a NIfTI, NRRD or MHA file.

    Of several series in a folder, `series` picks one by its place, from 1; the first has the most slices.
    """
    path = Path(path)
    if path.is_dir():
        voxels, affine, chosen = read_series(path, series, progress)
    elif series is not None:
        raise HilumError(f"{path} is a file; a series can be chosen only from a folder of DICOM slices")
    else:
        (voxels, affine), chosen = _read_file(path), None
    _check_hounsfield(voxels, path)
    if min(voxels.shape) < 8:
        raise HilumError(f"{path} has only {min(voxels.shape)} slices; a film needs the whole chest")
    affine = _FROM_LPS @ affine
    grid = _upright_grid(voxels.shape, affine)
    return replace(
        grid, voxels=_resample(_as_int16(voxels), affine, grid, order=1, outside=AIR), series=chosen
    )


def load_labels(path: Path | str, ct: Volume, labels: Sequence[int] = ()) -> Volume:
    """A mask on the CT's grid, from a file on any grid: its non-zero voxels, or those with these labels."""
    voxels, affine = _read_file(Path(path))
    inside = np.empty(voxels.shape, bool)
    for index, plane in enumerate(voxels):
        inside[index] = np.isin(plane, labels) if labels else np.nan_to_num(plane) != 0
    if labels and not inside.any():
        raise HilumError(f"{path} has no voxel with the label {' or '.join(map(str, labels))}")
    affine = _FROM_LPS @ affine
    _check_overlap(inside, affine, ct, path)
    return ct.holding(_resample(inside, affine, ct, order=0, outside=0))


def _read_file(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The voxels, and the affine from their index to DICOM's patient coordinates."""
    with needs_extra("ct"):
        import SimpleITK

    if not path.is_file():
        raise HilumError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
    try:
        image = SimpleITK.ReadImage(str(path))
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[-1]
        raise HilumError(f"{path} cannot be read as a NIfTI, NRRD or MHA volume ({cause})") from error
    if image.GetDimension() == 4 and image.GetSize()[3] == 1:
        image = image[:, :, :, 0]
    if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() != 1:
        raise HilumError(f"{path} is not a 3D volume with one value in each voxel")
    header = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    if "0008|0060" in header and image.GetDepth() == 1:
        raise HilumError(f"{path} is a single DICOM image; give the folder that holds the CT's slices")
    if header.get("qform_code") == header.get("sform_code") == "0":
        raise HilumError(f"{path} does not record its orientation, so left cannot be told from right")
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[:, ::-1]
    affine[:3, 3] = image.GetOrigin()
    return SimpleITK.GetArrayFromImage(image), affine


def _check_hounsfield(voxels: np.ndarray, path: Path) -> None:
    sample = voxels[::3, ::3, ::3]
    air, tissue = (np.mean((sample > low) & (sample < high)) for low, high in [(-1100, -700), (-200, 300)])
    if min(air, tissue) < 0.01:
        raise HilumError(
            f"{path} is not in Hounsfield units: a chest CT has air near -1000 and soft tissue near 0, "
            f"and its values run from {sample.min():.6g} to {sample.max():.6g}"
        )


def _as_int16(voxels: np.ndarray) -> np.ndarray:
    if voxels.dtype == np.int16:
        return voxels
    whole = np.empty(voxels.shape, np.int16)
    for index, plane in enumerate(voxels):
        whole[index] = np.nan_to_num(plane, nan=AIR).clip(-_DENSEST, _DENSEST).round()
    return whole


def _check_overlap(inside: np.ndarray, affine: np.ndarray, ct: Volume, path: Path | str) -> None:
    low, high = ct.corners
    within = 0
    for index, plane in enumerate(inside):
        rows, columns = np.nonzero(plane)
        points = (
            np.outer(rows, affine[:3, 1]) + np.outer(columns, affine[:3, 2]) + affine[:3] @ (index, 0, 0, 1)
        )
        within += np.count_nonzero(((points >= low) & (points <= high)).all(axis=1))
    share = within / np.count_nonzero(inside) if inside.any() else 1
    if share < 0.8:
        raise HilumError(
            f"{path} misses the CT: {1 - share:.0%} of the mask lies outside it. "
            "Is it another scan's, or was it saved without its origin and orientation?"
        )


def _corner_indices(shape: tuple[int, ...]) -> np.ndarray:
    return np.array([(*corner, 1) for corner in itertools.product(*((0, side - 1) for side in shape))]).T


def _upright_grid(shape: tuple[int, ...], affine: np.ndarray) -> Volume:
    """The grid along the patient's axes that holds these voxels, at about their resolution."""
    corners = (affine @ _corner_indices(shape))[:3]
    steps = np.linalg.norm(affine[:3, :3], axis=0)
    spacing = steps[np.abs(affine[:3, :3] / steps).argmax(axis=1)]
    sides = np.rint(np.ptp(corners, axis=1) / spacing).astype(int) + 1
    return Volume(np.broadcast_to(False, sides), spacing, corners.min(axis=1))


def _resample(voxels: np.ndarray, affine: np.ndarray, grid: Volume, order: int, outside: int) -> np.ndarray:
    """The voxels on `grid`: a view of them, where turning and flipping is enough."""
    shape = grid.voxels.shape
    to_stored = np.linalg.inv(affine) @ np.vstack([np.c_[np.diag(grid.spacing), grid.origin], (0, 0, 0, 1)])
    axes = np.abs(to_stored[:3, :3]).argmax(axis=0)
    flipped = to_stored[axes, range(3)] < 0
    if sorted(axes) == [0, 1, 2] and tuple(np.take(voxels.shape, axes)) == shape:
        corners = _corner_indices(shape)
        turned = np.where(flipped[:, None], np.subtract(shape, 1)[:, None] - corners[:3], corners[:3])
        if np.abs((to_stored @ corners)[axes] - turned).max() < _ALIGNED:
            return np.flip(voxels.transpose(axes), np.flatnonzero(flipped).tolist())
    return ndimage.affine_transform(
        voxels, to_stored, output_shape=shape, order=order, mode="grid-constant", cval=outside
    )
