"""What does a model lose on a hospital that it never saw, and on the openly licensed films alone?"""

import random

from trial import Trial, finished, named, print_table

# A source goes with those that may hold its films or its hospitals: quex is gathered from the others.
LEFT_OUT = {
    "siim": {"siim", "siim_unlabelled", "quex"},
    "rsna": {"rsna", "nih", "quex"},
    "kermany": {"kermany", "quex"},
}
MAX_VAL = 200  # films of each source
FIGURES = ["pneumonia.auc", "pneumonia.sensitivity", "pneumonia.specificity", "pneumonia.ece"]
# With quex goes nearly every lung mask, so no arm learns masks.
PLAIN = ["then=", "teachers={}", "compile=false", "heads.masks=[]", "heads.box_types=[]", "batch_size=32"]
PLAIN += ["network.drop_path=0.1", "optimiser.learning_rate=1e-3", "sources.siim_unlabelled.weight=0"]


def arms(films) -> dict[str, tuple[str, list[str], list]]:
    """Each arm's recipe, the changes to it, and its films."""
    generator, learn = random.Random(0), list(films.select("train"))
    for source in sorted({row.source for row in films}):
        rows = [row for row in films.select("val") if row.source == source]
        learn += generator.sample(rows, min(MAX_VAL, len(rows)))
    return {"all-sources": ("default", PLAIN, learn), "default-open": ("default-open", ["then="], learn)} | {
        f"no-{source}": ("default", PLAIN, [row for row in learn if row.source not in gone])
        for source, gone in LEFT_OUT.items()
    }


def main() -> None:
    names = ["all-sources", "default-open", *(f"no-{source}" for source in LEFT_OUT)]
    trial = Trial.from_arguments(
        __doc__, names, steps=2000, size=384, encoder="tf_efficientnetv2_b0.in1k", seeds=1, score="test"
    )
    recipes = arms(trial.films)
    models = {name: trial.models(name, *recipes[name]) for name in trial.given.arms}
    for source in LEFT_OUT:
        rows = [row for row in trial.held_out() if row.source == source]
        titles = {name: name for name in FIGURES + ["boxes.ap50"] * (source != "kermany")}
        scored = {
            arm: named(trial.score(f"{source}-{arm}", finished(models[arm]), rows), titles)
            for arm in ("all-sources", f"no-{source}", "default-open")
            if arm in models
        }
        if scored:
            print_table(source, scored)


if __name__ == "__main__":
    main()
