"""A volume as a folder of DICOM slices."""

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate


def write_series(folder, ct, name="a", *, prone=False, shear=0, lossless=False, **tags):
    """Slices under shuffled names, with blank UIDs. Returns their paths from head to foot."""
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{name}{number}" for number in np.random.default_rng(0).permutation(len(ct.voxels))]
    for index, (path, plane) in enumerate(zip(paths, ct.voxels, strict=True)):
        sign = -1 if prone else 1
        stored = (np.roll(plane, -shear * index, axis=0)[::sign, ::sign] + 1024).astype(np.uint16)
        corner = np.array([index, shear * index, 0]) + prone * np.array([0, *np.subtract(plane.shape, 1)])
        down, back, left = ct.origin + ct.spacing * corner
        image = Dataset()
        image.set_pixel_data(stored, "MONOCHROME2", 12)
        if lossless:
            image.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
            image.PixelData = encapsulate([imagecodecs.jpeg8_encode(stored, lossless=True, bitspersample=12)])
        image.update(
            {
                "SOPClassUID": uid.CTImageStorage,
                "Modality": "CT",
                "SeriesInstanceUID": "",
                "ImagePositionPatient": [left, back, -down],
                "ImageOrientationPatient": [sign, 0, 0, 0, sign, 0],
                "PixelSpacing": ct.spacing[1:].tolist(),
                "RescaleSlope": 1,
                "RescaleIntercept": -1024,
            }
            | {key: value() if callable(value) else value for key, value in tags.items()}
        )
        image.save_as(path, enforce_file_format=True)
    return paths
