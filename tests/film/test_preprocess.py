import numpy as np
import pytest
from drawn_chests import draw_chest, lungs_mask

from hilum.film import frame_of, preprocess
from hilum.film.enhance import local_contrast

CHEST = draw_chest(np.random.default_rng(0), sick=True, size=200)[0].astype(np.float32)


def prepared(pixels, *options):
    return preprocess(pixels, frame_of(pixels), 64, *options)


@pytest.mark.parametrize(("sides", "ends"), [(0, 0), (1, 1), (0, 1)])
def test_plain_borders_change_nothing(sides, ends):
    framed = np.pad(CHEST, ((10, 30), (0, 0)), constant_values=ends)
    framed = np.pad(framed, ((0, 0), (50, 5)), constant_values=sides)
    assert frame_of(framed).crop == (50, 10, 250, 210)
    assert np.array_equal(prepared(framed), prepared(CHEST))


def test_twelve_bits_in_sixteen_give_the_same_input():
    assert prepared(CHEST / 16) == pytest.approx(prepared(CHEST), abs=1e-5)


def test_each_stream_takes_its_own_steps():
    lungs = lungs_mask(64)
    image = prepared(CHEST, [["lce"], ["pseudo-colour", "lungs"]], lungs.astype(np.float32))
    assert image.shape == (4, 64, 64)
    assert np.corrcoef(image[0].ravel(), local_contrast(prepared(CHEST)[0]).ravel())[0, 1] > 0.95
    assert image[1:, lungs].max(0).min() > 0.1
    assert not image[1:, :10].any()
