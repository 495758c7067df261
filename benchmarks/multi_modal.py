"""Do films rendered from four CTs help a model of real films, with all real masks, with 50, and with none?"""

import random
from argparse import ArgumentParser
from pathlib import Path

from trial import Trial, finished, named, print_table

from hilum import ct
from hilum.data import Row, read_manifest, write_manifest
from hilum.data.origins import unmasked
from hilum.film import load_mask

FILMS = {"train": 800, "val": 150, "test": 200}  # of each class of `triage`, within quex
VAL = 10  # films of each class that a run gets as its val; they do not change its masks or its ranking
SIMULATIONS, VIEWS = 24, 4  # sets of lesions in each CT, and films of each set
GROUPINGS = ["triage=covid"]
FIGURES = {
    "AUC": "triage.covid_vs_rest.auc",
    "Dice": "opacity.dice",
    "Pooled Dice": "opacity.pooled_dice",
}
# The real masks that an arm has, and what it learns from synthetic films. A table's first arm is its base.
TABLES = {
    "all real masks": {"real": (None, None), "synthetic": (None, "masks"), "classes-only": (None, "classes")},
    "few real masks": {"real-50": (50, None), "synthetic-50": (50, "masks"), "synthetic-0": (0, "masks")},
}
ARMS = {name: arm for table in TABLES.values() for name, arm in table.items()}


def options(parser: ArgumentParser) -> None:
    shared = Path(__file__).parents[2] / "shared"
    parser.add_argument("--cts", type=Path, help="the corpus's folder ct; by default beside its films")
    parser.add_argument("--lidc", type=Path, default=shared / "ct/lidc-0001.nii.gz", help="the fourth CT")


def rendered(trial: Trial) -> list[Row]:
    """No CT has a person's lesion mask. Three give their diagnosis alone, and all get simulated lesions."""
    given, path = trial.given, trial.out / "synthetic/films.csv"
    series = given.cts or trial.films.rows[0].path.parents[1] / "ct"
    diagnosed = {series / "covid": "covid", series / "pneumonia": "other", series / "normal": "normal"}
    if not path.exists():
        own = [ct.Scan(scan, cells={"triage": triage}) for scan, triage in diagnosed.items()]
        runs = [(own, "threshold", 5 * VIEWS)]
        runs += [([*map(ct.Scan, [*diagnosed, given.lidc])], "simulated", VIEWS)] * SIMULATIONS
        rows = []
        for seed, (scans, lesions, views) in enumerate(runs):
            print(f"rendering set {seed + 1} of {len(runs)}", flush=True)
            folder = path.parent / f"set{seed}"
            films = ct.project_scans(
                scans, folder, lesions=lesions, poses=ct.Sweep(views), size=384, seed=seed
            )
            rows += films if lesions == "simulated" else map(unmasked, films)
        write_manifest(path, rows)
    return list(read_manifest(path))


def even(trial: Trial, split: str, most: int = 0) -> list[Row]:
    rows = [row for row in trial.films.select(split) if row.source == "quex"]
    classes = [[row for row in rows if row.label("triage") == name] for name in ("covid", "other", "normal")]
    return [
        row for each in classes for row in random.Random(0).sample(each, min(most or FILMS[split], len(each)))
    ]


def with_masks(rows: list[Row], count: int | None, seed: int) -> list[Row]:
    """The rows with only `count` masks, none of them empty, and no box, which would be learnt as a mask."""
    if count is None:
        return rows
    masked = [row.path for row in rows if row.opacity_mask and load_mask(row.opacity_mask).any()]
    kept = random.Random(seed).sample(masked, min(count, len(masked)))
    return [(row if row.path in kept else unmasked(row)).updated(boxes=None) for row in rows]


def main() -> None:
    trial = Trial.from_arguments(__doc__, ARMS, options, steps=400)
    synthetic = rendered(trial)
    added = {
        None: [],
        "masks": [row for row in synthetic if row.opacity_mask],
        "classes": [row for row in synthetic if row.label("triage")],
    }
    real, val, queued = even(trial, "train"), even(trial, "val", VAL), {name: [] for name in trial.given.arms}
    for seed in trial.seeds:
        for name, models in queued.items():
            masks, learnt = ARMS[name]
            rows = [*with_masks(real, masks, seed), *added[learnt], *val]
            models.append(trial.model(name, "multi-modal", ["guide=''"], rows, seed))
    # No film of cohen is learnt from, though quex was gathered partly from the same hospitals.
    cohen = [row for row in trial.held_out() if row.source == "cohen" and row.label("triage")]
    for source, rows in {"quex": even(trial, trial.given.score), "cohen": cohen}.items():
        scored = {
            name: named(trial.score(f"{name}/{source}", finished(models), rows, GROUPINGS), FIGURES)
            for name, models in queued.items()
        }
        for title, table in TABLES.items():
            if arms := {name: scored[name] for name in table if name in scored}:
                print_table(f"{source}, {len(rows)} films, {title}", arms)


if __name__ == "__main__":
    main()
