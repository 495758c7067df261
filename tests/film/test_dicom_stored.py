import cv2
import imagecodecs as codecs
import numpy as np
import pydicom
import pytest
from film.phantoms import COLUMNS, ROWS, assert_is_phantom, dataset, levels, phantom, rgb, save_dicom
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

from hilum.film import FilmError, film_size, is_film, load

JPEG_XL = "1.2.840.10008.1.2.4.110"
WINDOW = {"WindowCenter": 2048, "WindowWidth": 4096}
LOSSLESS = {
    uid.JPEGLossless: lambda values: codecs.jpeg8_encode(
        values.view(f"u{values.itemsize}"), lossless=True, predictor=4, bitspersample=8 * values.itemsize
    ),
    uid.JPEGLosslessSV1: lambda values: codecs.jpeg8_encode(
        values.view(f"u{values.itemsize}"), lossless=True, predictor=1, bitspersample=8 * values.itemsize
    ),
    uid.JPEGLSLossless: lambda values: codecs.jpegls_encode(values.view(f"u{values.itemsize}")),
    uid.JPEG2000Lossless: lambda values: codecs.jpeg2k_encode(values, codecformat="j2k", reversible=True),
    uid.JPEG2000: lambda values: codecs.jpeg2k_encode(values, codecformat="jp2", reversible=True),
    uid.HTJ2KLossless: lambda values: codecs.htj2k_encode(values, reversible=True),
}
SIGNED = (levels(12).astype(np.int16) - 2048).astype(np.int16)
KINDS = {
    "8 bits": (levels(8), {}),
    "12 in 16": (levels(12), {"BitsStored": 12}),
    "16 bits": (levels(16), {}),
    "signed": (SIGNED, {"BitsStored": 12}),
    "rgb": (rgb(levels(8)), {}),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "film"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("syntax", [*uid.UncompressedTransferSyntaxes, *LOSSLESS], ids=lambda s: s.keyword)
def test_every_lossless_syntax_gives_the_same_film(path, syntax, kind):
    values, attributes = KINDS[kind]
    frame = LOSSLESS[syntax](values) if syntax in LOSSLESS else None
    if syntax == uid.ExplicitVRBigEndian:
        values = values.byteswap()
    save_dicom(path, values, syntax, frame, **attributes)
    assert_is_phantom(load(path))
    assert film_size(path) == (COLUMNS, ROWS)


@pytest.mark.parametrize("kind", KINDS)
def test_rle_written_by_pydicom(path, kind):
    values, attributes = KINDS[kind]
    image = dataset(values, **attributes)
    image.compress(uid.RLELossless, encoding_plugin="pydicom")
    image.save_as(path, enforce_file_format=True)
    assert_is_phantom(load(path))


@pytest.mark.parametrize("kind", ["8 bits", "12 in 16", "rgb"])
def test_jpeg_xl(path, kind):
    values, attributes = KINDS[kind]
    save_dicom(path, values, uid.HTJ2K, codecs.jpegxl_encode(values, lossless=True), **attributes)
    path.write_bytes(
        path.read_bytes().replace(uid.HTJ2K.encode(), JPEG_XL.encode())
    )  # pydicom can't write it
    assert_is_phantom(load(path))


@pytest.mark.parametrize(
    ("syntax", "values", "frame", "photometric"),
    [
        (uid.JPEGBaseline8Bit, levels(8), codecs.jpeg8_encode(levels(8), 95), "MONOCHROME2"),
        (uid.JPEGExtended12Bit, levels(12), codecs.jpeg8_encode(levels(12), 95), "MONOCHROME2"),
        (uid.JPEGLSNearLossless, levels(12), codecs.jpegls_encode(levels(12), 2), "MONOCHROME2"),
        (uid.JPEGBaseline8Bit, rgb(levels(8)), codecs.jpeg8_encode(rgb(levels(8)), 95), "YBR_FULL_422"),
        (uid.JPEGBaseline8Bit, rgb(levels(8)), codecs.jpeg8_encode(rgb(levels(8)), 95), "RGB"),
        (
            uid.JPEGBaseline8Bit,
            rgb(levels(8)),
            codecs.jpeg8_encode(rgb(levels(8)), 95, colorspace="RGB", outcolorspace="RGB"),
            "RGB",
        ),
        (uid.JPEG2000, rgb(levels(8)), codecs.jpeg2k_encode(rgb(levels(8)), 60, mct=True), "YBR_ICT"),
    ],
    ids=["baseline", "12 bits", "near lossless", "YCbCr", "YCbCr called RGB", "RGB", "ICT"],
)
def test_lossy_syntaxes(path, syntax, values, frame, photometric):
    assert_is_phantom(
        load(save_dicom(path, values, syntax, frame, PhotometricInterpretation=photometric)), 0.02
    )


def test_lossy_ringing_above_the_stored_bits_does_not_turn_black(path):
    values = np.where(phantom() > 0.5, 1023, 0).astype(np.uint16)
    frame = codecs.jpeg8_encode(values, 50)
    assert codecs.jpeg8_decode(frame).max() > 1023
    pixels = load(save_dicom(path, values, uid.JPEGExtended12Bit, frame, BitsStored=10)).pixels
    assert pixels[values > 0].min() > 0.8


@pytest.mark.parametrize(
    ("values", "attributes"),
    [
        (levels(12) | (np.arange(COLUMNS, dtype=np.uint16) << 12), {"BitsStored": 12} | WINDOW),
        (SIGNED & 0x0FFF, {"BitsStored": 12}),
        (levels(12) << 4 | 5, {"BitsStored": 12, "HighBit": 15} | WINDOW),
        (levels(12), {"BitsStored": None, "HighBit": None, "PixelRepresentation": None}),
        (levels(16).astype(np.uint32) * 1000, {}),
        (rgb(levels(16)), {}),
        (rgb(levels(8)), {"PlanarConfiguration": 1, "PixelData": levels(8).tobytes() * 3}),
        (convert_color_space(rgb(levels(8)), "RGB", "YBR_FULL"), {"PhotometricInterpretation": "YBR_FULL"}),
        (np.float32(phantom()), {"PixelData": None, "FloatPixelData": np.float32(phantom() * 9).tobytes()}),
    ],
    ids=["junk", "no sign bits", "high bit", "bare", "32 bits", "16-bit RGB", "planar", "YCbCr", "float"],
)
def test_layouts_of_the_bits(path, values, attributes):
    assert_is_phantom(load(save_dicom(path, values, **attributes)))


@pytest.mark.parametrize("meta", [True, False])
@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian]
)
def test_no_preamble_and_no_suffix(path, syntax, meta):
    data = save_dicom(
        path, levels(16).astype("<u2" if syntax.is_little_endian else ">u2"), syntax
    ).read_bytes()
    path.write_bytes(data[132 if meta else 144 + int.from_bytes(data[140:144], "little") :])
    assert is_film(path)
    assert_is_phantom(load(path))


@pytest.mark.parametrize("syntax", [uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless])
@pytest.mark.parametrize("bits", [8, 12, 16])
@pytest.mark.parametrize("size", [(400, 300), (401, 303), (402, 301)])
def test_less_detail_leaves_the_film_in_place(path, syntax, bits, size):
    smooth = cv2.resize(phantom(), size, interpolation=cv2.INTER_CUBIC) * 0.8 + 0.1
    grain = 0.05 * (np.indices(smooth.shape).sum(0) % 2 * 2 - 1)
    values = np.rint((smooth + grain) * (2**bits - 1)).astype(levels(bits).dtype)
    frame = LOSSLESS[syntax](values) if bits != 12 else codecs.jpeg2k_encode(values, bitspersample=12)
    save_dicom(
        path, values, syntax, frame, BitsStored=bits, WindowCenter=2 ** (bits - 1), WindowWidth=2**bits
    )
    assert np.abs(load(path, detail=64).pixels - smooth).mean() < (0.006 if bits == 8 else 0.0005)
    assert np.array_equal(load(path, detail=200).pixels, load(path).pixels)


@pytest.mark.parametrize(
    ("values", "options", "attributes"),
    [(SIGNED, {}, {}), (levels(12), {}, {"PixelPaddingValue": 0}), (levels(12), {"resolutions": 1}, {})],
    ids=["signed", "padded", "one level"],
)
def test_films_that_cannot_be_reduced_keep_all_their_detail(path, values, options, attributes):
    save_dicom(path, values, uid.JPEG2000Lossless, codecs.jpeg2k_encode(values, **options), **attributes)
    assert np.array_equal(load(path, detail=10).pixels, load(path).pixels)


def test_a_frame_in_several_fragments(path):
    fragments = encapsulate([bytes(codecs.jpegls_encode(levels(12)))], fragments_per_frame=4, has_bot=False)
    assert_is_phantom(load(save_dicom(path, levels(12), uid.JPEGLSLossless, PixelData=fragments)))


@pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda s: s.keyword)
def test_half_a_codestream_in_a_whole_file_is_an_error(path, syntax):
    frame = LOSSLESS[syntax](levels(16))
    with pytest.raises(FilmError, match="cut short"):
        load(save_dicom(path, levels(16), syntax, frame[: len(frame) // 2]))


def test_a_huge_codestream_behind_a_small_header_is_refused(path):
    frame = codecs.jpeg8_encode(levels(8)).replace(bytes([8, 0, ROWS, 0, COLUMNS]), b"\x08" + b"\x75\x30" * 2)
    with pytest.raises(FilmError, match=r"30000 × 30000 .* 100 megapixels"):
        load(save_dicom(path, levels(8), uid.JPEGBaseline8Bit, frame))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"Rows": 10_001, "Columns": 10_000}, "100 megapixels"),
        ({"NumberOfFrames": 2, "PixelData": levels(8).tobytes() * 2}, "holds 2 images"),
        ({"PixelData": None}, "no pixel data"),
        ({"Rows": None}, "no image"),
        ({"PixelData": levels(8).tobytes()[:2000]}, "cut short"),
        ({"SOPClassUID": uid.ComprehensiveSRStorage}, "structured report, not a film"),
    ],
)
def test_what_is_not_one_whole_film_is_refused(path, syntax, attributes, reason):
    with pytest.raises(FilmError, match=reason):
        load(save_dicom(path, levels(8), syntax, **attributes))


def test_an_unsupported_syntax_is_named(path):
    with pytest.raises(FilmError, match="not supported: MPEG2"):
        load(save_dicom(path, levels(8), uid.MPEG2MPML, b"video!"))


def test_real_films_load_with_their_header_s_size(shared):
    paths = [path for path in (shared / "dicom").rglob("*") if path.is_file()]
    assert len(paths) >= 10
    for path in paths:
        header = pydicom.dcmread(path, force=True, stop_before_pixels=True)
        film = load(path)
        assert film_size(path) == (film.width, film.height) == (header.Columns, header.Rows)
        assert film.modality == header.Modality
        assert 0 <= film.pixels.min() < 0.3 and 0.7 < film.pixels.max() <= 1


def test_one_real_film_in_three_syntaxes(shared):
    jpeg_ls, lossless, lossy = (
        load(shared / f"dicom/not_chest/RG3_{name}").pixels for name in ("JLSL", "JPLL", "JPLY")
    )
    assert np.array_equal(jpeg_ls, lossless)
    assert np.abs(lossy - lossless).mean() < 0.005
