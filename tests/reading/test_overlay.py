import numpy as np
import pytest
from PIL import ImageDraw
from read_phantoms import chest_reading, phantom_reading

from hilum.errors import HilumError
from hilum.film import Film
from hilum.reading import Lesion, Orientation, Reading
from hilum.reading.colours import colour
from hilum.reading.overlay import labelled_lesions, legend, overlay


def test_findings_are_drawn_where_they_lie():
    picture = overlay(phantom_reading(), 1000, caption=False).astype(int)
    assert picture.shape == (800, 1000, 3)
    red, _, blue = picture[560, 250]
    assert red > blue + 40
    assert picture[560, 750].tolist() == picture[300, 250].tolist() == [128] * 3
    assert tuple(picture[560, 150]) == tuple(picture[640, 250]) == colour("pneumonia")
    assert np.abs(picture[400, 600] - colour("lungs")).max() < 10


def test_any_finding_the_heart_and_the_ratio_are_drawn_in_their_colours():
    reading = chest_reading(mass=0.9, chest_drain=0.9)
    picture = overlay(reading, 1000, caption=False).astype(int)
    assert tuple(picture[250, 650]) == colour("pneumothorax") and tuple(picture[300, 200]) == colour("mass")
    for name, pixel in {"pneumothorax": picture[250, 750], "chest_drain": picture[100, 500]}.items():
        assert pixel == pytest.approx(0.75 * 128 + 0.25 * np.array(colour(name)), abs=1)
    assert np.abs(picture[450, 350] - colour("heart")).max() < 10
    assert tuple(picture[520, 420]) == colour("heart") and tuple(picture[680, 500]) == colour("lungs")
    assert list(legend(reading)) == ["pneumothorax", "mass", "chest_drain", "lungs", "heart"]
    assert [each.label for each in labelled_lesions(reading)] == ["1  pneumothorax 0.70", "2  mass 0.70"]


def test_the_labels_of_boxes_in_one_place_do_not_cover_each_other():
    reading = chest_reading(mass=0.9)
    stacked = {"mass": reading.findings["pneumothorax"]}
    picture = overlay(
        reading.model_copy(update={"findings": reading.findings | stacked}), 1000, caption=False
    )
    for name in ("pneumothorax", "mass"):
        assert (picture[130:190, 660:750] == colour(name)).all(2).sum() > 1000


def test_the_caption_of_a_film_with_nothing_found_says_what_was_looked_for(monkeypatch):
    written = []
    monkeypatch.setattr(ImageDraw.ImageDraw, "text", lambda _, place, text, *a, **k: written.append(text))
    overlay(chest_reading(pneumothorax=0.1, abnormal=0.1), 777)  # a size whose lettering is not in the cache
    for words in (
        "Routine: Nothing found",
        "Looked for: pneumothorax, pneumonia,",
        "AP view",
        "research only",
    ):
        assert words in "".join(written)


@pytest.mark.parametrize(("width", "height"), [(64, 64), (3000, 2000), (64, 4000), (4000, 64), (5000, 1)])
def test_any_film_gives_a_picture_with_room_for_the_words(width, height):
    picture = phantom_reading(width=width, height=height).overlay()
    assert picture.dtype == np.uint8
    assert 600 < picture.shape[1] <= 1024
    assert 200 < picture.shape[0] <= 1120


def test_a_film_that_was_turned_is_shown_upright():
    upright = phantom_reading()
    x0, y0, x1, y1 = upright.lesions[0].box
    sideways = phantom_reading(
        corrections=("turned 90° clockwise",),
        film=Film(np.rot90(upright.film.pixels)),
        lungs=np.rot90(upright.lungs),
        opacity=np.rot90(upright.opacity),
        lesions=(Lesion(box=(y0, 200 - x1, y1, 200 - x0), score=0.9),),
    )
    assert (np.abs(sideways.overlay().astype(int) - upright.overlay()) > 60).mean() < 0.002


def test_a_negative_is_shown_bone_bright():
    negative = Film(np.full((160, 200), 0.2, np.float32))
    picture = overlay(
        phantom_reading(film=negative, orientation=Orientation(inverted=True)), 1000, caption=False
    )
    assert picture[300, 250].tolist() == [204] * 3


def test_oblong_pixels_are_drawn_to_scale_with_their_boxes():
    film = Film(phantom_reading().film.pixels, spacing=(0.1, 0.2))
    picture = overlay(phantom_reading(film=film), 1000, caption=False)
    assert picture.shape == (400, 1000, 3)
    assert tuple(picture[280, 150]) == tuple(picture[320, 250]) == colour("pneumonia")


def test_a_type_of_two_lines_is_drawn_on_one():
    one, two = (
        phantom_reading(lesions=(Lesion(box=(20, 40, 90, 120), score=0.9, type=name),)).overlay()
        for name in ("ground glass", "ground\nglass")
    )
    assert np.array_equal(one, two)


def test_a_saved_reading_has_no_film_to_draw():
    with pytest.raises(HilumError, match="no film"):
        Reading(source="a.png").overlay()
