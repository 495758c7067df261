"""Does a detector gain from a second source's boxes, and from films that a teacher annotated?

Each source comes with some of its clear films. Every model gets the same steps, and is scored as it ends.
"""

import random
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from trial import Figures, Trial, finished, mean, print_table, ratio

from hilum.annotation import AnnotationSettings
from hilum.annotation.rows import annotation_of, with_labels
from hilum.annotation.teacher import Teacher
from hilum.data import Manifest, Row, read_manifest, write_manifest
from hilum.film import load
from hilum.model.card import load_card
from hilum.reading.screening import Unsuitable
from hilum.vocabulary import OPACITY

SIIM_FILMS, SIIM_CLEAR = 1274, 400  # the first is as many as the paper annotated
ALONE = ["annotation.rounds=0", "guide=''"]
STUDENTS = {
    "student": AnnotationSettings(coarse="use", teacher_types=True),
    "student-paper": AnnotationSettings(coarse="use", teacher_types=True, splitting=True),
}
ARMS = ["baseline", "teacher", *STUDENTS, "siim-as-it-is"]
# The paper's Table 9, in per cent at each IoU: its student, and NIH's own model.
TABLE_9 = {
    10: (45.3, 63.3),
    20: (29.3, 35.0),
    30: (16.5, 16.6),
    40: (8.5, 7.5),
    50: (2.6, 3.3),
    60: (1.1, 1.6),
    70: (0.6, 0.8),
}


def boxed(films: Manifest, *sources: str) -> list[Row]:
    return [row for row in films if row.source in sources and row.boxes]


def clear(films: Manifest, source: str, most: int) -> list[Row]:
    rows = [row for row in films if row.source == source and row.boxes == ()]
    return random.Random(0).sample(rows, min(most, len(rows)))


def typed(films: Manifest) -> list[Row]:
    return [row for row in boxed(films, "cohen", "nih") if OPACITY not in {box.type for box in row.boxes}]


def known(films: Manifest, source: str) -> list[Row]:
    return [row for row in films if row.source == source and row.boxes is not None]


def nih_pneumonia(films: Manifest) -> list[Row]:
    """NIH's films with untyped boxes, with those boxes alone. Table 9's are among those of test."""
    rows = ((row, [box for box in row.boxes if box.type == OPACITY]) for row in boxed(films, "nih"))
    return [row.updated(boxes=boxes) for row, boxes in rows if boxes]


def annotated(rows: list[Row], model: Path, folder: Path) -> dict[str, list[Row]]:
    """The films that get boxes by each student's rules, for all of which the teacher reads a film once."""
    paths = {name: folder / f"{name}.csv" for name in STUDENTS}
    if not all(path.exists() for path in paths.values()):
        print(f"annotating {folder}", flush=True)
        teacher, labelled = Teacher(model), {name: [] for name in STUDENTS}
        for row in rows:
            with suppress(Unsuitable):
                output = teacher.predict(load(row.path))
                for name, settings in STUDENTS.items():
                    annotation = annotation_of(row, output, teacher, settings)
                    labelled[name].append(with_labels(row, annotation, settings, teacher.name))
        for name, path in paths.items():
            write_manifest(path, [row for row in labelled[name] if row.boxes])
    return {name: list(read_manifest(path)) for name, path in paths.items()}


def queue(trial: Trial) -> dict[str, list[Future[Path]]]:
    """Every arm has the same val, which sets only the lesion threshold."""
    train, val, wanted = trial.films.select("train"), trial.films.select("val"), trial.given.arms
    few = [*typed(train), *clear(train, "nih", len(typed(train))), *typed(val), *known(val, "rsna")]
    given = [*few, *boxed(train, "rsna"), *clear(train, "rsna", len(boxed(train, "rsna")))]
    siim, negatives = (
        random.Random(0).sample(boxed(train, "siim"), SIIM_FILMS),
        clear(train, "siim", SIIM_CLEAR),
    )
    plain = {"teacher": given, "baseline": few, "siim-as-it-is": [*given, *siim, *negatives]}
    students = [name for name in STUDENTS if name in wanted]
    arms = {
        name: trial.models(name, "lesions", ALONE, rows)
        for name, rows in plain.items()
        if name in wanted or (name == "teacher" and students)
    }
    for seed, teacher in zip(trial.seeds, finished(arms["teacher"]), strict=True) if students else ():
        labelled = trial.pool.submit(annotated, siim, teacher, trial.out / "labels" / f"seed{seed}").result()
        for name in students:
            rows = [*given, *labelled[name], *negatives]
            arms.setdefault(name, []).append(trial.model(name, "lesions", ALONE, rows, seed))
    return {name: arms[name] for name in ARMS if name in arms}


def print_table_9(ours: dict[str, Figures]) -> None:
    columns = [(arm, kind) for kind in ("ap", "found") for arm in ours]
    names = [f"{arm}, {'AP' if kind == 'ap' else 'boxes found'}" for arm, kind in columns]
    print(f"\n| IoU | The paper's student | NIH's model | {' | '.join(names)} |")
    print("| --- " * (len(names) + 3) + "|")
    for iou, (paper, nih) in TABLE_9.items():
        cells = (mean(ours[arm][f"boxes.{kind}{iou}"], ".1%") for arm, kind in columns)
        print(f"| {iou / 100} | {paper}% | {nih}% | {' | '.join(cells)} |")
    for arm, figures in ours.items():
        print(
            f"\nFalse boxes a film, at the {arm}'s threshold: {mean(figures['boxes.false_per_film'], '.2f')}"
        )


def main() -> None:
    trial = Trial.from_arguments(__doc__, ARMS, steps=500)
    arms, films = queue(trial), trial.held_out()
    sets = {
        "cohen-nih": typed(films),
        "rsna": known(films, "rsna"),
        "siim": known(films, "siim"),
        "nih-pneumonia": nih_pneumonia(films),
    }
    scored = {}
    for name, queued in arms.items():
        for folder in finished(queued):  # typed AP needs every box named, whatever val bore out
            load_card(folder).naming_all_types().save(folder)
        scored[name] = {
            key: trial.score(f"{name}/{key}", finished(queued), rows) for key, rows in sets.items()
        }
    print("\nFilms:", ", ".join(f"{key} {len(rows)}" for key, rows in sets.items()))
    table = {
        name: {"cohen-nih, typed": own["cohen-nih"]["boxes.by_type.ap50"]}
        | {key: figures["boxes.ap50"] for key, figures in own.items()}
        for name, own in scored.items()
    }
    print_table("AP50, and ratios", table, compare=ratio)
    pairs = [*((name, "teacher") for name in STUDENTS), ("student", "siim-as-it-is")]
    print_table("AP50, and differences", table, pairs)
    print_table_9({name: scored[name]["nih-pneumonia"] for name in ("student", "teacher") if name in scored})


if __name__ == "__main__":
    main()
