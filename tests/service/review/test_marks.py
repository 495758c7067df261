from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from pydantic import ValidationError

from hilum.service.review.marks import MarkedBox, Mask


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_a_mask_is_its_runs_starting_outside(pixels):
    mask = Mask.of(pixels, *pixels.shape[::-1])
    runs = [0] * bool(pixels.flat[0]) + [len(list(run)) for _, run in groupby(pixels.flat)]
    assert mask.runs == runs
    assert np.array_equal(mask.pixels(), pixels)
    assert mask.empty == (not pixels.any())


def test_a_small_square_mask_is_stretched_over_a_large_film_on_a_bounded_grid():
    pixels = np.zeros((256, 256), bool)
    pixels[128:, :64] = True
    rows, columns = np.nonzero(Mask.of(pixels, 3000, 1500).pixels())
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (256, 511, 0, 255)


@pytest.mark.parametrize("runs", [[], [5], [7, -1], [2, 5]])
def test_runs_that_do_not_fill_the_mask_are_refused(runs):
    with pytest.raises(ValidationError):
        Mask(width=3, height=2, runs=runs)


@pytest.mark.parametrize("box", [(5, 5, 5, 9), (9, 0, 1, 4), (0, 0, 0.0001, 4), (0, 0, 1e12, 4)])
def test_a_box_that_a_manifest_could_not_hold_is_refused(box):
    with pytest.raises(ValidationError, match="has an area"):
        MarkedBox(box=box)
