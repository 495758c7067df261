"""From a DICOM file's pixel data, in any transfer syntax, to its stored values."""

from typing import BinaryIO

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_fragments
from pydicom.filereader import read_dataset
from pydicom.pixels import get_decoder

from hilum.film.film import FilmError
from hilum.film.formats.codestream import JPEG_LS, describe
from hilum.film.formats.dicom.header import code, number
from hilum.film.formats.dicom.reduced import reduced

_JPEG_XL = {f"1.2.840.10008.1.2.4.{variant}" for variant in (110, 111, 112)}
_CODESTREAMS = {*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes}
TRANSFER_SYNTAXES = {*uid.UncompressedTransferSyntaxes, uid.RLELossless, *_CODESTREAMS, *_JPEG_XL}
_LOSSY = {uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K}
_PIXEL_DATA = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


def stored_values(header: Dataset, rest: BinaryIO, detail: int | None) -> np.ndarray:
    """Values `(row, column)`, or RGB `(row, column, 3)`, from the stream that follows the header."""
    syntax = header.file_meta.TransferSyntaxUID
    if syntax not in TRANSFER_SYNTAXES:
        name = uid.UID_dictionary.get(syntax, ["a private one"])[0]
        raise FilmError(f"the DICOM transfer syntax is not supported: {name}")
    if header.setdefault("SamplesPerPixel", 1).value not in (1, 3):
        raise FilmError("the DICOM image is neither grey nor RGB")
    implicit, little_endian = header.original_encoding
    header.update(
        read_dataset(rest, bool(implicit), bool(little_endian), stop_when=lambda tag, *_: tag >> 16 > 0x7FE0)
    )
    if not any(header.get(keyword) for keyword in _PIXEL_DATA):
        raise FilmError("the DICOM file has no pixel data, or is cut short")

    values = _native(header) if syntax in uid.UncompressedTransferSyntaxes else _decompressed(header, detail)
    if values.shape[:2] != (header.Rows, header.Columns):
        raise FilmError("the DICOM header and the pixel data disagree about the image's size")
    return values if values.dtype.kind == "f" else _stored_bits(values, header)


def _native(header: Dataset) -> np.ndarray:
    header.setdefault("BitsStored", header.BitsAllocated)
    header.setdefault("PixelRepresentation", 0)
    header.setdefault("PlanarConfiguration", 0)
    header.PhotometricInterpretation = code(header, "PhotometricInterpretation")
    decoder = get_decoder(header.file_meta.TransferSyntaxUID)
    values, _ = decoder.as_array(header, raw=True, view_only=True, correct_unused_bits=False)  # type: ignore[arg-type]
    return _without_chroma(values.astype(values.dtype.newbyteorder("="), copy=False), header)


def _decompressed(header: Dataset, detail: int | None) -> np.ndarray:
    syntax = header.file_meta.TransferSyntaxUID
    data = _take_frame(header)
    if syntax in _CODESTREAMS:
        return _codestream(data, header, detail)
    # These decoders refuse an image that does not fit the array given to them.
    shape = (header.Rows, header.Columns, header.SamplesPerPixel)
    out = np.empty(shape, f"u{header.BitsAllocated // 8}")
    if syntax in _JPEG_XL:
        return imagecodecs.jpegxl_decode(data, index=0, out=out if shape[2] > 1 else out[..., 0])
    planes = imagecodecs.dicomrle_decode(data, out.dtype, out=out.data.cast("B"))
    values = np.frombuffer(planes, out.dtype).reshape(shape[2], *shape[:2])
    return _without_chroma(np.moveaxis(values, 0, -1), header) if shape[2] > 1 else values[0]


def _take_frame(header: Dataset) -> bytes:
    """The compressed image. It leaves the header, so that it is held once, and only while it is decoded."""
    return joined_fragments(header.pop("PixelData").value)  # type: ignore[arg-type]


def joined_fragments(pixel_data: bytes) -> bytes:
    """Encapsulated pixel data without its table of offsets and its items' tags."""
    _offsets, *fragments = generate_fragments(pixel_data)
    del pixel_data  # freed before the join, unless the caller holds it
    return b"".join(fragments)


def _codestream(data: bytes, header: Dataset, detail: int | None) -> np.ndarray:
    stream = describe(data)
    if (stream.height, stream.width) != (header.Rows, header.Columns) or stream.channels not in (1, 3):
        raise FilmError("the DICOM header and the pixel data disagree about the image's size")
    stream.check_whole(data)
    if stream.process is None and detail and _can_blend(header):
        coarse = reduced(data, stream, detail)
        if coarse is not None:
            return coarse
    if stream.process is None:  # HTJ2K too: `htj2k_decode` swallows errors and returns what it has
        return _without_chroma(imagecodecs.jpeg2k_decode(data, numthreads=1), header)
    if stream.process == JPEG_LS:
        return _without_chroma(imagecodecs.jpegls_decode(data), header)
    if stream.channels == 1:
        return imagecodecs.jpeg_decode(data)
    # The channels as they are: libjpeg would guess their meaning. A lossy JFIF stream is always YCbCr.
    values = imagecodecs.jpeg_decode(data, colorspace="RGB", outcolorspace="RGB")
    jfif = b"JFIF\0" in data[: stream.start] and header.file_meta.TransferSyntaxUID in _LOSSY
    return values[..., 0] if jfif else _without_chroma(values, header)


def _can_blend(header: Dataset) -> bool:
    """Whether the mean of neighbouring values means anything: not so for indices, padding or sign bits."""
    return (
        code(header, "PhotometricInterpretation") in ("MONOCHROME1", "MONOCHROME2")
        and "PixelPaddingValue" not in header
        and number(header, "PixelRepresentation", 0) == 0
    )


def _without_chroma(values: np.ndarray, header: Dataset) -> np.ndarray:
    """The luminance of YCbCr. JPEG 2000's own colour transforms, ICT and RCT, are already undone."""
    ycbcr = code(header, "PhotometricInterpretation") in ("YBR_FULL", "YBR_FULL_422", "YBR_PARTIAL_422")
    return values[..., 0] if ycbcr and values.ndim == 3 else values


def _stored_bits(values: np.ndarray, header: Dataset) -> np.ndarray:
    """The values with their sign, and without the unused bits, which may hold overlays or junk."""
    syntax = header.file_meta.TransferSyntaxUID
    signed = number(header, "PixelRepresentation", 0) == 1
    values = values.view(f"{'i' if signed else 'u'}{values.itemsize}")
    allocated = 8 * values.itemsize
    bits = min(int(number(header, "BitsStored", 0)) or allocated, allocated)
    high_bit = int(number(header, "HighBit", 0))
    if bits <= high_bit < allocated and syntax not in _CODESTREAMS:
        values = values >> (high_bit + 1 - bits)
    lowest = -(2 ** (bits - 1)) if signed else 0
    highest = lowest + 2**bits - 1
    if bits == allocated or (values.max() <= highest and (not signed or values.min() >= lowest)):
        return values
    if syntax in _LOSSY and not signed:  # here the excess is ringing, and must not wrap round
        return values.clip(0, highest)
    return values << (allocated - bits) >> (allocated - bits)
