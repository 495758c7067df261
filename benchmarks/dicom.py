"""Time the DICOM results of one 3000 px film, against plain use of highdicom's classes.

    python benchmarks/dicom.py [--films 20] [--model DIR]

Both sides build and encode a capture, a presentation state, a Segmentation and a report of the same content.
"""

import argparse
import tempfile
import time
from io import BytesIO
from pathlib import Path
from statistics import median

import highdicom as hd
import numpy as np
import pydicom

import hilum
from hilum.geometry import resize
from hilum.reading import Reader
from hilum.report.dicom import dicom_results
from hilum.report.dicom.capture import overlay_capture
from hilum.report.dicom.origin import origin_of
from hilum.report.dicom.presentation import presentation_state
from hilum.report.dicom.report import content
from hilum.report.dicom.segmentation import segments, shown_masks

SIDE = 3000


def large_film(folder):
    film = pydicom.dcmread(Path(hilum.__file__).parent / "sample/synthetic-chest.dcm")
    pixels = resize(film.pixel_array, SIDE, SIDE)
    film.set_pixel_data(pixels, film.PhotometricInterpretation, film.BitsStored)
    film.save_as(folder / "film.dcm")
    return folder / "film.dcm"


def plain_highdicom(path, reading):
    """The whole masks and the whole tree go through highdicom's constructors. The rest is shared."""
    origin, masks = origin_of(path, reading), shown_masks(reading)
    frames = np.stack(list(masks.values()), -1)[None]
    return [
        overlay_capture(origin, reading),
        presentation_state(origin, reading),
        hd.seg.Segmentation(
            [origin.image],
            frames,
            "BINARY",
            segments(origin, reading),
            content_label="MASKS",
            **origin.instance("segmentation"),
        ),
        hd.sr.ComprehensiveSR([origin.image], content(origin, reading, True), **origin.instance("report")),
    ]


def cpu_ms(make, path, reading):
    start = time.process_time()
    for result in make(path, reading):
        result.save_as(BytesIO(), enforce_file_format=True)
    return 1000 * (time.process_time() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--films", type=int, default=20)
    parser.add_argument("--model", help="a model folder in place of the shipped one")
    options = parser.parse_args()
    films = options.films
    with tempfile.TemporaryDirectory() as folder:
        path = large_film(Path(folder))
        reading = Reader(options.model).read(path)
        print(
            f"A film of {SIDE} px, status {reading.status}, with {len(reading.decided())} finding(s) decided"
        )
        print(f"{'hilum, first film':<24}{cpu_ms(dicom_results, path, reading):6.0f} ms of CPU")
        for name, make in (("hilum", dicom_results), ("plain highdicom", plain_highdicom)):
            print(f"{name:<24}{median(cpu_ms(make, path, reading) for _ in range(films)):6.0f} ms of CPU")


if __name__ == "__main__":
    main()
