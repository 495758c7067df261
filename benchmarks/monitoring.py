"""Replay real films through monitoring: how soon a spoilt scanner is flagged, and how often a sound one is.

    python benchmarks/monitoring.py FOLDER_OR_MANIFEST [--films 150] [--model DIR]

Each film is read once as it is and once for each fault. A replay then draws from those readings at random.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

from hilum import Reader, load
from hilum.data import read_manifest
from hilum.service.monitoring.image_quality import image_quality
from hilum.service.monitoring.shifts import find_shifts

REPLAYS, SOUND_FILMS, UNCHANGED_FILMS = 100, 300, 5000
FAULTS = {
    "none": lambda pixels: pixels,
    "blurred by 0.2% of its width": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 0.002 * pixels.shape[1]),
    "washed out to half its contrast": lambda pixels: 0.4 + 0.5 * pixels,
    "washed out by a gamma of 0.6": lambda pixels: pixels**0.6,
}


def measured(reader, paths, fault, file):
    """Each measure's values over the films, which are saved with the fault and read as the service reads."""
    films = []
    for path in paths:
        cv2.imwrite(str(file), np.rint(255 * fault(load(path).pixels)).astype(np.uint8))
        reading = reader.read(file)
        measures = {name: each.probability for name, each in reading.decided().items()}
        films.append(measures | image_quality(reading.film.pixels) | {"refused": reading.status != "ok"})
    return films


def flags(films):
    """The number of films after which each measure was flagged."""
    names = {name for film in films for name in film}
    series = {
        name: [(index, film[name]) for index, film in enumerate(films) if name in film] for name in names
    }
    return [
        (pairs[shift.index][0] + 1, name)
        for name, pairs in series.items()
        for shift in find_shifts(np.array([value for _, value in pairs]))
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path)
    parser.add_argument("--films", type=int, default=150)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    source, generator = arguments.source, np.random.default_rng(0)
    paths = sorted(source.iterdir()) if source.is_dir() else [row.path for row in read_manifest(source)]
    paths, reader = generator.permutation(paths)[: arguments.films], Reader(arguments.model)
    with tempfile.TemporaryDirectory() as folder:
        pools = {
            name: measured(reader, paths, fault, Path(folder) / "film.png") for name, fault in FAULTS.items()
        }
    sound = pools.pop("none")

    def draw(pool, count):
        return [pool[index] for index in generator.integers(len(pool), size=count)]

    false = [len(flags(draw(sound, UNCHANGED_FILMS))) for _ in range(REPLAYS)]
    print(f"{len(paths)} films, the model {reader.name}, {REPLAYS} replays of each kind")
    print(
        f"{UNCHANGED_FILMS} unchanged films: {sum(false)} flags in all, and at most {max(false)} in a replay"
    )
    for fault, pool in pools.items():
        firsts = [
            min(flags(draw(sound, SOUND_FILMS) + draw(pool, 200)), default=None) for _ in range(REPLAYS)
        ]
        delays = [count - SOUND_FILMS for count, _ in filter(None, firsts)]
        by = ", ".join(sorted({name for _, name in filter(None, firsts)}))
        after = f", after {min(delays)} to {max(delays)} films, first by {by}" if delays else ""
        print(f"{fault}: flagged within 200 films in {len(delays)} replays{after}")


if __name__ == "__main__":
    main()
