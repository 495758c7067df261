"""`hilum ct transfer`: where the mask lands, how long a pair takes, and what the score tells apart.

    python benchmarks/transfer.py ../shared/ct/lidc-0001.nii.gz [MORE_CTS...] --films CORPUS/films.csv

Needs the `ct` extra. There is no real pair: each CT's own films are rendered by tests/ct/radiographs.py.
Real films come from the manifest's splits `train` and `val`. Without CTs, only pairs of real films are run.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from hilum import HilumError, load
from hilum.ct import Transfer, load_ct, prepare, transfer_mask
from hilum.ct.registration import likeness, register
from hilum.ct.transfer import lung_field
from hilum.data import read_manifest
from hilum.film import save_image
from hilum.parallel import cores
from hilum.reading import Reader

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from ct.phantoms import as_image
from ct.radiographs import ball, dice, radiograph


def verdict(transfer):
    """The score, and whether the pair is accepted: by default, and if it is stated to be one patient's."""
    return transfer.score, not transfer.failure(), not transfer.failure(same_patient=True)


def film_verdict(real, stand_in):
    """The same for two real films, of which one stands in for the CT, so that no pose is searched for."""
    fit = register(real, stand_in)
    mirrored = register(real.mirrored(), stand_in).information > fit.information
    score = likeness(real, stand_in, fit.matrix)
    return verdict(Transfer(*[None] * 5, score, fit.information, fit.lung_overlap, mirrored))


def own_films(ct, seeds, reader, dices, scores):
    """Half of the films have simulated pneumonia; half have one round mask, where the film shows nothing."""
    flooded, clear = (
        [prepare(ct, lesions=lesions, seed=seeds[0], plain=plain) for plain in (False, True)]
        for lesions in ("simulated", None)
    )
    films = []
    for seed in seeds:
        kind, chests = "Simulated pneumonia", flooded
        if seed % 2:
            lesion = ball(clear[0], seed)
            kind, chests = "A 40 mm ball", [replace(chest, lesions=lesion) for chest in clear]
        film, mask, _ = radiograph(chests[1], seed)
        films.append(film)
        for choose in ("information", "overlap"):
            transfer = transfer_mask(chests[0], film, choose=choose, reader=reader)
            dices[kind, choose].append(dice(transfer.mask, mask))
            if choose == "information":
                scores["A CT and its own rendered film"].append(verdict(transfer))
    return flooded[0], films


def command_seconds(path, chest, film):
    """From a cold start and the files to the written mask and picture."""
    with tempfile.TemporaryDirectory() as folder:
        sitk.WriteImage(as_image(chest.lesions), f"{folder}/mask.nii.gz")
        save_image(f"{folder}/film.png", film.pixels, bits=16)
        command = [sys.executable, "-m", "hilum", "ct", "transfer", path, f"{folder}/film.png"]
        start = time.perf_counter()
        subprocess.run(
            [*command, "--mask", f"{folder}/mask.nii.gz", "--out", folder], check=True, capture_output=True
        )
        return time.perf_counter() - start


def scores_of(chest, films, reader):
    for film in films:
        with suppress(HilumError):  # an unsuitable film is refused before it is scored
            yield verdict(transfer_mask(chest, film, reader=reader))


def serial_scores(rows, reader, count):
    """Pairs of real films of one patient, one or two days apart; the same mirrored; and of two patients."""
    patients = defaultdict(list)
    for row in sorted(
        (row for row in rows if row.patient and row.label("day")), key=lambda row: row.number("day")
    ):
        patients[row.source, row.patient].append(row)
    pairs = []
    for films in patients.values():
        if len(pairs) == count:
            break
        close = [(a, b) for a, b in pairwise(films) if 0 < b.number("day") - a.number("day") <= 2]
        with suppress(HilumError):
            pairs += [[lung_field(load(row.path), reader)[1] for row in pair] for pair in close[:1]]
    others = [(pair[0], pairs[index - 1][1]) for index, pair in enumerate(pairs)]
    kinds = {
        "Two real films of one patient": pairs,
        "The same, one of them mirrored": [(a.mirrored(), b) for a, b in pairs],
        "Real films of two patients": others,
    }
    return {kind: [film_verdict(*pair) for pair in some] for kind, some in kinds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cts", nargs="*", type=Path)
    parser.add_argument("--films", type=Path, required=True, help="a manifest of real films")
    parser.add_argument("--each", type=int, default=8, help="own films, and other people's, for each CT")
    parser.add_argument("--pairs", type=int, default=46, help="pairs of real films of one patient")
    given = parser.parse_args()
    rows = [row for row in read_manifest(given.films) if row.split != "test" and row.label("frontal") == "1"]
    reader, dices, scores, draw = Reader(), defaultdict(list), defaultdict(list), random.Random(0)
    made = [
        own_films(load_ct(path), range(index * given.each, (index + 1) * given.each), reader, dices, scores)
        for index, path in enumerate(given.cts)
    ]
    for chest, own in made:
        mirrored = [replace(film, pixels=film.pixels[:, ::-1].copy()) for film in own[::2]]
        scores["A CT and its own film, mirrored"] += scores_of(chest, mirrored, reader)
        rendered = [film for other, films in made if other is not chest for film in films[:2]]
        scores["A CT and another CT's rendered film"] += scores_of(chest, rendered, reader)
        real = (load(row.path) for row in draw.sample(rows, given.each))
        scores["A CT and another person's real film"] += scores_of(chest, real, reader)
    scores |= serial_scores(rows, reader, given.pairs)

    if dices:
        print("\n| Lesions | Chosen by | Pairs | Mean Dice | Worst |\n| --- | --- | ---: | ---: | ---: |")
    for (kind, choose), values in dices.items():
        print(f"| {kind} | {choose} | {len(values)} | {np.mean(values):.3f} | {min(values):.3f} |")
    print("\n| Pair | Pairs | Lowest score | Median | Highest | Accepted | Accepted as one patient's |")
    print("| --- |" + " ---: |" * 6)
    for kind, verdicts in scores.items():
        if verdicts:
            values, accepted, stated = zip(*verdicts, strict=True)
            spread = " | ".join(f"{value:.2f}" for value in np.percentile(values, [0, 50, 100]))
            print(f"| {kind} | {len(values)} | {spread} | {sum(accepted)} | {sum(stated)} |")
    if made:
        print(
            f"\n| CT | Seconds on {cores()} cores, whole command | `transfer_mask` alone |"
            "\n| --- | ---: | ---: |"
        )
    for path, (chest, films) in zip(given.cts, made, strict=True):
        start = time.perf_counter()
        transfer_mask(chest, films[0], reader=reader)
        alone = time.perf_counter() - start
        print(f"| {path.name} | {command_seconds(path, chest, films[0]):.1f} | {alone:.1f} |")


if __name__ == "__main__":
    main()
