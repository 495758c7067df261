"""Render the bundled sample film from LIDC-IDRI-0001, with simulated ground glass and consolidation.

    python scripts/make_sample.py CT LABELS

LABELS marks the right lung 1, the left lung 2 and the heart 3.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from pydicom import Dataset, uid
from scipy import ndimage

from hilum.ct import Volume, load_ct, load_labels, prepare
from hilum.ct.anatomy import coarse
from hilum.ct.lesions import Severity, flood, simulate
from hilum.film import Film

SAMPLE = Path(__file__).resolve().parents[1] / "src/hilum/sample/synthetic-chest.dcm"
CREDIT = (
    "SYNTHETIC: projected from the CT LIDC-IDRI-0001 (Armato et al. 2011, TCIA, CC BY 3.0), "
    "with simulated ground glass and consolidation. Not a radiograph of a patient."
)
SEED = 0
BLOOD = 45  # HU
CLOSER = np.array([(0, 0, 10), (-30, 0, -12)])  # mm off the frame, whose lowest part shows only abdomen


def without_contrast(ct: Volume, heart: Volume) -> Volume:
    """The CT with plain blood for its contrast medium, which no chest radiograph shows."""
    thick = ndimage.binary_opening(ct.voxels > 190, np.ones((1, 7, 7)))
    thick[:24] = False  # higher up, the vein touches the collarbone
    vessels = ndimage.binary_propagation(thick & heart.voxels, mask=thick)
    injected = ndimage.binary_dilation(ct.voxels > 1900, iterations=4, mask=ct.voxels > 500)
    medium = ndimage.binary_dilation(vessels | injected | heart.voxels, np.ones((3, 7, 7)))
    return ct.holding(np.where(medium, np.minimum(ct.voxels, BLOOD), ct.voxels))


def thinner_slices(volume: Volume, order: int) -> Volume:
    """Three slices for each one, so that ribs are not stepped."""
    voxels = ndimage.zoom(volume.voxels, (3, 1, 1), order=order, mode="nearest", grid_mode=True)
    spacing = volume.spacing / (3, 1, 1)
    return Volume(voxels, spacing, volume.corners[0] + spacing / 2)


def lettered(film: Film) -> np.ndarray:
    """The film in 8 bits, with a side marker and the word SYNTHETIC."""
    pixels = np.rint(film.pixels * 255).astype(np.uint8)
    cv2.putText(pixels, "L", (film.width - 60, 150), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 235, 2, cv2.LINE_AA)
    corner = (film.width - 120, film.height - 16)
    cv2.putText(pixels, "SYNTHETIC", corner, cv2.FONT_HERSHEY_SIMPLEX, 0.6, 235, 1, cv2.LINE_AA)
    return pixels


def as_dicom(film: Film) -> Dataset:
    pixels = lettered(film)
    image = Dataset()
    image.set_pixel_data(pixels, "MONOCHROME2", 8, generate_instance_uid=False)
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        setattr(image, keyword, uid.generate_uid(entropy_srcs=[keyword, pixels.tobytes().hex()]))
    unknown = "PatientName PatientBirthDate PatientSex StudyDate StudyTime StudyID AccessionNumber"
    image.update(dict.fromkeys([*unknown.split(), "ReferringPhysicianName"], ""))
    image.update(
        {
            "SOPClassUID": uid.SecondaryCaptureImageStorage,
            "ConversionType": "SYN",
            "ImageType": ["DERIVED", "SECONDARY"],
            "Modality": film.modality,
            "BodyPartExamined": film.body_part,
            "ViewPosition": film.view,
            "PatientOrientation": ["L", "F"],
            "PatientID": "SYNTHETIC",
            "SeriesNumber": 1,
            "InstanceNumber": 1,
            "PixelSpacing": [f"{mm:.4f}" for mm in film.spacing],
            "SeriesDescription": "SYNTHETIC chest film with simulated lesions",
            "DerivationDescription": CREDIT,
        }
    )
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ct", type=Path)
    parser.add_argument("labels", type=Path)
    given = parser.parse_args()
    ct = load_ct(given.ct)
    lungs = load_labels(given.labels, ct, (1, 2))
    ct = without_contrast(ct, load_labels(given.labels, ct, (3,)))
    ct = ct.holding(np.stack([*flood(ct, simulate(coarse(lungs), SEED, Severity(share=0.2)))]))
    chest = prepare(thinner_slices(ct, order=3), lungs=thinner_slices(lungs, order=0))
    chest = replace(chest, frame=chest.frame + CLOSER)
    as_dicom(chest.project().film).save_as(SAMPLE, enforce_file_format=True)


if __name__ == "__main__":
    main()
