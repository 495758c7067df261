"""A NIfTI file's voxels, and where they lie. ITK would drop a tilted gantry's shear, so nibabel reads it."""

import logging
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hilum.ct.volume import NO_ORIENTATION, NOT_A_VOLUME, is_sheared
from hilum.errors import HilumError, needs_extra

SUFFIXES = (".nii", ".nii.gz", ".hdr", ".hdr.gz", ".img", ".img.gz")

_TO_LPS = np.diag([-1, -1, 1, 1])
_MM = {1: 1000, 3: 0.001}  # the codes of metres and micrometres
_SCANNER, _ALIGNED = 1, 2  # an sform with a higher code maps to a template


def read_nifti(path: Path) -> tuple[tuple[int, ...], Iterator[np.ndarray], np.ndarray]:
    """The volume's shape, its slices, and the affine from their index to DICOM's patient coordinates."""
    with needs_extra("ct"):
        import nibabel

    logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)  # it prints each oddity that it mends
    try:
        image: Any = nibabel.load(path)
        is_nifti = isinstance(image.header, nibabel.Nifti1Header)  # the older Analyze format has no forms
        forms = (image.header.get_sform(coded=True), image.header.get_qform(coded=True)) if is_nifti else None
    except Exception as error:  # nibabel raises many kinds for a damaged header
        raise HilumError(f"{path} cannot be read as a NIfTI volume ({error})") from error
    if len(image.shape) < 3 or {*image.shape[3:]} - {1} or image.get_data_dtype().kind not in "iuf":
        raise HilumError(f"{path} {NOT_A_VOLUME}")
    if not forms or all(form is None for form, _ in forms):
        raise HilumError(f"{path} {NO_ORIENTATION}")
    affine = _TO_LPS @ _believed_form(path, *forms[0], *forms[1])
    affine[:3] *= _MM.get(int(image.header["xyzt_units"]) % 8, 1)
    return image.shape[2::-1], _slices(image, path), affine[:, [2, 1, 0, 3]]


def _believed_form(
    path: Path, sform: np.ndarray | None, sform_code: int, qform: np.ndarray | None, qform_code: int
) -> np.ndarray:
    """A header may hold two affines. Only the sform can be sheared; apart from that, they should agree."""
    if sform is None or qform is None:
        return np.array(qform if sform is None else sform)
    sizes = [np.linalg.norm(form[:3, :3], axis=0) for form in (sform, qform)]
    cosine = ((sform * qform)[:3, :3].sum(axis=0) / np.prod(sizes, axis=0).clip(1e-12)).min()
    if not cosine > 0.7:
        cause = "the directions of its axes, so left cannot be told from right, or head from foot"
    elif sform_code > _ALIGNED:
        return qform
    elif is_sheared(sform):
        return sform
    elif not np.allclose(sizes[0], sizes[1], rtol=0.01):
        cause = "the size of its voxels"
    elif sform_code == qform_code and cosine < 0.999:
        cause = "how it is turned"
    else:  # as ITK chooses, so that a mask from a tool that is built on it lands in place
        return qform if sform_code != _SCANNER == qform_code else sform
    raise HilumError(
        f"{path} contradicts itself: its sform and its qform disagree about {cause}. "
        "Convert it from DICOM again, or set the wrong one's code to 0"
    )


def _slices(image: Any, path: Path) -> Iterator[np.ndarray]:
    """One at a time, so that the volume is never held as floats."""
    from nibabel.openers import ImageOpener

    stored, (columns, rows, count) = image.dataobj, image.shape[:3]
    scaled = (stored.slope, stored.inter) != (1, 0)
    try:
        with ImageOpener(stored.file_like) as file:
            file.seek(stored.offset)
            for _ in range(count):
                data = file.read(rows * columns * stored.dtype.itemsize)
                plane = np.frombuffer(data, stored.dtype).reshape(rows, columns)
                yield plane.astype(np.float32) * stored.slope + stored.inter if scaled else plane
            file.read(1)  # gzip checks its sum at the end
    except (ValueError, EOFError, OSError, zlib.error) as error:
        raise HilumError(f"{path} is damaged or cut short") from error
