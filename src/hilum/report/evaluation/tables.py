"""The tables of an evaluation, as text for the terminal and the page alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hilum.evaluation import Comparison, Difference, Evaluation, Metric, Scores
from hilum.evaluation.detection import boxes_name
from hilum.report.evaluation.meanings import headlines, is_fine_detail, is_main, meaning, title_of
from hilum.vocabulary import finding_spec

_DECISIONS = ("sensitivity", "specificity", "precision")


class Cell(NamedTuple):
    """`aside` is fainter, and may be set below the text."""

    text: str
    aside: str = ""


@dataclass(frozen=True)
class Table:
    """Each row has a name, then a cell for each further column. A column without any text is left out."""

    title: str
    columns: list[str]
    rows: list[list[Cell]]

    @classmethod
    def of(cls, title: str, corner: str, rows: Mapping[Cell, Mapping[str, Cell | str]]) -> "Table":
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        columns = [column for column in columns if any(row.get(column) for row in rows.values())]
        cells = [[name, *(row.get(column, "") for column in columns)] for name, row in rows.items()]
        return cls(
            title, [corner, *columns], [[c if isinstance(c, Cell) else Cell(c) for c in r] for r in cells]
        )


def span(figure: Metric | Difference, sign: str = "") -> str:
    return "" if figure.low is None else f"{figure.low:{sign}.3f} to {figure.high:{sign}.3f}"


def value_cell(figure: Metric | None) -> Cell | str:
    return Cell(f"{figure.value:.3f}", span(figure)) if figure else ""


def auc_cells(auc: Metric | None) -> dict[str, Cell | str]:
    """Its interval has a column of its own, so that the terminal shows it too."""
    return {"AUC": f"{auc.value:.3f}" if auc else "", "95% interval": span(auc) if auc else ""}


def p_value(difference: Difference) -> str:
    return "" if difference.p is None else "<0.001" if difference.p < 0.001 else f"{difference.p:.3f}"


def is_shown(name: str, figures: list[Metric], brief: bool = False) -> bool:
    redundant = name.endswith("auc_worst_case") and not any(figure.unanswered for figure in figures)
    return not redundant and not (brief and is_fine_detail(name))


def _figure_cells(figure: Metric) -> dict[str, str]:
    value, without = f"{figure.value:.3f}", figure.answered_only
    return {
        "Value": value,
        "95% interval": span(figure),
        "Films": f"{figure.films:,}",
        "No answer": f"{figure.unanswered:,}" if figure.unanswered else "",
        "Answered only": "" if without is None else f"{without:.3f}",
    }


def figures_table(title: str, figures: Mapping[str, Metric], *, brief: bool = False) -> Table:
    rows = {Cell(n, meaning(n)): _figure_cells(f) for n, f in figures.items() if is_shown(n, [f], brief)}
    return Table.of(title, "Metric", rows)


def findings_table(evaluation: Evaluation) -> Table:
    """A row for each of several findings, with those that only the priority is scored on."""
    figures = evaluation.overall.figures
    sorted_by_priority = [name.split(".")[1] for name in figures if name.endswith(".not_routine")]
    names = dict.fromkeys([*evaluation.findings, *sorted_by_priority])

    def cells(name: str) -> dict[str, Cell | str]:
        not_routine, auc = figures.get(f"priority.{name}.not_routine"), figures.get(f"{name}.auc")
        hits = figures.get(f"{boxes_name(name)}.best_hit10")
        counts = evaluation.details.get(name, {}).get("films", {})
        positive = counts.get("positive", not_routine.films if not_routine else None)
        return {
            "Positive": "" if positive is None else f"{positive:,}",
            "Negative": f"{counts['negative']:,}" if counts else "",
            **auc_cells(auc),
            **{n.capitalize(): value_cell(figures.get(f"{name}.{n}")) for n in _DECISIONS},
            "Not routine": value_cell(not_routine),
            "Best box hits": f"{round(hits.value * hits.films):,} of {hits.films:,}" if hits else "",
            "Dice": value_cell(figures.get(f"{finding_spec(name).mask}.dice")),
        }

    rows = {Cell(title_of(name)): cells(name) for name in names if len(names) > 1}
    return Table.of(f"Findings of {reader_name(evaluation)}", "Finding", rows)


def subgroup_aucs_table(evaluation: Evaluation, column: str) -> Table:
    """The AUC of each of several findings in each subgroup."""
    groups = evaluation.by[column]
    rows = {
        Cell(title_of(name)): {group: value_cell(s.figures.get(f"{name}.auc")) for group, s in groups.items()}
        for name in evaluation.findings
        if len(evaluation.findings) > 1
    }
    return Table.of(f"AUC by {column}", "Finding", rows)


def confusion_table(name: str, matrix: Mapping[str, Mapping[str, int]]) -> Table:
    rows = {Cell(true): {call: f"{count:,}" for call, count in row.items()} for true, row in matrix.items()}
    return Table.of(f"Confusion matrix of {name}: a column for each call", "Truth", rows)


def subgroup_table(evaluation: Evaluation, column: str) -> Table:
    titles = {name: title for name, title in headlines(evaluation).items() if not name.startswith("frontal.")}

    def cells(scores: Scores) -> dict[str, Cell | str]:
        unread = scores.counts["films"] - scores.counts["ok"]
        row: dict[str, Cell | str] = {"Films": f"{scores.counts['films']:,}", "Not read": f"{unread:,}"}
        return row | {title: value_cell(scores.figures.get(name)) for name, title in titles.items()}

    rows = {Cell(name): cells(scores) for name, scores in evaluation.by[column].items()}
    return Table.of(f"By {column}", column.capitalize(), rows)


def folds_table(evaluation: Evaluation, *, brief: bool = False) -> Table:
    rows = {
        Cell(name): {"Mean": f"{s.mean:.3f}", "SD": f"{s.sd:.3f}", "Range": f"{s.min:.3f} to {s.max:.3f}"}
        | {"Folds": str(s.folds)}
        for name, s in evaluation.folds.items()
        if is_main(name, evaluation) or not brief
    }
    return Table.of("Over the folds", "Metric", rows)


def differences_table(title: str, sides: tuple[str, str], differences: Mapping[str, Difference]) -> Table:
    rows = {
        Cell(name): {
            sides[0]: f"{each.first.value:.3f}",
            sides[1]: f"{each.second.value:.3f}",
            "Difference": f"{each.value:+.3f}",
            "95% interval": span(each, "+"),
            "p": p_value(each),
        }
        for name, each in differences.items()
        if is_shown(name, [each.first, each.second])
    }
    return Table.of(title, "Metric", rows)


def reader_name(evaluation: Evaluation) -> str:
    return ", ".join(evaluation.models) or "an unnamed reader"


def comparison_table(evaluation: Evaluation, comparison: Comparison, *, brief: bool = False) -> Table:
    title = f"First, {reader_name(evaluation)}, against second, {reader_name(comparison.second)}"
    chosen = {
        name: each for name, each in comparison.overall.items() if not brief or is_main(name, evaluation)
    }
    return differences_table(title, ("First", "Second"), chosen)
