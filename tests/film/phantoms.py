"""An asymmetric phantom, and the means to save it as DICOM."""

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

ROWS, COLUMNS = 48, 70


def phantom():
    """0 to 1, and unlike each of its turns and mirror images."""
    y, x = np.mgrid[0 : 1 : ROWS * 1j, 0 : 1 : COLUMNS * 1j]
    image = 0.4 * x + 0.2 * y + np.exp(-((x - 0.25) ** 2 + (y - 0.3) ** 2) / 0.02)
    return (image - image.min()) / np.ptp(image)


def levels(bits):
    return np.rint(phantom() * (2**bits - 1)).astype(np.uint8 if bits <= 8 else np.uint16)


def rgb(values):
    return np.dstack([values] * 3)


def assert_is_phantom(film, within=0.003):
    assert film.pixels.dtype == np.float32
    assert film.pixels.flags.c_contiguous and film.pixels.flags.writeable
    np.testing.assert_allclose(film.pixels, phantom(), atol=within)


def dataset(values, syntax=uid.ExplicitVRLittleEndian, frame=None, **attributes):
    """A DX image of `values`, or of their compressed `frame`. An attribute of None is left out."""
    image = Dataset()
    image.file_meta = pydicom.dataset.FileMetaDataset()
    image.file_meta.TransferSyntaxUID = syntax
    bits = attributes.get("BitsStored") or 8 * values.itemsize
    defaults = {
        "SOPClassUID": uid.DigitalXRayImageStorageForPresentation,
        "SOPInstanceUID": "1.2.3",
        "Modality": "DX",
        "PatientName": "Phantom^Synthetic",
        "Rows": values.shape[0],
        "Columns": values.shape[1],
        "SamplesPerPixel": 1 if values.ndim == 2 else 3,
        "PlanarConfiguration": None if values.ndim == 2 else 0,
        "PhotometricInterpretation": "MONOCHROME2" if values.ndim == 2 else "RGB",
        "BitsAllocated": 8 * values.itemsize,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": int(values.dtype.kind == "i"),
        "PixelData": values.tobytes() if frame is None else encapsulate([bytes(frame)]),
    }
    for keyword, value in (defaults | attributes).items():
        if value is not None:
            setattr(image, keyword, value)
    return image


def save_dicom(path, values, *arguments, **attributes):
    pydicom.dcmwrite(path, dataset(values, *arguments, **attributes), enforce_file_format=True)
    return path


def table(first, entries, bits=16, vr="OW"):
    """A modality or VOI LUT sequence."""
    item = Dataset()
    item.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries) % 2**16, first, bits])
    item.add_new("LUTData", vr, entries.tobytes() if vr == "OW" else entries.tolist())
    return [item]
