"""What do auxiliary heads, test-time augmentation and an ensemble add, for models trained on SIIM alone?"""

from trial import Trial, finished, print_table

ONE = ["members={}", "guide=''"]
GRADER = [*ONE, "heads={classes=['grade'], boxes=false}", "network.width=0"]
DETECTOR = [*ONE, "augment.mosaic=0.25"]
MODELS = {
    "folds": [*GRADER, "network.auxiliary=2", "folds=3"],
    "grader": GRADER,
    "auxiliary": [*GRADER, "network.auxiliary=2"],
    "detector": DETECTOR,
    "colour-detector": [*DETECTOR, 'input.streams=[["pseudo-colour"]]'],
}


def main() -> None:
    trial = Trial.from_arguments(__doc__, steps=600, size=192)
    learn = [row for row in trial.films if row.source == "siim" and row.split != "test"]

    queued = [trial.models(name, "grading", changes, learn) for name, changes in MODELS.items()]
    folds, plain, auxiliary, grey, colour = map(finished, queued)
    arms = {
        "one-model": (zip(plain, grey, strict=True), False),
        "auxiliary-heads": (zip(auxiliary, grey, strict=True), False),
        "tta": (zip(auxiliary, grey, strict=True), True),
        "ensemble": (zip(folds, grey, colour, strict=True), True),
    }
    arms = {arm: (list(members), tta) for arm, (members, tta) in arms.items()}
    for source, figures in {
        "siim": ["siim.map", "siim.study_map", "siim.opacity_ap"],
        "rsna": ["boxes.rsna_score", "boxes.ap50"],
    }.items():
        test = [row for row in trial.films.select("test") if row.source == source]
        scored = {
            arm: trial.score(f"{source}-{arm}", each, test, tta=tta) for arm, (each, tta) in arms.items()
        }
        print_table(source, scored, figures)


if __name__ == "__main__":
    main()
