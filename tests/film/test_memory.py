"""Films that are given as bytes, open files, images, data sets, arrays and tensors."""

import io
import os
import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
import torch
from drawn_models import write_chest_model
from film.phantoms import COLUMNS, ROWS, assert_is_phantom, dataset, levels, phantom, rgb, save_dicom, table
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid

import hilum
from hilum.film import FilmError, load

SAMPLE = Path(hilum.__file__).parent / "sample/synthetic-chest.dcm"


class MetaTensor(torch.Tensor):
    """Like MONAI's: a tensor with a dictionary that its LoadImage fills."""


def loaded_by_monai(values, **meta):
    tensor = torch.from_numpy(np.float32(values)).as_subclass(MetaTensor)
    tensor.meta = {"filename_or_obj": "a.png", **meta}
    return tensor


@given(
    dtype=st.sampled_from(["f4", "f8", ">f4", "i4", "i8", "u4"]),
    scale=st.sampled_from([1e-9, 1, 255, 2048, 1e9]),
    offset=st.sampled_from([0, -0.5, 20]),
    layout=st.sampled_from(
        [
            lambda a: a,
            lambda a: a[None],
            lambda a: a[..., None],
            lambda a: a[None, None],
            lambda a: a[None, ..., None],
            np.asfortranarray,
            rgb,
            lambda a: np.stack([a] * 3),
            lambda a: np.stack([a] * 3)[None],
            lambda a: np.stack([a, a, a, np.full_like(a, a.max())]),
            lambda a: np.dstack([a, np.full_like(a, a.max())]),
        ]
    ),
)
def test_an_array_of_any_type_range_and_layout_gives_the_same_film(dtype, scale, offset, layout):
    if np.dtype(dtype).kind != "f":
        scale, offset = min(max(scale, 2048), 1e7), abs(offset) if dtype == "u4" else offset
    assert_is_phantom(load(layout(((phantom() + offset) * scale).astype(dtype))))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16, torch.float16, torch.bfloat16])
def test_tensors(dtype):
    values = torch.from_numpy(np.rint(phantom() * 255) - 128 * dtype.is_signed).to(dtype)
    assert_is_phantom(load(values[None].requires_grad_(dtype.is_floating_point)))


def test_channels_that_were_normalised_apart_are_one_film():
    mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    assert np.corrcoef(load((phantom() - mean) / deviation).pixels.ravel(), phantom().ravel())[0, 1] > 0.99999


def test_a_film_s_own_pixels_come_back_as_a_copy_and_gaps_are_black():
    pixels = np.float32(phantom() * 0.8)
    film = load(pixels)
    assert np.array_equal(film.pixels, pixels) and not np.shares_memory(film.pixels, pixels)
    pixels[5, 5], pixels[6, 6] = np.nan, np.inf
    assert load(pixels).pixels[[5, 6], [5, 6]].tolist() == [0, 0]
    with pytest.raises(FilmError, match="no finite number"):
        load(pixels * np.nan)


def different_films(count):
    return np.stack(
        [phantom() + np.random.default_rng(seed).normal(0, 0.05, (ROWS, COLUMNS)) for seed in range(count)]
    )


@pytest.mark.parametrize(
    ("unclear", "advice"),
    [
        *((different_films(count), "batch of films to read_many") for count in (2, 3, 4, 9)),
        (np.stack([phantom()] * 3)[:, None], "batch of films to read_many"),
        (np.zeros((ROWS, COLUMNS, 7)), r"shape \(48, 70, 7\).*\(row, column, channel\)"),
        (np.zeros((ROWS, 3)), r"\(row, column\)"),
        (np.zeros((0, 0)), r"\(row, column\)"),
        (np.zeros(900, np.uint8), "as bytes"),
        (phantom() > 0.5, "grey values"),
        (phantom() * 1j, "integers or floats"),
        (["a.png", "b.png"], "not list. Pass several films to read_many"),
        (None, "a film is a path, bytes"),
        (io.StringIO("a"), "mode 'rb'"),
    ],
)
def test_what_is_not_clearly_one_film_gets_advice(reader, unclear, advice):
    for function in (load, reader.read):
        with pytest.raises(hilum.HilumError, match=advice):
            function(unclear)


@pytest.mark.parametrize(
    ("values", "name"),
    [(levels(8), "a.png"), (levels(12), "a.png"), (rgb(levels(8)), "a.jpg"), (levels(16), "a.tif")],
)
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_picture_gives_the_same_pixels_as_bytes_open_file_and_image(tmp_path, values, name, orientation):
    path, exif = tmp_path / name, Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(values).save(path, exif=exif, compression="tiff_lzw")  # only TIFF heeds that
    expected = load(path)
    with path.open("rb") as file, Image.open(path) as image:
        file.read(9)
        films = [load(each) for each in (path.read_bytes(), bytearray(path.read_bytes()), file, image)]
        assert file.tell() == 9
    assert all(np.array_equal(film.pixels, expected.pixels) for film in films)
    assert [film.source for film in films] == ["", "", str(path), str(path)]


@pytest.mark.parametrize("mode", ["P", "LA", "RGBA", "CMYK", "YCbCr", "I", "F"])
def test_an_image_of_any_mode(mode):
    assert_is_phantom(load(Image.fromarray(levels(8)).convert(mode)), 0.01)


def test_a_pipe_is_read_to_its_end():
    out, into = os.pipe()
    os.write(into, imagecodecs.png_encode(levels(8)))
    os.close(into)
    with os.fdopen(out, "rb") as pipe:
        assert_is_phantom(load(pipe))


@pytest.mark.parametrize(
    ("syntax", "frame"),
    [
        (uid.ImplicitVRLittleEndian, None),
        (uid.DeflatedExplicitVRLittleEndian, None),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode(levels(12))),
    ],
)
def test_a_data_set_gives_its_file_s_film_and_stays_as_it_was(tmp_path, syntax, frame):
    header = {"VOILUTSequence": table(0, np.arange(4096, dtype=np.uint16)[::-1] // 2), "PatientAge": "040Y"}
    header |= {"PhotometricInterpretation": "MONOCHROME1", "ImagerPixelSpacing": [0.2, 0.3]}
    path = save_dicom(tmp_path / "a", levels(12), syntax, frame, **header)
    made, read = dataset(levels(12), syntax, frame, **header), pydicom.dcmread(path)
    for each in (made, read, pydicom.dcmread(path, defer_size=100)):
        film = load(each)
        assert np.array_equal(film.pixels, load(path).pixels)
        assert (film.age, film.spacing) == (40, (0.2, 0.3))
    assert read == pydicom.dcmread(path) and made == dataset(levels(12), syntax, frame, **header)


def test_a_data_set_needs_no_file_meta_but_needs_a_film(tmp_path):
    bare = dataset(levels(12))
    del bare.file_meta
    assert_is_phantom(load(bare))
    with pytest.raises(FilmError, match="no pixel data"):
        load(pydicom.dcmread(save_dicom(tmp_path / "a", levels(8)), stop_before_pixels=True))
    with pytest.raises(FilmError, match="segmentation"):
        load(dataset(levels(8), SOPClassUID=uid.SegmentationStorage))


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    return hilum.Reader(write_chest_model(tmp_path_factory.mktemp("memory") / "model"))


def test_read_many_takes_a_batch_or_any_iterable_and_names_each_film(reader):
    batch = torch.from_numpy(different_films(3))[:, None]
    assert [each.source for each in reader.read_many(batch)] == ["0", "1", "2"]
    assert [each.source for each in reader.read_many(np.array([str(SAMPLE)]))] == [str(SAMPLE)]
    cut = Image.open(io.BytesIO(imagecodecs.png_encode(levels(16))[:900]))
    assert [each.source for each in reader.read_many({SAMPLE: "a label"})] == [str(SAMPLE)]
    readings = list(reader.read_many([SAMPLE, b"a letter", cut]))
    assert {each.source: each.status for each in readings} == {str(SAMPLE): "ok", "1": "error", "2": "error"}
    assert len(hilum.to_frame(readings)) == 3


@pytest.mark.parametrize(
    "one",
    [
        "a.png",
        SAMPLE,
        b"abc",
        io.BytesIO(),
        phantom(),
        rgb(phantom()),
        dataset(levels(8)),
        Image.new("L", (9, 9)),
    ],
)
def test_read_many_refuses_one_film_at_once(reader, one):
    with pytest.raises(hilum.HilumError, match="pass one film to read"):
        reader.read_many(one)


def test_read_many_is_safe_from_a_reused_buffer_and_a_closed_file(reader):
    films, buffer = different_films(4), np.empty((ROWS, COLUMNS))

    def reused():
        for film in films:
            buffer[:] = film
            yield buffer
        with SAMPLE.open("rb") as file:
            yield file

    *arrays, last = reader.read_many(reused())
    assert all(
        np.array_equal(each.film.pixels, load(film).pixels) for each, film in zip(arrays, films, strict=True)
    )
    assert last.status == "ok"


def test_the_shipped_model_gives_one_reading_in_every_form():
    expected, stored = hilum.read(SAMPLE), pydicom.dcmread(SAMPLE)
    pixels, boxes = expected.film.pixels, [each.box for each in expected.lesions]
    assert boxes and expected.width != expected.height
    same, size = (SAMPLE.read_bytes(), stored), {"width": expected.width, "height": expected.height}
    assert [each.findings for each in hilum.read_many(same)] == [expected.findings] * 2
    arrays = {
        "TorchXRayVision": (pixels[None] * 2 - 1) * 1024,
        "MONAI": loaded_by_monai(pixels.T, **size),
        "MONAI, not swapped": loaded_by_monai(pixels, **size),
        "MONAI, from DICOM": loaded_by_monai(pixels.T[None, ..., None]),
        "MONAI, swapped back": loaded_by_monai(pixels),
    }
    for name, reading in zip(arrays, hilum.read_many(arrays.values()), strict=True):
        assert reading.pneumonia.probability == pytest.approx(expected.pneumonia.probability, abs=1e-3)
        np.testing.assert_allclose([each.box for each in reading.lesions], boxes, atol=0.2, err_msg=name)
        assert reading.corrections is None


def test_importing_hilum_imports_no_library_and_reading_an_array_imports_no_torch(reader):
    script = (
        "import sys; before = set(sys.modules); import hilum\n"
        "added = {name.split('.')[0] for name in set(sys.modules) - before}\n"
        "assert added <= {'hilum', *sys.stdlib_module_names}\n"
        "import numpy; hilum.Reader(sys.argv[1]).read(numpy.eye(99)); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, reader.ensemble.models[0].folder], check=True)
