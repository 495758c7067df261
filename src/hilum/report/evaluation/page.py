"""Writing an evaluation's JSON and its page."""

import json

from hilum.evaluation import Evaluation, Metric, worst_cases
from hilum.evaluation.findings import MEAN_AUC
from hilum.evaluation.worst import Mistake
from hilum.outputs import Outputs
from hilum.parallel import threaded
from hilum.report.evaluation import tables
from hilum.report.evaluation.assessment import Assessment
from hilum.report.evaluation.meanings import headlines, title_of
from hilum.report.evaluation.pictures import FOUND, TRUTH, picture
from hilum.report.evaluation.plots import plots
from hilum.report.evaluation.study import name_of, study_tables, target_of
from hilum.report.page import data_uri, write_page

FILES = ("evaluation.json", "evaluation.html")


def write_assessment(assessment: Assessment, outputs: Outputs) -> None:
    """Write `FILES`. The page holds pictures of the worst films."""
    with outputs.writing(FILES[0]) as record, outputs.writing(FILES[1]) as page:
        record.write_text(json.dumps(assessment.to_dict(), indent=1, allow_nan=False) + "\n")
        write_page(page, "evaluation.html", **_values(assessment))


def _values(assessment: Assessment) -> dict[str, object]:
    evaluation, comparison, study = assessment.evaluation, assessment.comparison, assessment.study
    figures = evaluation.overall.figures
    return {
        "assessment": assessment,
        "reader": tables.reader_name(evaluation),
        "tiles": [(title, figures[n], tables.span(figures[n])) for n, title in headlines(evaluation).items()],
        "findings": tables.findings_table(evaluation),
        "families": _families(evaluation),
        "subgroups": [
            (
                tables.subgroup_table(evaluation, column),
                tables.subgroup_aucs_table(evaluation, column),
                [tables.figures_table(name, scores.figures) for name, scores in groups.items()],
            )
            for column, groups in evaluation.by.items()
        ],
        "folds": tables.folds_table(evaluation),
        "comparison": comparison
        and [tables.comparison_table(evaluation, comparison, brief=b) for b in (True, False)],
        "study_tables": study_tables(study) if study else [],
        "study_target": study and target_of(study),
        "study_plots": list(plots({"roc": {name_of(who): roc for who, roc in study.roc.items()}}))
        if study
        else [],
        "worst": _worst(assessment),
        "colours": {"truth": TRUTH, "found": FOUND},
    }


def _families(evaluation: Evaluation) -> list[dict[str, object]]:
    """A section for the figures whose names start alike. Those of several findings are folded away."""
    families: dict[str, dict[str, Metric]] = {}
    for name, figure in evaluation.overall.figures.items():
        families.setdefault(name.partition(".")[0], {})[name] = figure
    families.pop(MEAN_AUC.partition(".")[0], None)  # it is a headline
    details = {n: evaluation.details.get(n, {}) | evaluation.details.get(f"{n}.boxes", {}) for n in families}
    return [
        {
            "figures": tables.figures_table(title_of(name), figures),
            "confusion": tables.confusion_table(name, details[name].get("confusion", {})),
            "plots": list(plots(details[name])),
            "folded": len(evaluation.findings) > 1 and name in evaluation.findings,
        }
        for name, figures in families.items()
    ]


def _worst(assessment: Assessment) -> dict[str, list[tuple[Mistake, str | None]]]:
    def drawn(mistake: Mistake) -> tuple[Mistake, str | None]:
        pixels = picture(mistake)
        return mistake, None if pixels is None else data_uri(pixels)

    worst = worst_cases(assessment.evaluation, assessment.worst)
    return {kind: list(threaded(drawn, mistakes)) for kind, mistakes in worst.items()}
