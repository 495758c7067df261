"""Writing an evaluation's JSON and its page."""

import json
from pathlib import Path

from hilum.evaluation import Evaluation, Metric, worst_cases
from hilum.evaluation.worst import Mistake
from hilum.files import replacing
from hilum.parallel import threaded
from hilum.report.evaluation import tables
from hilum.report.evaluation.assessment import Assessment
from hilum.report.evaluation.meanings import headlines
from hilum.report.evaluation.pictures import FOUND, TRUTH, picture
from hilum.report.evaluation.plots import plots
from hilum.report.page import data_uri, write_page

FILES = ("evaluation.json", "evaluation.html")


def write_assessment(assessment: Assessment, folder: str | Path) -> list[Path]:
    """Write `FILES` into a folder, and return their paths. The page holds pictures of the worst films."""
    record, page = (Path(folder) / name for name in FILES)
    with replacing(record) as draft:
        draft.write_text(json.dumps(assessment.to_dict(), indent=1, allow_nan=False) + "\n")
        write_page(page, "evaluation.html", **_values(assessment))
    return [record, page]


def _values(assessment: Assessment) -> dict[str, object]:
    evaluation, comparison, study = assessment.evaluation, assessment.comparison, assessment.study
    figures = evaluation.overall.figures
    return {
        "assessment": assessment,
        "reader": tables.reader_name(evaluation),
        "tiles": [
            (title, figures[n], tables.span(figures[n])) for n, title in headlines(list(figures)).items()
        ],
        "findings": _findings(evaluation),
        "subgroups": [
            (
                tables.subgroup_table(evaluation, column),
                [tables.figures_table(name, scores.figures) for name, scores in groups.items()],
            )
            for column, groups in evaluation.by.items()
        ],
        "folds": tables.folds_table(evaluation),
        "comparison": comparison
        and [tables.comparison_table(evaluation, comparison, brief=b) for b in (True, False)],
        "study_tables": list(tables.study_tables(study)) if study else [],
        "study_plots": list(plots({"roc": study.roc})) if study else [],
        "worst": _worst(assessment),
        "colours": {"truth": TRUTH, "found": FOUND},
    }


def _findings(evaluation: Evaluation) -> list[dict[str, object]]:
    families: dict[str, dict[str, Metric]] = {}
    for name, figure in evaluation.overall.figures.items():
        families.setdefault(name.partition(".")[0], {})[name] = figure
    details = {name: evaluation.details.get(name, {}) for name in families}
    return [
        {
            "figures": tables.figures_table(
                "SIIM challenge" if name == "siim" else name.capitalize(), figures
            ),
            "confusion": tables.confusion_table(name, details[name].get("confusion", {})),
            "plots": list(plots(details[name])),
        }
        for name, figures in families.items()
    ]


def _worst(assessment: Assessment) -> dict[str, list[tuple[Mistake, str | None]]]:
    def drawn(mistake: Mistake) -> tuple[Mistake, str | None]:
        pixels = picture(mistake)
        return mistake, None if pixels is None else data_uri(pixels)

    worst = worst_cases(assessment.evaluation, assessment.worst)
    return {kind: list(threaded(drawn, mistakes)) for kind, mistakes in worst.items()}
