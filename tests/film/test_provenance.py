import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from hilum.film.provenance import has_provenance, with_provenance
from hilum.film.save import mask_png


@given(arrays(bool, st.tuples(st.integers(1, 20), st.integers(1, 20))))
def test_pillow_and_opencv_read_a_mask_back(tmp_path_factory, mask):
    path = tmp_path_factory.getbasetemp() / "a.lungs.png"
    path.write_bytes(with_provenance(mask_png(mask.T)))
    with Image.open(path) as image:
        assert np.array_equal(image, mask.T)
        assert image.info["Software"] == "hilum read"
    assert np.array_equal(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), mask.T * 255)


def test_a_mask_that_a_person_has_edited_loses_its_provenance(tmp_path):
    path = tmp_path / "a.lungs.png"
    path.write_bytes(with_provenance(mask_png(np.eye(8, dtype=bool))))
    assert has_provenance(path)
    Image.open(path).rotate(90).save(path)
    assert not has_provenance(path)
