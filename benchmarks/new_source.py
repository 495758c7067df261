"""What does a model lose on a hospital that it never saw, and on the openly licensed films alone?"""

import random
from itertools import product

from trial import Trial, finished, print_table

# A source goes with those that may hold its films or its hospitals: quex is gathered from the others.
LEFT_OUT = {
    "siim": {"siim", "siim_unlabelled", "quex"},
    "rsna": {"rsna", "nih", "quex"},
    "kermany": {"kermany", "quex"},
}
MOST = {"train": 1000, "val": 150}  # films of each source
FIGURES = ["pneumonia.auc", "pneumonia.sensitivity", "pneumonia.specificity", "pneumonia.ece"]


def main() -> None:
    trial = Trial.from_arguments(__doc__, steps=500, size=192)
    chance, learn = random.Random(0), []
    for source, split in product(sorted({row.source for row in trial.films}), MOST):
        rows = [row for row in trial.films.select(split) if row.source == source]
        learn += chance.sample(rows, min(MOST[split], len(rows)))
    # With quex goes nearly every lung mask, so no arm learns masks.
    shared = ["teachers={}", "heads.masks=[]", "heads.checks=false", "heads.box_types=[]"]
    shared += ["batch_size=16", "optimiser.learning_rate=1e-3", "sources.siim_unlabelled.weight=0"]
    seen, open_only = (trial.models(name, name, shared, learn) for name in ("default", "default-open"))
    unseen = {
        source: trial.models(f"no-{source}", "default", shared, [r for r in learn if r.source not in gone])
        for source, gone in LEFT_OUT.items()
    }
    for source in LEFT_OUT:
        test = [row for row in trial.films.select("test") if row.source == source]
        arms = {"all-sources": seen, "left-out": unseen[source], "default-open": open_only}
        scored = {arm: trial.score(f"{source}-{arm}", finished(each), test) for arm, each in arms.items()}
        print_table(source, scored, FIGURES + ["boxes.ap50"] * (source != "kermany"))


if __name__ == "__main__":
    main()
