import subprocess
import sys

import imagecodecs as codecs
import numpy as np
import pytest
import tifffile
from film.phantoms import dataset, levels, rgb, save_dicom, table
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid

from hilum.film import FilmError, load
from hilum.parallel import threaded

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # pytest resets the filter that hilum sets

DISPLAY = {
    "BitsStored": 12,
    "WindowCenter": [2000, 900],
    "WindowWidth": [4000, 500],
    "RescaleSlope": 1.5,
    "RescaleIntercept": -3,
    "PixelPaddingValue": 0,
    "PixelSpacing": [0.2, 0.2],
    "ShutterShape": ["CIRCULAR", "POLYGONAL"],
    "CenterOfCircularShutter": [20, 30],
    "RadiusOfCircularShutter": 40,
    "VerticesOfThePolygonalShutter": [1, 1, 1, 70, 48, 40],
}


def save_each_kind(folder):
    deep, colour = levels(12), rgb(levels(8))
    for syntax in uid.UncompressedTransferSyntaxes:
        save_dicom(folder / syntax.keyword, deep, syntax, **DISPLAY)
    save_dicom(folder / "table", deep, VOILUTSequence=table(0, np.arange(99, dtype=np.uint16)))
    for syntax, frame in {
        uid.JPEGLosslessSV1: codecs.jpeg8_encode(deep, lossless=True),
        uid.JPEGExtended12Bit: codecs.jpeg8_encode(deep),
        uid.JPEGLSLossless: codecs.jpegls_encode(deep),
        uid.JPEG2000: codecs.jpeg2k_encode(deep, codecformat="j2k"),
        uid.HTJ2K: codecs.htj2k_encode(deep),
    }.items():
        save_dicom(folder / syntax.keyword, deep, syntax, frame)
    rle = dataset(colour)
    rle.compress(uid.RLELossless, encoding_plugin="pydicom", generate_instance_uid=False)
    rle.save_as(folder / "rle", enforce_file_format=True)
    exif = Image.Exif()
    exif[0x0112] = 6
    for name in ("a.png", "a.jpg", "a.tif"):
        Image.fromarray(colour).save(folder / name, exif=exif)
    for name in ("a.webp", "a.gif", "a.bmp", "a.jp2"):
        Image.fromarray(colour).save(folder / name)
    Image.fromarray(colour).save(folder / "a.avif", speed=10, max_threads=1)
    (folder / "a.jxl").write_bytes(codecs.jpegxl_encode(deep, effort=1))
    (folder / "deep.jpg").write_bytes(codecs.jpeg8_encode(deep))
    tifffile.imwrite(folder / "lzw.tif", deep, compression="lzw", tile=(32, 32))
    tifffile.imwrite(folder / "float.tif", np.float32(deep))
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return save_each_kind(tmp_path_factory.mktemp("films"))


@settings(max_examples=400)
@given(data=st.data())
def test_a_mutated_file_gives_a_valid_film_or_a_plain_reason(files, tmp_path_factory, data):
    content = bytearray(data.draw(st.sampled_from(files)).read_bytes())
    places = st.integers(0, min(len(content) - 1, 900))
    for place, byte in data.draw(
        st.dictionaries(places, st.integers(0, 255), min_size=1, max_size=4)
    ).items():
        content[place] = byte
    path = tmp_path_factory.getbasetemp() / "mutant"
    path.write_bytes(content)
    try:
        pixels = load(path).pixels
    except FilmError as error:
        assert "Phantom" not in str(error) and "mutant" not in str(error)
    else:
        assert pixels.dtype == np.float32 and pixels.ndim == 2
        assert 0 <= pixels.min() <= pixels.max() <= 1


def test_no_cut_file_gives_part_of_a_film(files, tmp_path):
    for file in files:
        content = file.read_bytes()
        for length in np.linspace(0, len(content) - 30, 25, dtype=int):
            (tmp_path / "cut").write_bytes(content[:length])
            with pytest.raises(FilmError):
                load(tmp_path / "cut")


def test_threads_give_the_same_films(files):
    together = threaded(load, files * 4, threads=8)
    assert all(np.array_equal(film.pixels, load(film.source).pixels) for film in together)


def test_the_libraries_print_nothing(files, tmp_path):
    for file in files:
        content = file.read_bytes()
        for place in range(10, min(len(content), 700), 23):
            (tmp_path / f"{file.name}{place}").write_bytes(content[:place] + b"\x9a" + content[place + 1 :])
    script = (
        "import contextlib, os; from hilum.film import FilmError, load\n"
        "for name in os.listdir():\n"
        "    with contextlib.suppress(FilmError): load(name)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.STDOUT) == b""
    )
