"""Find altered copies among real films with hilum and with three rivals, and compare recall and CPU time.

    python benchmarks/audit.py ../shared/films/films.csv [--films 400] [--split train]

One film is taken from each patient, and half of them get one altered copy each. Any other pair that a
method reports is a false alarm. Every method starts from the files.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import cv2
import imagehash
import numpy as np
from PIL import Image, ImageOps
from threadpoolctl import threadpool_limits

from hilum.data import read_manifest
from hilum.data.copies import find_copies
from hilum.film import load


def cropped(image, most, random):
    left, top, right, bottom = random.uniform(most / 3, most, 4)
    return image.crop(np.multiply([left, top, 1 - right, 1 - bottom], image.size * 2).tolist())


def toned(image, gamma):
    return image.point(lambda level: 255 * (level / 255) ** gamma)


ALTERATIONS = {
    "squeezed to 200 x 150": lambda image, random: image.resize((200, 150)),
    "gamma 2.2": lambda image, random: toned(image, 2.2),
    "up to 10% off each side": lambda image, random: cropped(image, 0.1, random),
    "up to 20% off each side": lambda image, random: cropped(image, 0.2, random),
    "cropped, resized, toned": lambda image, random: toned(
        cropped(image, 0.12, random).resize((299, 256)), 0.6
    ),
    "mirrored": lambda image, random: ImageOps.mirror(image),
    "negative": lambda image, random: ImageOps.invert(image),
    "tilted by 5 degrees": lambda image, random: image.rotate(5, Image.Resampling.BILINEAR),
}


def write_films(rows, folder):
    """The originals as PNG and their copies as JPEG of quality 75, and the alteration of each true pair."""
    random, paths, truth = np.random.default_rng(0), [], {}
    for number, row in enumerate(rows):
        image = Image.fromarray(cv2.convertScaleAbs(load(row.path).pixels, alpha=255))
        paths.append(folder / f"{number}.png")
        image.save(paths[-1], compress_level=1)
        if number % 2:
            name = list(ALTERATIONS)[len(truth) % len(ALTERATIONS)]
            truth[len(paths) - 1, len(paths)] = name
            paths.append(folder / f"{number}.jpg")
            ALTERATIONS[name](image, random).save(paths[-1], quality=75)
    return paths, truth


def pairs_where(alike):
    return set(map(tuple, np.argwhere(np.triu(alike, 1)).tolist()))


def small(path, side):
    return cv2.resize(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), (side, side), interpolation=cv2.INTER_AREA)


def correlations(images):
    return np.corrcoef(
        [cv2.resize(image, (32, 32), interpolation=cv2.INTER_AREA).ravel() for image in images]
    )


def with_hilum(paths):
    return {(copy.first, copy.second) for copy in find_copies(paths)}


def with_phash(paths):
    bits = np.array([imagehash.phash(Image.open(path)).hash.ravel() for path in paths])
    return pairs_where((bits[:, None] != bits).sum(axis=2) <= 4)


def with_correlation(paths):
    return pairs_where(correlations([small(path, 32) for path in paths]) > 0.98)


def with_sift(paths):
    """The ten nearest by correlation, confirmed by OpenCV's SIFT and RANSAC."""
    images = [cv2.equalizeHist(small(path, 256)) for path in paths]
    sift, matcher = cv2.SIFT_create(300, contrastThreshold=0.01), cv2.BFMatcher()
    features = [sift.detectAndCompute(image, None) for image in images]

    def confirmed(first, second):
        (here, ours), (there, theirs) = features[first], features[second]
        clear = [a for a, b in matcher.knnMatch(ours, theirs, k=2) if a.distance < 0.75 * b.distance]
        points = np.float32([[here[each.queryIdx].pt, there[each.trainIdx].pt] for each in clear])
        return len(clear) >= 20 and cv2.estimateAffine2D(*points.swapaxes(0, 1).copy())[1].sum() >= 20

    nearest = np.argsort(-correlations(images), axis=1)[:, 1:11].tolist()
    candidates = {tuple(sorted((film, other))) for film, others in enumerate(nearest) for other in others}
    return {pair for pair in candidates if confirmed(*pair)}


METHODS = {"hilum": with_hilum, "SIFT": with_sift, "correlation": with_correlation, "pHash": with_phash}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest")
    parser.add_argument("--films", type=int, default=400)
    parser.add_argument("--split")
    options = parser.parse_args()
    manifest = read_manifest(options.manifest).select(options.split)
    rows = list({row.patient or row.file: row for row in manifest if row.label("frontal") != "0"}.values())
    rows = [rows[index] for index in np.random.default_rng(0).permutation(len(rows))[: options.films]]
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        paths, truth = write_films(rows, Path(folder))
        columns = {}
        for name, method in METHODS.items():
            method(paths[:12])
            start = time.process_time()
            found = method(paths)
            spent = f"{1000 * (time.process_time() - start) / len(paths):.1f}"
            hits = Counter(truth[pair] for pair in found & truth.keys())
            columns[name] = [
                *(hits[each] for each in ALTERATIONS),
                hits.total(),
                len(found - truth.keys()),
                spent,
            ]
    titles = [
        f"{name}, of {count}" for name, count in (Counter(truth.values()) + Counter(all=len(truth))).items()
    ]
    print(f"{f'{len(paths)} files':34}", *(f"{name:>12}" for name in columns))
    for title, *cells in zip([*titles, "false alarms", "CPU ms a file"], *columns.values(), strict=True):
        print(f"{title:34}", *(f"{cell:>12}" for cell in cells))


if __name__ == "__main__":
    main()
