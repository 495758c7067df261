import io
import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from film.phantoms import COLUMNS, ROWS, assert_is_phantom, levels, phantom, rgb
from PIL import Image, ImageFile, ImageOps

from hilum.film import FilmError, film_size, is_film, load

OPAQUE = np.full((ROWS, COLUMNS), 65535, np.uint16)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "film"


def tiff_encode(values):
    file = io.BytesIO()
    colour = values.ndim == 3 and values.shape[2] > 2
    tifffile.imwrite(file, values, photometric="rgb" if colour else "minisblack", planarconfig="contig")
    return file.getvalue()


def chunk(body):
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("PNG", mode) for mode in ("L", "LA", "P", "RGB", "RGBA")]
    + [("TIFF", mode) for mode in ("L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr", "I", "F")]
    + [("JPEG", mode) for mode in ("L", "RGB", "CMYK")],
)
def test_every_colour_mode_gives_the_same_film(path, kind, mode):
    Image.fromarray(levels(8)).convert(mode).save(path, kind, **({"quality": 95} if kind == "JPEG" else {}))
    assert_is_phantom(load(path), 0.02 if kind == "JPEG" else 0.006)
    assert film_size(path) == (COLUMNS, ROWS)


@pytest.mark.parametrize("encode", [imagecodecs.png_encode, tiff_encode])
@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize(("colours", "alphas"), [(1, 0), (1, 1), (3, 0), (3, 1)])
def test_deep_films_keep_their_depth(path, encode, bits, colours, alphas):
    path.write_bytes(encode(np.dstack([levels(bits)] * colours + [OPAQUE] * alphas).squeeze()))
    assert_is_phantom(load(path), 0.6 / 2**bits)


@pytest.mark.parametrize(
    "data",
    [
        imagecodecs.jpeg8_encode(levels(12), 95),
        imagecodecs.jpeg8_encode(levels(16), lossless=True, bitspersample=16),
        imagecodecs.jpeg8_encode(levels(8), lossless=True),
        imagecodecs.jpegls_encode(levels(12)),
    ],
    ids=["12 bits", "lossless 16 bits", "lossless 8 bits", "JPEG-LS"],
)
def test_medical_kinds_of_jpeg(path, data):
    path.write_bytes(data)
    assert_is_phantom(load(path))
    assert film_size(path) == (COLUMNS, ROWS)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (255 - levels(8), {"photometric": "miniswhite"}),
        (65535 - levels(16), {"photometric": "miniswhite", "byteorder": ">"}),
        (65535 - levels(12), {"photometric": "miniswhite"}),
        (4095 - levels(12), {"photometric": "miniswhite"}),
        (phantom(), {}),
        (np.where(phantom() > 0, phantom() * 3000 - 1000, np.nan), {}),
        (levels(12).astype(np.int16) - 1000, {}),
        (levels(12), {"compression": "lzw", "predictor": True, "tile": (32, 32), "bigtiff": True}),
        (np.stack([levels(16)] * 3), {"photometric": "rgb", "planarconfig": "separate"}),
        (rgb(levels(8)), {"compression": "jpeg", "compressionargs": {"level": 100}}),
    ],
)
def test_kinds_of_tiff(path, values, options):
    tifffile.imwrite(path, values, **options)
    pixels = load(path).pixels
    assert pixels.min() >= 0 and pixels.max() <= 1
    np.testing.assert_allclose((pixels - pixels.min()) / np.ptp(pixels), phantom(), atol=0.01)


def test_colour_becomes_its_luminance(path):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 7, 3), np.uint8))
    image.save(path, "PNG")
    np.testing.assert_allclose(load(path).pixels * 255, image.convert("L"), atol=0.51)


def test_transparent_parts_are_black_but_an_unused_alpha_is_ignored(path):
    opaque = np.indices((ROWS, COLUMNS))[1] > 9
    Image.fromarray(np.dstack([rgb(levels(8)), opaque * np.uint8(255)])).save(path, "PNG")
    np.testing.assert_allclose(load(path).pixels, phantom() * opaque, atol=0.003)
    Image.fromarray(np.dstack([rgb(levels(8)), 0 * levels(8)])).save(path, "PNG")
    assert_is_phantom(load(path))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation_agrees_with_pillow(path, kind, orientation):
    image = Image.fromarray(levels(8))
    image.getexif()[0x0112] = orientation
    image.save(path, kind, exif=image.getexif())
    expected = ImageOps.exif_transpose(image)
    np.testing.assert_allclose(load(path).pixels * 255, expected, atol=8)
    assert film_size(path) == expected.size


def test_exif_after_the_pixels_of_a_png(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    png = bytes(imagecodecs.png_encode(np.rot90(levels(8)).copy()))
    path.write_bytes(png[:-12] + chunk(b"eXIf" + exif.tobytes()[6:]) + png[-12:])
    assert_is_phantom(load(path))
    assert film_size(path) == (COLUMNS, ROWS)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_broken_exif_is_ignored(path, kind):
    Image.fromarray(levels(8)).save(path, kind, exif=b"Exif\0\0not a TIFF header", quality=95)
    assert_is_phantom(load(path), 0.02)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_several_pages_are_refused(path, kind):
    pages = [Image.fromarray(levels(8) // divisor) for divisor in (1, 2, 3)]
    pages[0].save(path, kind, save_all=True, append_images=pages[1:])
    with pytest.raises(FilmError, match="holds 3 images"):
        load(path)


def test_a_tiff_s_thumbnail_is_not_a_second_page(path):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(levels(8)[::4, ::4], subfiletype=1)
        tiff.write(levels(8))
    assert_is_phantom(load(path))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF"])
def test_a_cut_file_is_an_error_even_where_pillow_was_told_to_allow_it(path, kind, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    Image.fromarray(levels(8)).save(path, kind)
    data = path.read_bytes()
    for share in (0.1, 0.5, 0.9):
        path.write_bytes(data[: int(len(data) * share)])
        with pytest.raises(FilmError, match="cut short"):
            load(path)


@pytest.mark.parametrize("read", [load, film_size])
def test_over_100_megapixels_is_refused_from_the_header(path, read):
    png, jpeg = bytes(imagecodecs.png_encode(levels(8))), imagecodecs.jpeg8_encode(levels(8))
    tifffile.imwrite(path, levels(8))
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["ImageWidth"].overwrite(3_000_000)
    for data in (
        path.read_bytes(),
        png[:8] + chunk(b"IHDR" + struct.pack(">II", 10_000, 10_001) + png[24:29]) + png[33:],
        jpeg.replace(struct.pack(">BHH", 8, ROWS, COLUMNS), struct.pack(">BHH", 8, 10_000, 10_001)),
    ):
        path.write_bytes(data)
        with pytest.raises(FilmError, match="100 megapixels"):
            read(path)


def test_png_and_jpeg_load_without_the_dicom_libraries(tmp_path):
    for name in ("a.png", "a.jpg"):
        Image.fromarray(levels(8)).save(tmp_path / name)
    script = (
        "import sys; sys.modules.update(pydicom=None, imagecodecs=None, tifffile=None)\n"
        "from hilum.film import load; print(load('a.png').width, load('a.jpg').width)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "70 70\n"


def saved_by_pillow(values, kind, **options):
    file = io.BytesIO()
    Image.fromarray(values).save(file, kind, **options)
    return file.getvalue()


FROM_A_BROWSER = {
    "WebP": (lambda values: saved_by_pillow(values, "WEBP", quality=95), 0.03),
    "lossless WebP": (lambda values: saved_by_pillow(values, "WEBP", lossless=True), 0.003),
    "AVIF": (lambda values: saved_by_pillow(values, "AVIF", quality=95, speed=10, max_threads=1), 0.03),
    "GIF": (lambda values: saved_by_pillow(values, "GIF"), 0.003),
    "BMP": (lambda values: saved_by_pillow(values, "BMP"), 0.003),
    "JPEG 2000": (lambda values: saved_by_pillow(values, "JPEG2000"), 0.003),
    "JPEG XL": (lambda values: imagecodecs.jpegxl_encode(values, lossless=True), 0.003),
    "boxed JPEG XL": (
        lambda values: imagecodecs.jpegxl_encode(values, lossless=True, usecontainer=True),
        0.003,
    ),
}


@pytest.mark.parametrize("values", [levels(8), rgb(levels(8))], ids=["grey", "RGB"])
@pytest.mark.parametrize("kind", FROM_A_BROWSER)
def test_a_picture_from_a_browser_is_read_under_any_name_but_never_in_part(tmp_path, kind, values):
    encode, within = FROM_A_BROWSER[kind]
    path, data = tmp_path / "download", encode(values)
    path.write_bytes(data)
    assert is_film(path) and film_size(path) == (COLUMNS, ROWS)
    assert_is_phantom(load(path), within)
    path.write_bytes(data[: len(data) * 9 // 10])
    with pytest.raises(FilmError, match="cut short"):
        load(path)


@pytest.mark.parametrize("kind", ["WEBP", "AVIF"])
def test_a_picture_from_a_browser_is_turned_by_its_exif(tmp_path, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "a").write_bytes(saved_by_pillow(np.rot90(levels(8)), kind, quality=95, exif=exif))
    assert film_size(tmp_path / "a") == (COLUMNS, ROWS)
    assert_is_phantom(load(tmp_path / "a"), 0.03)


@pytest.mark.parametrize("size", [(8, 8), (64, 48), (600, 400), (513, 9), (9, 9000), (12, 10)])
def test_jpeg_xl_states_its_size_in_several_ways(tmp_path, size):
    (tmp_path / "a").write_bytes(imagecodecs.jpegxl_encode(np.zeros(size[::-1], np.uint8), effort=1))
    assert film_size(tmp_path / "a") == size


def test_an_animation_is_refused(tmp_path):
    frames = [Image.fromarray(values) for values in (levels(8), 255 - levels(8))]
    frames[0].save(tmp_path / "a.gif", save_all=True, append_images=frames[1:])
    with pytest.raises(FilmError, match="holds 2 images"):
        load(tmp_path / "a.gif")
