"""What do auxiliary heads, test-time augmentation and an ensemble add, for models trained on SIIM alone?

Every network gets the same steps, so the ensemble of five costs two and a half times the one model.
"""

from trial import Trial, finished, named, print_table

ONE = ["members={}", "guide=''"]
GRADER = [*ONE, "heads={classes=['grade'], boxes=false}", "network.width=0"]
DETECTOR = [*ONE, "augment.mosaic=0.25"]
MODELS = {
    "grader": GRADER,
    "folds": [*GRADER, "network.auxiliary=2", "folds=3"],
    "detector": DETECTOR,
    "colour-detector": [*DETECTOR, 'input.streams=[["pseudo-colour"]]'],
}
# The models that an arm reads with, and whether it also reads the mirror image.
ARMS = {
    "one-model": (["grader", "detector"], False),
    "tta": (["grader", "detector"], True),
    "ensemble": (["folds", "detector", "colour-detector"], True),
}
FIGURES = {
    "siim": {"SIIM mAP": "siim.map", "Study mAP": "siim.study_map", "Opacity AP50": "siim.opacity_ap"},
    "rsna": {"RSNA score": "boxes.rsna_score", "AP50": "boxes.ap50"},
}
VAL = 100  # films that calibrate each network


def main() -> None:
    trial = Trial.from_arguments(__doc__, ARMS, steps=300)
    train, val = ([row for row in trial.films.select(s) if row.source == "siim"] for s in ("train", "val"))
    arms = {name: ARMS[name] for name in trial.given.arms}
    queued = {
        name: trial.models(name, "grading", changes, [*train, *val[:VAL]])
        for name, changes in MODELS.items()
        if any(name in members for members, _ in arms.values())
    }
    held_out = trial.held_out()
    for source, titles in FIGURES.items():
        rows, scored = [row for row in held_out if row.source == source], {}
        for arm, (members, tta) in arms.items():
            models = [*zip(*(finished(queued[name]) for name in members), strict=True)]
            scored[arm] = named(trial.score(f"{source}-{arm}", models, rows, tta=tta), titles)
        print_table(f"{source}, {len(rows)} films", scored)


if __name__ == "__main__":
    main()
