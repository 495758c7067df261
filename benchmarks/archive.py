"""The memory of `hilum read` over an archive, with a kill midway if asked.

    python benchmarks/archive.py ../shared/films/rsna [--count 100000] [--format all] [--kill] [--scratch DIR]

The archive is links to the folder's films, a thousand to a folder. Memory is that of the command and its
workers together, sampled ten times a second, on Linux. `PSS` counts a page that they share once, and `RSS`
once for each process. A film's results take 20 kB of disk, and 1 MB more with png and 3.6 MB with dicom.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import psutil

from hilum.parallel import cores
from hilum.workflows.read.batch import FORMATS

PARTS = 5


def link(films, count, folder):
    paths = [
        folder / f"{number // 1000:04}" / f"1.2.826.0.1.3680043.8.498.{number:09}.dcm"
        for number in range(count)
    ]
    for path, film in zip(paths, cycle(film.resolve() for film in films)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(film)
    return paths


def samples(arguments):
    """The command, and its PSS and RSS in MB, for as long as it runs."""
    with psutil.Popen(
        [sys.executable, "-m", "hilum", *map(str, arguments)], stdout=subprocess.DEVNULL
    ) as command:
        while command.poll() is None:
            with suppress(psutil.Error):
                used = [process.memory_full_info() for process in (command, *command.children())]
                yield command, sum(each.pss for each in used) / 1e6, sum(each.rss for each in used) / 1e6
            time.sleep(0.1)


def main(options, scratch):
    paths, out = (
        link(sorted(options.folder.glob("*.dcm")), options.count, scratch / "archive"),
        scratch / "out",
    )
    formats = ",".join(FORMATS) if options.format == "all" else options.format
    arguments = ["read", scratch / "archive", "--out", out, "--format", formats, "--model", options.model]
    marks = [
        f"unfinished-*/masks/{paths[len(paths) * part // PARTS - 1].stem}.lungs.png"
        for part in range(1, PARTS + 1)
    ]
    peaks, part, start = [(0, 0)] * (PARTS + 1), 0, time.perf_counter()
    for kills in [True] * options.kill + [False]:
        for command, *used in samples(arguments):
            part += part < PARTS and any(out.glob(marks[part]))
            peaks[part] = tuple(map(max, peaks[part], used))
            if kills and part >= PARTS // 2:
                command.kill()
    seconds = time.perf_counter() - start

    with (out / "readings.jsonl").open() as lines:
        read = [(line["source"], line["status"]) for line in map(json.loads, lines)]
    assert read == [(str(path), "ok") for path in paths], "a film was lost, doubled or not read"
    print(f"{len(paths):,} films on {cores()} cores in {seconds:.0f} s, {len(paths) / seconds:.1f} a second")
    stages = [f"Up to film {len(paths) * part // PARTS:,}" for part in range(1, PARTS + 1)] + ["Finishing"]
    for stage, (pss, rss) in zip(stages, peaks, strict=True):
        print(f"{stage}: " + (f"peak PSS {pss:.0f} MB, RSS {rss:.0f} MB" if rss else "too short to sample"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds frontal chest films, as .dcm")
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--format", default="", help="as for hilum read, or all")
    parser.add_argument("--model", default="default")
    parser.add_argument("--kill", action="store_true", help="kill the command midway, and run it again")
    parser.add_argument("--scratch", type=Path, metavar="DIR", help="where the archive and its results go")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        main(options, Path(scratch))
