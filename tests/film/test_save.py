import imagecodecs
import numpy as np
import pytest
import tifffile
from film.phantoms import levels, phantom, save_dicom
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from hilum.film import load_mask, save_image, save_mask


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=20)))
def test_a_mask_comes_back_as_it_was(tmp_path_factory, mask):
    path = tmp_path_factory.getbasetemp() / "new/mask.png"
    save_mask(path, mask)
    assert np.array_equal(imagecodecs.png_decode(path.read_bytes()) > 0, mask)
    assert np.array_equal(load_mask(path), mask)


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "I;16"])
def test_every_label_of_a_mask_is_inside(tmp_path, mode):
    labels = np.array([[0, 1, 2, 255]], np.uint8)
    Image.fromarray(labels).convert(mode).save(tmp_path / "mask.png")
    assert load_mask(tmp_path / "mask.png").tolist() == [[False, True, True, True]]


@pytest.mark.parametrize("levels_of", [bool, np.uint8])
def test_a_tiff_mask_that_is_shown_inverted_is_not_read_inverted(tmp_path, levels_of):
    mask = phantom() > 0.5  # tifffile saves booleans so, and ImageJ its binary images
    tifffile.imwrite(tmp_path / "mask.tif", (mask * 255).astype(levels_of), photometric="miniswhite")
    assert np.array_equal(load_mask(tmp_path / "mask.tif"), mask)


@pytest.mark.parametrize(
    "tags", [{"PhotometricInterpretation": "MONOCHROME1"}, {"WindowCenter": 40, "WindowWidth": 400}]
)
def test_a_dicom_mask_under_its_films_header_is_not_read_as_that_film_is_shown(tmp_path, tags):
    mask = phantom() > 0.5
    save_dicom(tmp_path / "mask.dcm", mask * np.uint16(255), **tags)
    assert np.array_equal(load_mask(tmp_path / "mask.dcm"), mask)


def test_the_noise_of_a_jpeg_mask_is_outside(tmp_path):
    Image.fromarray(phantom() > 0.5).convert("L").save(tmp_path / "mask.jpg")
    assert np.array_equal(load_mask(tmp_path / "mask.jpg"), phantom() > 0.5)


@pytest.mark.parametrize("bits", [8, 16])
def test_images_are_saved_in_grey_or_rgb(tmp_path, bits):
    for channels in (1, np.array([1, 0, 0])):
        save_image(tmp_path / "image.png", np.multiply.outer(phantom(), channels), bits)
        saved = imagecodecs.png_decode((tmp_path / "image.png").read_bytes())
        assert np.array_equal(saved, np.multiply.outer(levels(bits), channels))
