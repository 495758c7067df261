"""Do a teacher's labels and local-phase features make up for having few labels?

The task is from one hospital, at one resolution: normal, other abnormality or pneumonia, by radiologists.
--steps counts the steps of one encoder, over all of an arm's stages and streams.
"""

import random
from collections import defaultdict

from trial import Trial, named, print_table, uncalibrated

from hilum.data import Row
from hilum.film import film_size, load, save_image
from hilum.geometry import resize

SOURCES = ("nih", "nih_small", "rsna")
CLASSES = {("0", "0"): "normal", ("1", "0"): "other", ("1", "1"): "pneumonia"}  # by abnormal and pneumonia
RESOLUTION = 512  # films are shrunk to this, and smaller ones left out
VAL = 10  # films of each class: a run needs a val, but no arm keeps what it learns from one
FIGURES = {"Accuracy": "diagnosis.accuracy", "AUC": "diagnosis.auc"}

BOTH, ALONE = 'input.streams=[[], ["local-phase-2"]]', "semi.method=none"
TOP_K = ["semi.method=teacher-student", "semi.keep=0.25", "semi.teacher={}", "streams_apart=true"]
# Changes to the recipe, and the share of --steps for each stage. The recipe's teacher runs for 15 epochs.
METHODS = {
    "supervised": ([ALONE], 1),
    "supervised-short": ([ALONE, "epochs=15"], 1 / 2),
    "recipe": ([], 8 / 13),
    "plain-teacher": (["semi.teacher.input.streams=[[]]"], 8 / 13),
    "MF-TS": ([*TOP_K, BOTH], 1 / 6),
    "two-CXR-TS": ([*TOP_K, "input.streams=[[], []]"], 1 / 6),
    "MF-supervised": ([ALONE, BOTH, "epochs=15", "streams_apart=true"], 1 / 2),
}
ARMS = [
    *(f"{name}-10" for name in METHODS),
    *("supervised-short-30", "recipe-30", "supervised-short-100", "supervised-100"),
]
PAIRS = [
    ("supervised-100", "supervised-short-10"),
    ("supervised-100", "supervised-short-100"),
    ("recipe-10", "supervised-10"),
    *((f"{name}-10", "supervised-short-10") for name in ("recipe", "MF-TS", "MF-supervised")),
    ("recipe-10", "plain-teacher-10"),
    ("MF-TS-10", "two-CXR-TS-10"),
    ("recipe-30", "supervised-short-30"),
    ("recipe-30", "supervised-100"),
]


def films_of(trial: Trial, split: str) -> dict[str, list[Row]]:
    """Each class's films, as copies at one resolution, with the class in the column `diagnosis`."""
    classes = defaultdict(list)
    for row in trial.films.select(split):
        name = CLASSES.get((row.label("abnormal"), row.label("pneumonia")))
        if name and row.source in SOURCES and min(film_size(row.path)) >= RESOLUTION:
            copy = trial.out.absolute() / "shrunk" / f"{row.source}-{row.path.stem}.png"
            if not copy.exists():
                save_image(copy, resize(load(row.path).pixels, RESOLUTION, RESOLUTION))
            classes[name].append(Row.of(str(copy), patient=row.patient, split=split, diagnosis=name))
    return classes


def with_labels(classes: dict[str, list[Row]], percent: int, seed: int) -> list[Row]:
    """All the films, of which only this share of each class keeps its label. Each seed keeps others."""
    rows = []
    for films in classes.values():
        order = random.Random(seed).sample(range(len(films)), len(films))
        kept = set(order[: max(len(films) * percent // 100, 1)])
        rows += [row if index in kept else row.updated(diagnosis=None) for index, row in enumerate(films)]
    return rows


def main() -> None:
    trial = Trial.from_arguments(__doc__, ARMS, steps=780)
    train, val = (
        films_of(trial, "train"),
        [row for rows in films_of(trial, "val").values() for row in rows[:VAL]],
    )
    queued = {arm: [] for arm in trial.given.arms}
    for seed in trial.seeds:
        for arm, models in queued.items():
            method, _, percent = arm.rpartition("-")
            (changes, share), rows = METHODS[method], with_labels(train, int(percent), seed)
            rows = [row for row in rows if row.label("diagnosis") or ALONE not in changes]
            steps = round(share * trial.given.steps)
            changes = [*changes, "heads.classes=[diagnosis]", "guide=''", f"max_steps={steps}"]
            models.append(trial.model(arm, "local-phase", changes, [*rows, *val], seed))
    rows = with_labels(films_of(trial, trial.held_out().rows[0].split), 100, 0)
    scored = {arm: named(trial.score(arm, uncalibrated(each), rows), FIGURES) for arm, each in queued.items()}
    print_table(f"{sum(map(len, train.values()))} training films, {len(rows)} scored", scored, PAIRS)


if __name__ == "__main__":
    main()
