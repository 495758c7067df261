"""What the annotation rules cost in CPU time beside reading, and how far they agree with radiologists.

python benchmarks/annotate.py [--corpus ~/corpus/films.csv] [--model DIR]

Agreement needs the corpus, and uses its splits train and val only.
"""

import argparse
import time
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from hilum import Reader, load
from hilum.annotation import AnnotationSettings
from hilum.annotation.lesion_types import CONSOLIDATION, GGO, by_brightness
from hilum.annotation.lung_field import SIZE
from hilum.annotation.rows import annotation_of
from hilum.annotation.teacher import Teacher
from hilum.data import read_manifest
from hilum.geometry import box_slices
from hilum.geometry.matching import Pairs
from hilum.reading.screening import Unsuitable

SHARED = Path(__file__).resolve().parents[2] / "shared"
SETTINGS = AnnotationSettings(coarse="hide")
SIIM_FILMS = 200
# With coarse="use" the proposals are cut to the very boxes that score them, so that F1 is no accuracy.
ARMS = {
    "default": SETTINGS,
    "splitting": AnnotationSettings(coarse="hide", splitting=True),
    "within the radiologists' boxes": AnnotationSettings(coarse="use"),
}


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), 1000 * (time.process_time() - start)


def cost(name, paths, teacher, reader):
    """Each film counts as having a lesion, so that every rule runs."""
    times = []
    for film in map(load, [paths[0], *paths]):
        reading, read = timed(reader.read, film)
        if reading.status == "ok":
            output, screened = timed(teacher.predict, film)
            _, rules = timed(lambda each: teacher.annotate(each, SETTINGS, has_lesion=True).boxes(), output)
            times.append((read, screened + rules, rules))
    read, whole, rules = np.transpose(times[1:])
    print(
        f"{name}, {len(read)} films, ms a film: reading {read.mean():.1f}, annotating {whole.mean():.1f}, "
        f"of which the rules {rules.mean():.1f} (slowest {rules.max():.1f})"
    )


def predicted(teacher, rows):
    for row in rows:
        with suppress(Unsuitable):
            yield row, teacher.predict(load(row.path, detail=2 * max(teacher.card.input.size, SIZE)))


def box_counts(teacher, films, settings):
    """For each film, the numbers of matches at IoU 0.5, of proposals, and of the radiologists' boxes."""
    proposed = (annotation_of(row, output, teacher, settings).boxes() for row, output in films)
    pairs = Pairs.of(
        [np.array([box[:4] for box in row.boxes]) for row, _ in films],
        [np.reshape([(*box[:4], box.score) for box in boxes], (-1, 5)) for boxes in proposed],
    )
    matched, found = (pairs.per_film(ranks, None) for ranks in (pairs.hits(0.5), np.arange(len(pairs.film))))
    return np.c_[matched, found, pairs.true_counts]


def groups(films):
    """The rules were tuned on every second patient of the first 200 films, and on no others."""
    ordered = sorted(films, key=lambda film: (film[0].patient, film[0].file))
    first, rest = ordered[:SIIM_FILMS], ordered[SIIM_FILMS:]
    patients = sorted({row.patient for row, _ in first})
    return {
        "tuning half": [film for film in first if film[0].patient in patients[::2]],
        "held-out half": [film for film in first if film[0].patient in patients[1::2]],
        "further patients": [film for film in rest if film[0].patient not in patients],
    }


def box_f1(teacher, films, settings):
    """F1 with its 95% bootstrap interval over patients, in words."""
    _, patient = np.unique([row.patient for row, _ in films], return_inverse=True)
    counts = np.zeros((patient.max() + 1, 3))
    np.add.at(counts, patient, box_counts(teacher, films, settings))
    matched, found, true = counts.sum(0)
    draws = np.random.default_rng(0).choice(counts, (2000, len(counts))).sum(1)
    low, high = np.percentile(2 * draws[:, 0] / draws[:, 1:].sum(1), [2.5, 97.5])
    return (
        f"{len(films)} films of {len(counts)} patients: F1 {2 * matched / (found + true):.3f} "
        f"({low:.2f} to {high:.2f}); {matched:.0f} of {found:.0f} proposals match one of {true:.0f} boxes"
    )


def boxed(teacher, films):
    """Each film's annotation, made without its boxes, and those boxes in its field."""
    for row, output in films:
        true = output.screened.frame.take_boxes(np.array([box[:4] for box in row.boxes])).clip(0, 1) * SIZE
        yield row, annotation_of(row, output, teacher, SETTINGS), true


def brightness(name, films):
    judged = [
        (box.type, annotation.evidence.field.density(corners))
        for row, annotation, true in films
        for box, corners in zip(row.boxes, true, strict=True)
        if annotation.evidence.field.lungs[box_slices(corners)].any()
    ]
    kinds, densities = zip(*judged, strict=True)
    print(f"{name}: AUC of density {roc_auc_score(np.array(kinds) == CONSOLIDATION, densities):.2f}")
    for true in (GGO, CONSOLIDATION):
        predicted = Counter(by_brightness(density).name for kind, density in judged if kind == true)
        print(f"  the radiologists' {predicted.total()} {true}: {dict(predicted.most_common())}")


def places(name, films):
    def lung_in(boxes, lungs):
        inside = np.zeros_like(lungs)
        for box in boxes:
            inside[box_slices(box)] = True
        return inside & lungs

    dice, priorities = [], []
    for _, annotation, true in films:
        lungs, labels = annotation.evidence.field.lungs, annotation.labelling.labels
        theirs, ours = lung_in(true, lungs), lung_in([label.box for label in labels], lungs)
        dice.append(2 * (theirs & ours).sum() / max(theirs.sum() + ours.sum(), 1))
        priorities.append(annotation.priority)
    first, *_, last = np.array_split(np.array(dice)[np.argsort(priorities)[::-1]], 4)
    print(
        f"{name}, {len(dice)} films: Dice of the boxed lung {np.mean(dice):.2f}; "
        f"{first.mean():.2f} in the quarter ranked first for review and {last.mean():.2f} in the last; "
        f"rank correlation with priority {spearmanr(priorities, dice)[0]:.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path)
    parser.add_argument("--model")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    teacher, reader = Teacher(options.model), Reader(options.model)
    cost("shared films", [row.path for row in read_manifest(SHARED / "films/films.csv")], teacher, reader)
    cost("large DICOM", sorted((SHARED / "dicom").glob("RG1*")), teacher, reader)
    if options.corpus:
        rows = [row for row in read_manifest(options.corpus) if row.boxes]

        @cache
        def films(source, split):
            return [*predicted(teacher, [row for row in rows if (row.source, row.split) == (source, split)])]

        for group, some in groups(films("siim", "val")).items():
            for arm, settings in ARMS.items():
                print(f"siim val, {group}, {arm}, {box_f1(teacher, some, settings)}")
        for split in ("train", "val"):
            brightness(f"cohen {split}", boxed(teacher, films("cohen", split)))
        for source in ("siim", "rsna", "cohen"):
            places(f"{source} val", boxed(teacher, films(source, "val")))


if __name__ == "__main__":
    main()
