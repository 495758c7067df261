"""Do a teacher's labels and local-phase features make up for having few labels?"""

import random

from trial import Trial, finished, print_table

FILMS = {"train": 1000, "val": 50, "test": 300}  # of each class of `triage`, within one source
CXR, ENHANCED, BOTH = "[[]]", '[["local-phase"]]', '[[], ["local-phase"]]'


def taught(teacher: str, student: str, keep: float = 0.25) -> list[str]:
    return [f"semi.teacher.input.streams={teacher}", f"input.streams={student}", f"semi.keep={keep}"]


def alone(method: str) -> list[str]:
    return [f"semi.method={method}", f"input.streams={CXR}"]


ARMS = {
    ("supervised", 100): alone("none"),
    **{
        (name, percent): changes
        for percent in (30, 10)
        for name, changes in {
            "supervised": alone("none"),
            "CXR-TS": taught(CXR, CXR),
            "MF-TS": taught(BOTH, BOTH),
        }.items()
    },
    ("MF-T", 10): taught(BOTH, CXR),
    ("Enh-TS", 10): taught(ENHANCED, ENHANCED),
    ("MF-TS-K0.15", 10): taught(BOTH, BOTH, 0.15),
    ("MF-TS-K0.35", 10): taught(BOTH, BOTH, 0.35),
    ("pseudo-label", 10): alone("pseudo-label"),
    ("temporal-ensembling", 10): alone("temporal-ensembling"),
}


def main() -> None:
    trial = Trial.from_arguments(__doc__, steps=300, size=160)
    generator, films = random.Random(0), {}
    for split, count in FILMS.items():
        rows = [row for row in trial.films.select(split) if row.source == "quex"]
        classes = [
            [row for row in rows if row.label("triage") == name] for name in ("covid", "other", "normal")
        ]
        films[split] = [
            row for each in classes for row in generator.sample(each, min(count, *map(len, classes)))
        ]
    generator.shuffle(films["train"])

    queued, shared = {}, ["heads.classes=[triage]", "guide=''"]
    for (arm, percent), changes in ARMS.items():
        name, labelled = f"{arm}-{percent}", len(films["train"]) * percent // 100
        rest = [] if arm == "supervised" else [row.updated(triage=None) for row in films["train"][labelled:]]
        rows = [*films["train"][:labelled], *rest, *films["val"]]
        queued[name] = trial.models(name, "local-phase", shared + changes, rows)
    scored = {name: trial.score(name, finished(models), films["test"]) for name, models in queued.items()}
    print_table("Labels", scored, ["triage.accuracy", "triage.auc"])


if __name__ == "__main__":
    main()
