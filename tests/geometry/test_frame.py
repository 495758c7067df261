import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilum.geometry import Frame, bounds, resize

frames = st.builds(
    lambda width, height, margins, turns, mirrored: Frame(
        width, height, (margins[0], margins[1], width - margins[2], height - margins[3]), turns, mirrored
    ),
    st.integers(200, 500),
    st.integers(200, 500),
    st.tuples(*[st.integers(0, 40)] * 4),
    st.integers(0, 3),
    st.booleans(),
)
BOX = np.array([[50.0, 70.0, 110.0, 150.0]])


@given(frames)
def test_boxes_come_back_where_they_were(frame):
    assert frame.put_boxes(frame.take_boxes(BOX)) == pytest.approx(BOX)


@given(frames)
def test_a_box_stays_on_its_mask_both_ways(frame):
    mask = np.zeros((frame.height, frame.width), np.float32)
    mask[70:150, 50:110] = 1
    taken = frame.take(mask, 256)
    assert bounds(taken > 0.5) == pytest.approx(frame.take_boxes(BOX)[0] * 256, abs=1)
    assert bounds(frame.put(taken) > 0.5) == pytest.approx(BOX[0], abs=1)


def test_a_mask_of_another_size_gives_the_same_part():
    frame = Frame(400, 200, (100, 0, 400, 100))
    small = np.zeros((50, 50), np.float32)
    small[:25, 25:] = 1  # the top right quarter of the film
    assert frame.take(small, 96).mean() == pytest.approx(2 / 3, abs=0.02)


def test_a_large_image_shrinks_to_the_means_of_its_blocks():
    image = np.random.default_rng(0).random((2400, 3000), np.float32)
    assert resize(image, 300, 400) == pytest.approx(image.reshape(400, 6, 300, 10).mean((1, 3)), abs=1e-5)
