"""Reading arrays from Python beside `hilum read` on the same films as files.

    python benchmarks/arrays.py ../shared/films/rsna [--films 1000]

The folder's films are repeated up to that number. Each side opens its model within its time, and uses all
cores. The command's time includes starting Python and its workers, and writing its results; the arrays'
readings are made and dropped. CPU seconds are steadier than the clock on a machine that has other work.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np

import hilum
from hilum.film import find_films
from hilum.parallel import cores
from hilum.reading import load_readings

FORMS = {
    "uint8 arrays": lambda pixels: np.rint(pixels * 255).astype(np.uint8),
    "float32 arrays, (1, row, column), -1024 to 1024": lambda pixels: (pixels[None] * 2 - 1) * 1024,
}


def timed(work, *arguments):
    """The result, the seconds on the clock, and the CPU seconds of this process and its children."""
    start, used = time.perf_counter(), sum(os.times()[:4])
    return work(*arguments), time.perf_counter() - start, sum(os.times()[:4]) - used


def probabilities(readings):
    return np.array([reading.pneumonia.probability for reading in readings])


def read_files(folder, out):
    subprocess.run(
        [sys.executable, "-m", "hilum", "read", folder, "--out", out], check=True, capture_output=True
    )
    return probabilities(sorted(load_readings(out / "readings.jsonl"), key=lambda reading: reading.source))


def read_arrays(arrays):
    return probabilities(hilum.Reader().read_many(arrays))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--films", type=int, default=1000)
    arguments = parser.parse_args()
    paths = find_films(arguments.folder)[0][: arguments.films]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "films")
        folder.mkdir()
        for place, path in enumerate(islice(cycle(paths), arguments.films)):
            shutil.copy(path, folder / f"{place:06}{path.suffix}")
        results = {"`hilum read`, on the files": timed(read_files, folder, Path(scratch, "out"))}
    for name, convert in FORMS.items():
        arrays = [convert(hilum.load(path).pixels) for path in paths]
        results[f"`read_many`, {name}"] = timed(read_arrays, islice(cycle(arrays), arguments.films))
    print(f"{arguments.films} films, {cores()} cores\n")
    print("| Way | Seconds | CPU seconds | Largest change in a probability |\n| --- | ---: | ---: | ---: |")
    from_files = next(iter(results.values()))[0]
    for name, (found, seconds, cpu) in results.items():
        print(f"| {name} | {seconds:.1f} | {cpu:.1f} | {np.abs(found - from_files).max():.5f} |")


if __name__ == "__main__":
    main()
