import numpy as np
import pytest
from scipy import ndimage

from hilum.ct.registration import LungField, likeness, register

PLACES = np.indices((256, 256))[::-1]


def chest(seed):
    """Two dark ellipses with a texture of their own."""
    lungs = np.hypot((abs(PLACES[0] - 128) - 48) / 36, (PLACES[1] - 120) / 70) < 1
    texture = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(lungs.shape), 2.5)
    return LungField(
        (ndimage.gaussian_filter(0.8 - 0.5 * lungs, 3) + 0.5 * texture).astype(np.float32), lungs
    )


def seen_through(matrix, field):
    places = (np.tensordot(matrix[:, :2], PLACES, 1) + matrix[:, 2, None, None])[::-1]
    pixels = ndimage.map_coordinates(field.pixels, places, order=1, mode="nearest").clip(0) ** 1.5
    return LungField(pixels, ndimage.map_coordinates(field.lungs, places, order=0))


@pytest.mark.parametrize("missing", [np.s_[:0], np.s_[150:], np.s_[:, 128:]], ids=["none", "bases", "a lung"])
def test_a_known_affine_map_is_found_though_the_mask_misses_dense_lung(missing):
    matrix = np.array([(1.08, 0.07, -14), (-0.05, 1.03, 9)])
    real = seen_through(matrix, chest(0))
    points = np.c_[np.argwhere(real.lungs)[:, ::-1], np.ones(real.lungs.sum())]
    real.lungs[missing] = False
    fit = register(real, chest(0))
    assert np.linalg.norm(points @ (fit.matrix - matrix).T, axis=1).mean() < 1
    assert likeness(real, chest(0), fit.matrix) > 0.9


def test_the_same_outline_with_other_detail_overlaps_well_and_scores_badly():
    fit = register(chest(1), chest(0))
    assert fit.lung_overlap > 0.9
    assert likeness(chest(1), chest(0), fit.matrix) < 0.4


def test_a_fit_that_no_chest_could_have_counts_for_nothing():
    squeezed = seen_through(np.array([(2.2, 0, -154), (0, 1, 0)]), chest(0))
    assert register(squeezed, chest(0)).lung_overlap < 0.7
