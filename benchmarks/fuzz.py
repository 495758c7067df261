"""Fuzz the film loader, the importers and the manifest reader with mutations of real files.

    python benchmarks/fuzz.py ../shared [--seconds 120] [--only films|labels] [--first-seed N] [--keep DIR]

Each trial runs in a process with 2 GB of memory and 10 s. A fault is a crash, a hang, a warning, an exception
that is no `HilumError`, or a result that is not valid. Prints each kind of fault once, and exits 1 if any.
"""

import argparse
import re
import resource
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path

from hilum.parallel.processes import Isolated, Lost

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import mutations

MEMORY, SECONDS = 2 * 2**30, 10
TRIALS = {"films": mutations.try_film, "labels": mutations.try_labels}
ACCEPTED, REFUSED = "accepted", "refused"


def start(kind, scratch):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def trial(job):
        try:
            return ACCEPTED if TRIALS[kind](*job, scratch) else REFUSED
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            place = next((frame for frame in frames[::-1] if "hilum" in frame.filename), frames[-1])
            message = ascii(re.sub(r"'.*'|/\S+", "_", str(error)))[:90]
            return f"{type(error).__name__} in {Path(place.filename).name}:{place.lineno} {message}"

    return trial


def trials(kind, specimens, options, scratch):
    """Each specimen in turn, for an equal share of the time."""
    with Isolated(partial(import_module("fuzz").start, kind, scratch), SECONDS) as trial:
        for specimen in specimens:
            end = time.monotonic() + options.seconds / len(specimens)
            for seed in count(options.first_seed):
                try:
                    yield specimen, seed, trial((specimen, seed))
                except Lost as error:
                    yield specimen, seed, f"{specimen.name}: {error}"
                if time.monotonic() > end:
                    break


def fuzz(kind, options, scratch):
    with warnings.catch_warnings(action="ignore"):
        write = mutations.write_films if kind == "films" else mutations.write_labels
        specimens = write(options.shared, scratch / kind)
    if kind == "films":
        specimens += sorted(path for path in (options.shared / "dicom").rglob("*") if path.is_file())
    outcomes = Counter()
    for specimen, seed, outcome in trials(kind, specimens, options, scratch):
        if outcome not in (ACCEPTED, REFUSED, *outcomes):
            print(f"{specimen.name}, seed {seed}: {outcome}", flush=True)
            if options.keep:
                options.keep.mkdir(parents=True, exist_ok=True)
                (options.keep / f"{seed}-{specimen.name}").write_bytes(mutations.mutate(specimen, seed))
        outcomes[outcome] += 1
    faults = outcomes.total() - outcomes[ACCEPTED] - outcomes[REFUSED]
    print(
        f"{kind}: {outcomes.total():,} mutants of {len(specimens)} files; {outcomes[ACCEPTED]:,} accepted, "
        f"{outcomes[REFUSED]:,} refused with a reason, {faults:,} faults"
    )
    return faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder with dicom/, formats/ and films/films.csv")
    parser.add_argument("--seconds", type=float, default=120, help="for films, and again for labels")
    parser.add_argument("--only", choices=TRIALS)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save a mutant for each kind of fault")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        faults = [fuzz(kind, options, Path(scratch)) for kind in TRIALS if options.only in (None, kind)]
    sys.exit(any(faults))
