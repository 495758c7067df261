"""The tables of a reader study, in words."""

from collections.abc import Mapping

from hilum.evaluation import Difference, Metric, Study
from hilum.evaluation.ratings import MODEL
from hilum.report.evaluation.tables import Cell, Table, auc_cells, is_shown, p_value, span, value_cell
from hilum.vocabulary import finding_name, finding_spec

_WORDS = {
    "auc": "AUC",
    "auc_worst_case": "AUC, worst case",
    "f1": "F1",
    "dice": "Dice of {}",
    "dice_on_positives": "Dice of {} on positive films",
    "kappa": "Kappa of {}",
    "agreed": "Same answer on {}",
    "weighted_kappa": "Weighted kappa of {}",
    "spearman": "Rank correlation of {}",
    "pearson": "Correlation of {}",
}


def _words(name: str) -> str:
    subject, _, figure = name.rpartition(".")
    return _WORDS.get(figure, figure.capitalize()).format(finding_spec(subject).label)


def name_of(who: str) -> str:
    return "The model" if who == MODEL else who


def target_of(study: Study) -> str:
    """Such as `pleural effusion`, or `triage covid against other or normal`."""
    column, equals, classes = study.target.partition("=")
    if not equals:
        return finding_spec(finding_name(column)).label
    positive, _, negative = classes.replace("+", " or ").partition("/")
    return f"{column} {positive} against {negative or 'the rest'}"


def study_tables(study: Study) -> list[Table]:
    """Everyone side by side; then the model against each rater; then how far each two agree."""
    return [_side_by_side(study), _against_the_model(study), _agreement(study)]


def _side_by_side(study: Study) -> Table:
    def cells(figures: Mapping[str, Metric]) -> dict[str, Cell | str]:
        films = max((figure.films for figure in figures.values()), default=0)
        shown = {_words(name): value_cell(each) for name, each in figures.items() if is_shown(name, [each])}
        auc = auc_cells(figures.get("target.auc"))
        return (
            {"Films": f"{films:,}"} | auc | {words: cell for words, cell in shown.items() if words not in auc}
        )

    everyone = {MODEL: study.model} | study.raters
    rows = {Cell(name_of(who)): cells(figures) for who, figures in everyone.items() if figures}
    return Table.of(f"The model and the raters against the truth, on {target_of(study)}", "Reader", rows)


def _against_the_model(study: Study) -> Table:
    def cell(difference: Difference) -> Cell:
        p = p_value(difference)
        return Cell(f"{difference.value:+.3f}" + (p and f" (p {p})"), span(difference, "+"))

    rows = {
        Cell(rater): {_words(n): cell(d) for n, d in figures.items() if is_shown(n, [d.first, d.second])}
        for rater, figures in study.accuracy.items()
        if figures
    }
    return Table.of("The model minus each rater, on that rater's films", "Rater", rows)


def _agreement(study: Study) -> Table:
    rows = {
        Cell(f"{a} and {'the model' if b == MODEL else b}"): {_words(n): value_cell(f) for n, f in of.items()}
        for (a, b), of in study.agreement.items()
        if of
    }
    return Table.of("Agreement", "Between", rows)
