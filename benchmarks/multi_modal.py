"""Do films rendered from four CTs (the set S2) help a model of real films alone (S1)?"""

import random
from argparse import ArgumentParser
from pathlib import Path

from trial import Trial, finished, print_intervals

from hilum.data import Row, read_manifest, write_manifest

FILMS = {"train": 800, "val": 50, "test": 200}  # of each class of `triage`, within quex
GROUPINGS = ["triage=covid", "triage=covid/other"]
FIGURES = {
    "AUC, COVID-19 against the rest": "triage.covid_vs_rest.auc",
    "AUC, against other disease": "triage.covid_vs_other.auc",
    "Dice": "opacity.dice",
}


def options(parser: ArgumentParser) -> None:
    shared = Path(__file__).parents[2] / "shared"
    parser.add_argument(
        "--synthetic", type=Path, help="the synthetic/films.csv of an earlier run; no CT is read"
    )
    parser.add_argument("--cts", type=Path, help="the corpus's folder ct; by default beside its films")
    parser.add_argument("--lidc", type=Path, default=shared / "ct/lidc-0001.nii.gz", help="the fourth CT")
    parser.add_argument("--views", type=int, default=60, help="films to render from each CT")
    parser.add_argument("--render-only", action="store_true", help="write OUT/synthetic/films.csv, and stop")


def rendered(trial: Trial) -> Path:
    """No CT has a person's lesion mask. The fourth gets simulated lesions, and so no class."""
    from hilum import ct

    given, path = trial.given, trial.out / "synthetic/films.csv"
    series = given.cts or trial.films.rows[0].path.parents[1] / "ct"
    scans = {
        series / "covid": ("threshold", {"triage": "covid"}),
        series / "pneumonia": ("threshold", {"triage": "other"}),
        series / "normal": (None, {"triage": "normal", "boxes": []}),
        given.lidc: ("simulated", {}),
    }
    if not path.exists():
        rows = []
        for seed, (scan, (lesions, labels)) in enumerate(scans.items()):
            print(f"rendering {scan}", flush=True)
            poses = ct.sweep(given.views, seed, ["PA", "AP"])
            films = ct.project_ct(scan, path.parent / f"ct{seed}", lesions=lesions, poses=poses, size=384)
            rows += [row.updated(**labels) for row in films]
        write_manifest(path, rows)
    return path


def even(trial: Trial, split: str) -> list[Row]:
    rows = [row for row in trial.films.select(split) if row.source == "quex"]
    classes = [[row for row in rows if row.label("triage") == name] for name in ("covid", "other", "normal")]
    return [row for each in classes for row in random.Random(0).sample(each, min(FILMS[split], len(each)))]


def main() -> None:
    trial = Trial.from_arguments(__doc__, steps=550, size=192, more=options)
    synthetic = read_manifest(trial.given.synthetic or rendered(trial))
    if trial.given.render_only:
        return
    learn = [*even(trial, "train"), *synthetic, *even(trial, "val")]
    with trial.pool:
        queued = {
            name: trial.models(name, "multi-modal", [f"training_set={name}", "guide=''"], learn)
            for name in ("S1", "S2")
        }
    # No film of cohen is learnt from, though quex was gathered partly from the same hospitals.
    cohen = [row for row in trial.films.select("test") if row.source == "cohen" and row.label("triage")]
    for source, test in {"quex": even(trial, "test"), "cohen": cohen}.items():
        arms = {}
        for name, models in queued.items():
            figures = trial.score(f"{source}-{name}", finished(models), test, GROUPINGS).overall.figures
            arms[name] = {title: figures[key] for title, key in FIGURES.items()}
        print_intervals(f"{source}, {len(test)} films", arms)


if __name__ == "__main__":
    main()
