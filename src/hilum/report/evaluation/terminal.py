"""An evaluation in the terminal."""

from collections.abc import Callable, Iterator
from pathlib import Path

import rich.table
from rich.console import Console

from hilum.report.evaluation import tables
from hilum.report.evaluation.assessment import Assessment
from hilum.report.evaluation.meanings import headlines, is_main
from hilum.report.evaluation.page import FILES
from hilum.report.evaluation.study import study_tables
from hilum.report.terminal_table import inert

_UNWRAPPED = 400


def print_assessment(
    assessment: Assessment, folder: Path | None = None, spell: Callable[[str], str] = str
) -> None:
    """The main figures, and last the counts and cautions. The page and the JSON have every figure.

    `spell` rewrites the names of parameters in a note.
    """
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = _UNWRAPPED
    for table in _tables(assessment):
        if table.rows:
            console.print(inert(table.title), style="bold")
            for part in _parts(table, console.width):
                console.print(part, soft_wrap=False)
                console.print()
    console.print(f"{assessment.summary} {assessment.method}")
    for note in assessment.notes:
        console.print(inert(f"Note: {spell(note)}"), style="yellow")
    if folder:
        console.print(inert(f"In {folder}: {', '.join(FILES)}"))


def _tables(assessment: Assessment) -> Iterator[tables.Table]:
    evaluation = assessment.evaluation
    several = evaluation.findings if len(evaluation.findings) > 1 else ()
    findings = tables.findings_table(evaluation)

    def is_listed(name: str) -> bool:
        family = name.partition(".")[0]
        if several and family == "boxes":
            return is_main(name, evaluation)
        return family not in several and not (findings.rows and name.endswith(".not_routine"))

    rest = {name: figure for name, figure in evaluation.overall.figures.items() if is_listed(name)}
    yield findings
    yield tables.figures_table(f"Figures of {tables.reader_name(evaluation)}", rest, brief=True)
    for name, details in evaluation.details.items():
        if name not in several:
            yield tables.confusion_table(name, details.get("confusion", {}))
    for column in (column for column, groups in evaluation.by.items() if len(groups) > 1):
        yield tables.subgroup_table(evaluation, column)
        if headlines(evaluation).keys().isdisjoint(f"{name}.auc" for name in several):
            yield tables.subgroup_aucs_table(evaluation, column)  # or no finding would have a figure
    yield tables.folds_table(evaluation, brief=True)
    if assessment.comparison:
        yield tables.comparison_table(evaluation, assessment.comparison, brief=True)
    if assessment.study:
        yield from study_tables(assessment.study)


def _parts(table: tables.Table, width: int) -> Iterator[rich.table.Table]:
    """The table in as many parts as the terminal's width needs, so that no number is cut."""
    texts = [[inert(cell.text) for cell in row] for row in table.rows]
    columns = list(zip(map(inert, table.columns), *texts, strict=True))
    widths = [max(map(len, [*column[0].split(), *column[1:]])) for column in columns]
    unwrapped = [max(map(len, column)) for column in columns]
    if sum(unwrapped) + 2 * len(columns) <= width:
        widths = unwrapped
    parts = [[0]]
    for index in range(1, len(columns)):
        if len(parts[-1]) > 1 and sum(widths[i] + 2 for i in parts[-1]) + widths[index] > width:
            parts.append([0])
        parts[-1].append(index)
    for chosen in parts:
        part = rich.table.Table(box=None, pad_edge=False, header_style="dim")
        for i in chosen:
            part.add_column(
                columns[i][0], justify="right" if i else "left", overflow="fold", max_width=widths[i]
            )
        for row in texts:
            part.add_row(*(row[i] for i in chosen))
        yield part
