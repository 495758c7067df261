"""From a DICOM file's pixel data, in any transfer syntax, to its stored values."""

from typing import BinaryIO

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_fragments
from pydicom.filereader import read_dataset
from pydicom.pixels import get_decoder

from hilum.film.film import FilmError
from hilum.film.formats.codestream import Codestream, describe
from hilum.film.formats.dicom.bits import stated_layout, true_values
from hilum.film.formats.dicom.header import code, number, resize_header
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

    stream = None
    if syntax in uid.UncompressedTransferSyntaxes:
        samples = _native(header)
    elif syntax == uid.RLELossless:
        samples = _run_lengths(_take_frame(header), header)
    else:
        samples, stream = _codestream(_take_frame(header), header, detail)
    if samples.shape[:2] != (header.Rows, header.Columns):
        raise FilmError("the DICOM header and the pixel data disagree about the image's size")
    return samples if samples.dtype.kind == "f" else true_values(samples, header, stream, syntax in _LOSSY)


def _native(header: Dataset) -> np.ndarray:
    header.setdefault("BitsStored", header.BitsAllocated)
    header.setdefault("PixelRepresentation", 0)
    header.setdefault("PlanarConfiguration", 0)
    header.PhotometricInterpretation = code(header, "PhotometricInterpretation")
    decoder = get_decoder(header.file_meta.TransferSyntaxUID)
    values, _ = decoder.as_array(header, raw=True, view_only=True, correct_unused_bits=False)  # type: ignore[arg-type]
    return _without_chroma(values.astype(values.dtype.newbyteorder("="), copy=False), header)


def _run_lengths(data: bytes, header: Dataset) -> np.ndarray:
    """RLE starts with its number of segments: one for each byte of each channel."""
    channels = header.SamplesPerPixel
    out = np.empty((channels, header.Rows, header.Columns), f"u{data[0] // channels}")
    # The decoder refuses an image that does not fit the array given to it.
    planes = imagecodecs.dicomrle_decode(data, out.dtype, out=out.data.cast("B"))
    values = np.frombuffer(planes, out.dtype).reshape(out.shape)
    return _without_chroma(np.moveaxis(values, 0, -1), header) if channels > 1 else values[0]


def _take_frame(header: Dataset) -> bytes:
    """The compressed image. It leaves the header, so that it is held once, and only while it is decoded."""
    return joined_fragments(header.pop("PixelData").value)  # type: ignore[arg-type]


def joined_fragments(pixel_data: bytes) -> bytes:
    """Encapsulated pixel data without its table of offsets and its items' tags."""
    _offsets, *fragments = generate_fragments(pixel_data)
    del pixel_data  # freed before the join, unless the caller holds it
    return b"".join(fragments)


def _codestream(data: bytes, header: Dataset, detail: int | None) -> tuple[np.ndarray, Codestream]:
    stream = describe(data)
    stream.check_whole(data)
    resize_header(header, stream)
    if stream.codec == "JPEG 2000" and detail and _can_blend(header):
        coarse = reduced(data, stream, detail)
        # A higher value may be an overlay, which can be told and dropped only while it is sharp.
        if coarse is not None and coarse.max() <= stated_layout(header, stream.bits).limits[1]:
            return coarse, stream
    if stream.codec == "JPEG XL":  # its decoder gives RGB
        return stream.decode(data), stream
    if stream.codec != "JPEG" or stream.channels == 1:
        return _without_chroma(stream.decode(data), header), stream
    # The channels as they are: libjpeg would guess their meaning. A lossy JFIF stream is always YCbCr.
    values = imagecodecs.jpeg_decode(data, colorspace="RGB", outcolorspace="RGB")
    jfif = b"JFIF\0" in data[: stream.start] and header.file_meta.TransferSyntaxUID in _LOSSY
    return values[..., 0] if jfif else _without_chroma(values, header), stream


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
