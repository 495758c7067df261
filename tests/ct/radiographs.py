"""Stand-ins for a patient's real film: rendered from the CT, but not as hilum renders its own."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from hilum.ct import Beam, Pose, line_integrals
from hilum.film import Film


class Radiograph(NamedTuple):
    film: Film
    mask: np.ndarray
    pose: Pose


def radiograph(chest, seed, size=1024, bend_mm=2.0):
    """A film at a random pose and distance, with scatter, noise, a gamma curve and a known warp.

    The warp turns, stretches, shears and shifts the film, and bends it smoothly by `bend_mm` RMS, which no
    affine map undoes. Give it a chest from `prepare(..., plain=True)`: with the couch, and with plain bone.
    """
    random = np.random.default_rng(seed)
    pose = Pose(str(random.choice(["PA", "AP"])), *random.uniform((-10, -5, 1050), (10, 5, 1750)).tolist())
    framed = chest.beam(pose, size)
    beam = Beam(pose, framed.aim, size, size, framed.pixel_mm * 1.08)
    depth = line_integrals(chest.attenuation, beam, extend=True) * 2e-5
    primary = np.exp(-depth)
    within = np.minimum(primary, np.median(primary) * 4)
    photons = 2e4 * (primary + 0.3 * ndimage.uniform_filter(within, size // 4))
    signal = -np.log(np.maximum(random.poisson(photons), 1)).astype(np.float32)
    signal += random.uniform(0.5, 1.5) * (signal - ndimage.uniform_filter(signal, size // 12))
    low, high = np.percentile(signal[size // 5 : -size // 5, size // 5 : -size // 5], [1, 99])
    grey = (0.12 + 0.76 * (signal - low) / (high - low)).clip(0, 1) ** random.uniform(0.7, 1.4)
    places = _warp(random, size, bend_mm * pose.magnification / beam.pixel_mm)
    pixels = ndimage.map_coordinates(grey, places, order=1, mode="nearest") + random.normal(
        0, 0.015, grey.shape
    )
    mask = ndimage.map_coordinates(line_integrals(chest.lesions, beam), places, order=1) > 0.5
    return Radiograph(Film(pixels.clip(0, 1).astype(np.float32)), mask, pose)


def _warp(random, size, bend):
    angle = np.radians(random.uniform(-6, 6))
    turn = np.array([(np.cos(angle), -np.sin(angle)), (np.sin(angle), np.cos(angle))])
    linear = turn @ (np.eye(2) + random.uniform(-1, 1, (2, 2)) * [(0.07, 0.03), (0.03, 0.07)])
    places = np.tensordot(linear, np.indices((size, size)) - size / 2, 1)
    places += size * random.uniform(0.46, 0.54, (2, 1, 1))
    waves = np.cos(np.pi * np.outer(np.linspace(0, 1, size), range(4)))
    bends = waves @ random.standard_normal((2, 4, 4)) @ waves.T
    return places + bends * bend / np.sqrt((bends**2).sum(axis=0).mean())


def dice(one, other):
    return 2 * (one & other).sum() / (one.sum() + other.sum())


def ball(chest, seed, mm=40.0):
    """A round lesion of this diameter, anywhere well inside the chest's lungs."""
    lungs = chest.lungs
    depth = ndimage.distance_transform_edt(lungs.voxels > 0.5, lungs.spacing)
    centre = np.random.default_rng(seed).choice(np.argwhere(depth > mm / 4))
    offsets = (np.moveaxis(np.indices(depth.shape), 0, -1) - centre) * lungs.spacing
    return lungs.holding(np.linalg.norm(offsets, axis=-1) < mm / 2).cropped()
