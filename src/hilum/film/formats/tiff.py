"""TIFF films."""

import logging
from typing import BinaryIO

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from hilum.film.film import Film, FilmError, check_size
from hilum.film.formats.samples import ORIENTATION, grey, upright, upright_size

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # or Python prints its remarks


def size(file: BinaryIO) -> tuple[int, int]:
    page = _page(TiffFile(file))
    return upright_size(page.imagewidth, page.imagelength, page.tags.valueof(ORIENTATION))


def film(file: BinaryIO) -> Film:
    samples, page = _samples(file)
    return Film(upright(_grey(samples, page), page.tags.valueof(ORIENTATION)))


def labels(file: BinaryIO) -> np.ndarray:
    samples, page = _samples(file)
    stored = grey(samples[..., 0]) if page.photometric == PHOTOMETRIC.MINISWHITE else _grey(samples, page)
    return upright(stored, page.tags.valueof(ORIENTATION))


def _samples(file: BinaryIO) -> tuple[np.ndarray, TiffPage]:
    tiff = TiffFile(file)
    page = _page(tiff)
    parts = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    # tifffile fills in strips and tiles that are missing.
    if len(parts) < np.prod(page.chunked) or any(
        not (start and length) or start + length > tiff.filehandle.size for start, length in parts
    ):
        raise ValueError("strips are missing")
    samples = page.asarray(maxworkers=1, squeeze=False)
    # From (planes, depth, rows, columns, channels), where one of planes and channels is 1.
    return np.moveaxis(samples, 0, -1).reshape(page.imagelength, page.imagewidth, -1), page


def _page(tiff: TiffFile) -> TiffPage:
    """The one page that is not a thumbnail or a mask."""
    every = (tiff.pages[index].aspage() for index in range(len(tiff.pages)))  # `len` notices a loop of pages
    page, *others = (page for page in every if not (page.is_reduced or page.is_mask))
    check_size(int(page.imagewidth), int(page.imagelength), page.imagedepth + len(others))
    check_size(int(page.tilewidth or 1), int(page.tilelength or 1))
    if page.samplesperpixel > 5:  # CMYK and alpha
        raise FilmError(f"the image has {page.samplesperpixel} channels")
    return page


def _grey(samples: np.ndarray, page: TiffPage) -> np.ndarray:
    match page.photometric:
        case PHOTOMETRIC.MINISBLACK | PHOTOMETRIC.RGB:
            return grey(samples)
        case PHOTOMETRIC.MINISWHITE:
            return 1 - grey(samples[..., 0])
        case PHOTOMETRIC.PALETTE if page.colormap is not None:
            return grey(page.colormap.T[None])[0].take(samples[..., 0])
        case PHOTOMETRIC.SEPARATED:  # cyan, magenta, yellow and black inks
            return (1 - grey(samples[..., :3])) * (1 - grey(samples[..., 3]))
        case PHOTOMETRIC.YCBCR:  # the JPEG decoder has made RGB of it
            return grey(samples if page.compression == COMPRESSION.JPEG else samples[..., 0])
    raise FilmError("the TIFF file's colour space is not supported; save it as grey or RGB")
