"""A film that is stored mirrored, from its header to its picture."""

from dataclasses import replace

import numpy as np
import pytest
from film.phantoms import levels, save_dicom

import hilum
from hilum.geometry import Frame


def orientation(image):
    """The header's two directions, for an image whose values are 2 on the left and 1 at the feet."""
    steps = int(image[0, 1] - image[0, 0]), int(image[1, 0] - image[0, 0])
    return [{2: "L", -2: "R", 1: "F", -1: "H"}[step] for step in steps]


@pytest.mark.parametrize("turns", range(4))
def test_a_header_tells_a_mirror_image_from_a_turn(tmp_path, turns):
    usual = np.array([[0, 2], [1, 3]])
    for image, mirrored in ((usual, False), (usual[:, ::-1], True)):
        path = save_dicom(tmp_path / "a", levels(8), PatientOrientation=orientation(np.rot90(image, turns)))
        assert hilum.load(path).mirrored == mirrored


@pytest.mark.parametrize("value", [None, "", "RF", "R", ["R", ""], ["A", "F"], ["RA", "FP"]])
def test_only_two_directions_in_the_frontal_plane_count(tmp_path, value):
    film = hilum.load(save_dicom(tmp_path / "a", levels(8), PatientOrientation=value))
    assert film.mirrored == (value == ["RA", "FP"])


def test_a_mirrored_frame_carries_boxes_as_it_does_pixels():
    film, box = np.zeros((10, 12), np.float32), np.array([[3, 2, 5, 5]])
    film[2:5, 3:5] = 1
    frame = Frame(12, 10, (2, 1, 10, 9), 1, mirrored=True)
    square = frame.take(film, 8)
    assert np.array_equal(square, np.rot90(film[1:9, 2:10])[:, ::-1])
    x0, y0, x1, y1 = (8 * frame.take_boxes(box)[0]).astype(int)
    assert square[y0:y1, x0:x1].all() and (x1 - x0) * (y1 - y0) == 6
    assert np.array_equal(frame.put(square), film)
    assert np.array_equal(frame.put_boxes(frame.take_boxes(box)), box)


@pytest.fixture(scope="module")
def usual(shared):
    return hilum.read(shared / "films/hannover/00870a9c.png")


@pytest.mark.parametrize("turns", [0, 1])
def test_a_mirrored_film_has_the_patients_sides_and_its_own_pixels(usual, turns):
    def stored(image):
        return np.ascontiguousarray(np.rot90(image[:, ::-1], turns))

    reading = hilum.read(hilum.Film(stored(usual.film.pixels), mirrored=True))
    assert reading.corrections[turns:] == ("mirrored, as its header asks",)
    assert [(each.side, each.zone) for each in reading.lesions] == [
        (each.side, each.zone) for each in usual.lesions
    ]
    assert reading.severity.zones == pytest.approx(usual.severity.zones, abs=0.02)
    assert (reading.opacity != stored(usual.opacity)).mean() < 0.002
    assert (np.abs(reading.overlay().astype(int) - usual.overlay()) > 60).mean() < 0.005


def test_a_header_that_the_heart_contradicts_swaps_no_sides_and_is_reported(usual):
    reading = hilum.read(replace(usual.film, mirrored=True))
    assert reading.orientation.header_overruled and "check the sides" in reading.corrections[0]
    assert (reading.lesions, reading.severity) == (usual.lesions, usual.severity)
