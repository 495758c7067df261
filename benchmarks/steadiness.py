"""Does a reading hold still when the film's look changes, and is a turned or negative film caught?"""

import argparse
import random
from collections import defaultdict
from statistics import fmean

import cv2
import numpy as np

from hilum import Film, Reader
from hilum.data import read_manifest
from hilum.parallel import threaded


def cropped(pixels, lungs):
    rows, columns = (round(0.025 * side) for side in pixels.shape)
    return pixels[rows:-rows, columns:-columns]


def compressed(pixels, lungs):
    _, jpeg = cv2.imencode(".jpg", cv2.convertScaleAbs(pixels, alpha=255), [cv2.IMWRITE_JPEG_QUALITY, 50])
    return cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE) / 255


def lettered(pixels, lungs):
    side, letters = len(pixels), np.zeros(pixels.shape, np.uint8)
    cv2.putText(letters, "PORTABLE AP", (side // 25, side // 12), 0, side / 600, 255, max(side // 300, 1))
    return np.maximum(pixels, letters / 255)


def lungs_alone(pixels, lungs):
    """Flat grey outside the lungs' convex hull, which is first widened by 3% of the film."""
    hull = cv2.convexHull(cv2.findNonZero(lungs.view(np.uint8)))
    kept = cv2.fillConvexPoly(np.zeros(pixels.shape, np.uint8), hull, 1)
    cv2.polylines(kept, [hull], True, 1, round(0.06 * len(pixels)))
    return np.where(kept, pixels, pixels.mean())


def lungs_in_frame(pixels, lungs):
    """A rim of the film is left, since the reader would trim a plain border and so enlarge the lungs."""
    rim = len(pixels) // 50
    framed, inner = pixels.copy(), (slice(rim, -rim),) * 2
    framed[inner] = lungs_alone(pixels, lungs)[inner]
    return framed


CHANGES = {
    "Gamma 0.7": lambda pixels, lungs: pixels**0.7,
    "Gamma 1.4": lambda pixels, lungs: pixels**1.4,
    "5% crop": cropped,
    "Black border of 10%": lambda pixels, lungs: np.pad(pixels, len(pixels) // 10),
    "JPEG, quality 50": compressed,
    "Burned-in label": lettered,
    "Grey outside the lungs": lungs_in_frame,
    "Cut out to the lungs": lungs_alone,
}
CORRUPTIONS = {
    "Negative": lambda pixels: 1 - pixels,
    "On its left side": lambda pixels: np.rot90(pixels),
    "On its right side": lambda pixels: np.rot90(pixels, 3),
    "Upside down": lambda pixels: np.rot90(pixels, 2),
}


def outcomes(reader, path):
    """For each change, the decision before and after; for each corruption, what was done about it."""
    first = reader.read(path)
    if first.status != "ok":
        return {}

    def read(pixels):
        return reader.read(Film(np.ascontiguousarray(pixels, np.float32)))

    found = {}
    for name, change in CHANGES.items():
        before, after = first.pneumonia, read(change(first.film.pixels, first.lungs)).pneumonia
        found[name] = {"refused": after is None}
        if after:
            found[name]["flipped"] = {before.decision, after.decision} == {"positive", "negative"}
            found[name]["uncertain"] = after.decision == "uncertain"
            found[name]["change in probability"] = abs(after.probability - before.probability)
    for name, corrupt in CORRUPTIONS.items():
        after = read(corrupt(first.film.pixels))
        same = after.pneumonia and abs(after.pneumonia.probability - first.pneumonia.probability) < 0.02
        found[name] = {"set right": bool(same and after.corrections), "refused": after.status != "ok"}
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("films")
    parser.add_argument("--split", default="test")
    parser.add_argument("--sample", type=int, default=400)
    parser.add_argument("--model")
    given = parser.parse_args()
    rows = [row for row in read_manifest(given.films).select(given.split) if row.label("frontal") != "0"]
    reader, tally = Reader(given.model), defaultdict(lambda: defaultdict(list))
    sample = random.Random(0).sample(rows, min(given.sample, len(rows)))
    for found in threaded(lambda row: outcomes(reader, row.path), sample):
        for name, values in found.items():
            for key, value in values.items():
                tally[name][key].append(value)
    for name, values in tally.items():
        print(f"{name:24}", ", ".join(f"{key} {fmean(each):.1%}" for key, each in values.items()))


if __name__ == "__main__":
    main()
