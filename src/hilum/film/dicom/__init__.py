"""DICOM films. Imported only when such a file is met."""

from typing import BinaryIO

import imagecodecs
import numpy as np
import pydicom
from pydicom.encaps import get_frame
from pydicom.pixels import apply_modality_lut, apply_voi_lut

from hilum.film.film import Film, check_size


def size(file: BinaryIO) -> tuple[int, int]:
    header = pydicom.dcmread(file, force=True, stop_before_pixels=True)
    return check_size(header.Columns, header.Rows)


def film(file: BinaryIO) -> Film:
    header = pydicom.dcmread(file, force=True)
    check_size(header.Columns, header.Rows)
    syntax = header.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian).value
    if syntax in pydicom.uid.JPEGTransferSyntaxes:
        stored = imagecodecs.jpeg_decode(get_frame(header.PixelData, 0, number_of_frames=1))
    else:
        stored = header.pixel_array
    shown = apply_voi_lut(apply_modality_lut(stored, header), header).astype(np.float32)
    shown = (shown - shown.min()) / max(np.ptp(shown), 1)
    return Film(
        1 - shown if header.PhotometricInterpretation == "MONOCHROME1" else shown,
        modality=header.get("Modality") or None,
        view=header.get("ViewPosition") or None,
        body_part=header.get("BodyPartExamined") or None,
    )
