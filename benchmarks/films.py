"""Loading a film beside pydicom's own pipeline, and the enhancements, in milliseconds of one core.

    python benchmarks/films.py ../shared/dicom/pseudo-phi-rle.dcm

The film is resized, given grain like a detector's, and saved with 12 bits and a window in each syntax.
pydicom decodes with whichever of its plugins are installed.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import cv2
import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_modality_lut, apply_voi_lut

from hilum.film import load, save_mask
from hilum.film.enhance import ENHANCEMENTS

SYNTAXES = {
    "raw": (uid.ExplicitVRLittleEndian, None),
    "JPEG lossless": (
        uid.JPEGLosslessSV1,
        partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=12),
    ),
    "JPEG-LS": (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    "JPEG 2000": (
        uid.JPEG2000Lossless,
        partial(imagecodecs.jpeg2k_encode, codecformat="j2k", bitspersample=12),
    ),
}


def milliseconds(function, *arguments, **options):
    times = []
    for _ in range(4):
        start = time.process_time()
        function(*arguments, **options)
        times.append(time.process_time() - start)
    return f"{1000 * median(times[1:]):.1f}"


def save_dicom(path, pixels, syntax, encode):
    values = np.random.default_rng(0).normal(pixels * 4095, 8).clip(0, 4095).astype(np.uint16)
    image = pydicom.Dataset()
    image.SOPClassUID, image.SOPInstanceUID = uid.ComputedRadiographyImageStorage, uid.generate_uid()
    image.WindowCenter, image.WindowWidth = 2048, 4000
    image.set_pixel_data(values, "MONOCHROME2", 12)
    if encode:
        image.PixelData = encapsulate([bytes(encode(values))])
    image.file_meta.TransferSyntaxUID = syntax
    image.save_as(path, enforce_file_format=True)


def load_by_pydicom(path):
    image = pydicom.dcmread(path)
    return apply_voi_lut(apply_modality_lut(image.pixel_array, image), image).astype(np.float32) / 4095


def time_loading(pixels, path):
    print("| File | `load` | `detail=700` | pydicom |\n| --- | --- | --- | --- |")
    for side in (1024, 3000):
        for name, (syntax, encode) in SYNTAXES.items():
            save_dicom(path, cv2.resize(pixels, (side, side)), syntax, encode)
            decodable = pydicom.pixels.get_decoder(syntax).is_available
            peer = milliseconds(load_by_pydicom, path) if decodable else "no plugin"
            ours = milliseconds(load, path), milliseconds(load, path, detail=700)
            print(f"| {side} px, {name} | {' | '.join(ours)} | {peer} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("film")
    pixels = load(parser.parse_args().film).pixels
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        time_loading(pixels, Path(folder, "film.dcm"))
        mask = cv2.resize(pixels, (1024, 1024)) < 0.4
        print("\nsave_mask, 1024 px:", milliseconds(save_mask, Path(folder, "mask.png"), mask))
    small = cv2.resize(pixels, (512, 512), interpolation=cv2.INTER_AREA)
    for name, enhance in ENHANCEMENTS.items():
        print(f"{name}, 512 px:", milliseconds(enhance, small))


if __name__ == "__main__":
    main()
