"""Ellipsoids in DICOM's patient coordinates (left, back, head; mm), with exact line integrals."""

from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from hilum.ct import Volume


class Ellipsoid(NamedTuple):
    centre: tuple
    radii: tuple
    added_hu: float = 1.0

    @property
    def millilitres(self):
        return 4 / 3 * np.pi * np.prod(self.radii) / 1000


BODY = Ellipsoid((0, 0, 0), (160, 110, 150), 1000)
RIGHT_LUNG = Ellipsoid((-70, 5, 15), (45, 65, 85), -850)
LEFT_LUNG = Ellipsoid((75, 35, 15), (42, 40, 80), -850)
HEART = Ellipsoid((40, -50, -25), (45, 35, 40), 600)  # dense, to stand out
LESION = Ellipsoid((-75, 25, -15), (18, 18, 18), 850)
CHEST = (BODY, RIGHT_LUNG, LEFT_LUNG, HEART, LESION)


def voxelise(shapes, spacing=(3.0, 2.0, 2.0), half_extent=(165, 150, 180)):
    """The shapes' summed values, averaged through each slice's thickness, on hilum's axes."""
    down, back, left = (
        np.arange(-half, half + 1e-6, step) for half, step in zip(half_extent, spacing, strict=True)
    )
    voxels = np.zeros((len(down), len(back), len(left)), np.float32)
    for (x, y, z), (a, b, c), value in shapes:
        reach = c * np.sqrt((1 - ((left - x) / a) ** 2 - ((back[:, None] - y) / b) ** 2).clip(0))
        for plane, level in zip(voxels, -down - z, strict=True):
            inside = np.minimum(reach, level + spacing[0] / 2) - np.maximum(-reach, level - spacing[0] / 2)
            plane += value * inside.clip(0) / spacing[0]
    return Volume(voxels, np.array(spacing), np.array([down[0], back[0], left[0]]))


def as_ct(shapes, **grid):
    volume = voxelise(shapes, **grid)
    return volume.holding(np.rint(volume.voxels - 1000).astype(np.int16))


def as_mask(shapes, **grid):
    volume = voxelise([shape._replace(added_hu=1) for shape in shapes], **grid)
    return volume.holding(volume.voxels > 0.5)


def as_image(volume):
    """The volume as SimpleITK has it, in DICOM's usual order."""
    voxels = volume.voxels[::-1]
    image = sitk.GetImageFromArray(voxels.astype(np.uint8) if voxels.dtype == bool else voxels)
    down, back, left = volume.origin
    image.SetOrigin((left, back, -down - (len(voxels) - 1) * volume.spacing[0]))
    image.SetSpacing(volume.spacing[::-1].tolist())
    return image


def exact(shapes, beam):
    """The line integrals from chord lengths, with the room laid out here and not by `Beam`."""
    pose, behind = beam.pose, 1 if beam.pose.view == "PA" else -1
    turn = Rotation.from_euler("xz", [behind * pose.tilt, -behind * pose.rotation], degrees=True)
    aim = np.array([beam.aim[2], beam.aim[1], -beam.aim[0]])
    source = aim + turn.apply([0, behind * pose.source_mm, 0])
    left, down = np.meshgrid(
        *((np.arange(n) - (n - 1) / 2) * beam.pixel_mm for n in (beam.width, beam.height))
    )
    pixels = np.stack([left, np.full_like(left, -behind * pose.detector_mm), -down], axis=-1)
    rays = aim + pixels @ turn.as_matrix().T - source
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    total = 0
    for centre, radii, value in shapes:
        start, step = (source - centre) / radii, rays / radii
        a, b, c = (step**2).sum(axis=-1), step @ start, start @ start - 1
        total = total + value * 2 * np.sqrt((b**2 - a * c).clip(0)) / a
    return total


def rms_error(found, truth):
    """The RMS of the error over the RMS of the truth."""
    return float(np.linalg.norm(found - truth) / np.linalg.norm(truth))
