"""Do masked, contrast-enhanced lungs and mini-sets help with a class that is rare, at 1 to 28?

The class is the grade `typical` within SIIM, which is not confounded with the hospital as `triage` is.
"""

import random

from trial import Trial, named, print_table, uncalibrated

from hilum.data import Manifest, Row

RATIO, VAL = 28, 100
PLAIN = ["input.streams=[[]]", "guide=''"]
ARMS = {
    "plain": [*PLAIN, "balance=none"],
    "mini-sets": PLAIN,
    "recipe": [],
    "unaugmented": [f"augment.{key}=0" for key in ("rotate", "zoom", "shift", "flip", "tone", "texture")],
    "all-labels": [*PLAIN, "balance=none"],  # with every film of the rare class, to show the room
}
FIGURES = {
    "AUC": "rare.yes.auc",
    "Sensitivity": "rare.yes.sensitivity",
    "Specificity": "rare.yes.specificity",
}


def classes(films: Manifest) -> tuple[list[Row], list[Row]]:
    """The common films and the rare ones, with their label in the column `rare`."""
    graded = [row for row in films if row.source == "siim" and row.label("grade")]
    common = [row.updated(rare="no") for row in graded if row.label("grade") != "typical"]
    return common, [row.updated(rare="yes") for row in graded if row.label("grade") == "typical"]


def main() -> None:
    trial = Trial.from_arguments(__doc__, ARMS, steps=280)  # about one pass of mini-sets
    common, rare = classes(trial.films.select("train"))
    few = random.Random(0).sample(rare, len(common) // RATIO)
    val = [row for each in classes(trial.films.select("val")) for row in each[: VAL // 2]]
    queued = {
        arm: trial.models(
            arm,
            "transfer-to-transfer",
            ["heads.classes=[rare]", "epochs=100", *ARMS[arm]],
            [*common, *(rare if arm == "all-labels" else few), *val],
        )
        for arm in trial.given.arms
    }
    rows, scored = [row for each in classes(trial.held_out()) for row in each], {}
    for arm, models in queued.items():
        # Calibration on an even val would undo the imbalance whose effect is being measured.
        scored[arm] = named(trial.score(arm, uncalibrated(models), rows), FIGURES)
    pairs = [*((arm, "plain") for arm in [*ARMS][1:]), ("recipe", "mini-sets"), ("recipe", "unaugmented")]
    print_table(f"{len(common)} and {len(few)} training films, {len(rows)} scored", scored, pairs)


if __name__ == "__main__":
    main()
