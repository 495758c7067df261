import numpy as np
import pytest
from drawn_chests import draw_chest

from hilum.film import preprocess

STEPS = ("trim", "stretch")
CHEST = draw_chest(np.random.default_rng(0), sick=True, size=200)[0].astype(np.float32)


@pytest.mark.parametrize(("sides", "ends"), [(0, 0), (1, 1), (0, 1)])
def test_plain_borders_change_nothing(sides, ends):
    framed = np.pad(CHEST, ((10, 30), (0, 0)), constant_values=ends)
    framed = np.pad(framed, ((0, 0), (50, 5)), constant_values=sides)
    image, frame = preprocess(framed, 64, STEPS)
    assert frame.crop == (50, 10, 250, 210)
    assert np.array_equal(image, preprocess(CHEST, 64, STEPS)[0])


def test_twelve_bits_in_sixteen_give_the_same_input():
    assert preprocess(CHEST / 16, 64, STEPS)[0] == pytest.approx(preprocess(CHEST, 64, STEPS)[0], abs=1e-5)


def test_a_blank_gives_zeros():
    assert not preprocess(np.full((80, 80), 0.3, np.float32), 64, STEPS)[0].round(1).any()
