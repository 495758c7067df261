"""Do masked, contrast-enhanced lungs and mini-sets help with a class that is rare, at 1 to 28?"""

import random

from trial import Trial, finished, print_table

from hilum.model.card import Calibration, load_card

RATIO, COMMON, VAL, TEST = 28, 2800, 150, 600
LUNGS = 'input.streams=[["remove-text", "lce", "lungs"]]'
ARMS = {
    "plain": ["input.streams=[[]]", "balance=none", "guide=''"],
    "lce-lungs": [LUNGS, "balance=none"],
    "lce-lungs-mini-sets": [LUNGS, "balance=mini-sets"],
    "lce-lungs-class-weights": [LUNGS, "balance=class-weights"],
}
# The rare class against the rest: the paper's label, and one that is not confounded with hospital.
TASKS = {"triage": ("covid", None), "grade": ("typical", "siim")}


def rows_of(trial: Trial, column: str) -> tuple[list, list]:
    """Train and val at 1 to 28 and 1 to 1, and an even test; the label is the column `rare`."""
    rare, source = TASKS[column]
    generator = random.Random(0)

    def sample(split: str, is_rare: bool, count: int) -> list:
        rows = [
            row.updated(rare="yes" if is_rare else "no")
            for row in trial.films.select(split)
            if row.label(column) and (row.label(column) == rare) == is_rare and source in (None, row.source)
        ]
        return generator.sample(rows, min(count, len(rows)))

    common = sample("train", False, COMMON)
    learn = [*common, *sample("train", True, len(common) // RATIO)]
    learn += [*sample("val", False, VAL // 2), *sample("val", True, VAL // 2)]
    return learn, [*sample("test", False, TEST // 2), *sample("test", True, TEST // 2)]


def main() -> None:
    trial = Trial.from_arguments(__doc__, steps=350, size=192)
    # Every arm gets the same steps, about one pass of mini-sets. Scores are left as the network gives them.
    shared = ["heads.classes=[rare]", "epochs=100"]
    films = {column: rows_of(trial, column) for column in TASKS}
    queued = {
        (column, arm): trial.models(f"{column}-{arm}", "transfer-to-transfer", shared + changes, learn)
        for column, (learn, _) in films.items()
        for arm, changes in ARMS.items()
    }
    for column, (_, test) in films.items():
        scored = {}
        for arm in ARMS:
            models = finished(queued[column, arm])
            for folder in models:
                uncalibrate(folder)
            scored[arm] = trial.score(f"{column}-{arm}", models, test)
        print_table(column, scored, ["rare.yes.auc", "rare.yes.sensitivity", "rare.yes.specificity"])


def uncalibrate(folder) -> None:
    """Calibration on an even val would undo the imbalance whose effect is being measured."""
    load_card(folder).model_copy(update={"calibration": Calibration()}).save(folder)


if __name__ == "__main__":
    main()
