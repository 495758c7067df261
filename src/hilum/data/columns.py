"""What the manifest's own columns may hold, and the one spelling that each value is given."""

import math
import re
from collections.abc import Callable, Mapping
from functools import partial

from hilum.data.box import parse_boxes

PATH_COLUMNS = ("file", "lung_mask", "opacity_mask")

_UNKNOWN = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
# Excel writes its booleans in the language of its menus.
_TRUE = "1 1.0 1,0 1.00 1,00 yes y t positive true wahr vrai verdadero vero verdadeiro waar sant sand sann tosi prawda pravda igaz doğru истина"
_FALSE = "0 0.0 0,0 0.00 0,00 no n f negative false falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda hamis yanliş yanlış ложь"
_BINARY = dict.fromkeys(_TRUE.split(), "1") | dict.fromkeys(_FALSE.split(), "0")
_SPLITS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
_SEXES = {"male": "M", "female": "F"}
_ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d+")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def parse_number(cell: str, *, thousands_possible: bool = True) -> float:
    """A finite number with a decimal point or comma; `ValueError` says what is wrong with it."""
    if thousands_possible and _THOUSANDS.fullmatch(cell):
        raise ValueError(f"{cell!r} is ambiguous: write {cell.replace(',', '')} or {cell.replace(',', '.')}")
    try:
        number = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{cell[:60]!r} is not a number")
    return number


def is_unknown(cell: str) -> bool:
    """Whether a cell is empty, or holds what R, pandas or a spreadsheet writes for a missing value."""
    return cell.lower() in _UNKNOWN


def normalise(column: str, cell: str) -> str:
    """A cell of `column` (in lower case) in its one spelling; `ValueError` says what is wrong with it."""
    if column == "file" and not cell:
        raise ValueError("is empty; every row names a film")
    if column not in COLUMNS or column in ("file", "finding"):
        return cell
    return "" if is_unknown(cell) else COLUMNS[column](cell)


def _choice(spellings: Mapping[str, str], cell: str) -> str:
    if cell.lower() not in spellings:
        raise ValueError(f"{cell[:60]!r} is not one of {', '.join(dict.fromkeys(spellings.values()))}")
    return spellings[cell.lower()]


def _one_of(*values: str, **aliases: str) -> Callable[[str], str]:
    return partial(_choice, {value: value for value in values} | aliases)


def _between(low: float, high: float, cell: str) -> str:
    number = parse_number(cell, thousands_possible=False)
    if not low <= number <= high:
        raise ValueError(f"{cell} is not between {low:g} and {high:g}")
    return f"{number:.10g}"


def _patient(cell: str) -> str:
    if "E+" in cell and _ROUNDED_ID.fullmatch(cell):
        raise ValueError("a spreadsheet has rounded this id to a number; import the column as text")
    return cell


def _boxes(cell: str) -> str:
    parse_boxes(cell)
    return cell


COLUMNS: dict[str, Callable[[str], str]] = {
    "file": str,
    "source": str,
    "patient": _patient,
    "split": lambda cell: _SPLITS.get(cell.lower(), cell.lower()),
    "frontal": partial(_choice, _BINARY),
    "pneumonia": partial(_choice, _BINARY),
    "grade": _one_of("negative", "typical", "indeterminate", "atypical"),
    "triage": _one_of("covid", "other", "normal", **{"covid-19": "covid", "covid19": "covid"}),
    "boxes": _boxes,
    "lung_mask": str,
    "opacity_mask": str,
    "mask_origin": str,
    "rater": str,
    "extent": partial(_between, 0, 8),
    "brixia": partial(_between, 0, 18),
    "brixia_second": partial(_between, 0, 18),
    "finding": str,
    "view": str.upper,
    "age": partial(_between, 0, math.inf),
    "sex": lambda cell: _SEXES.get(cell.lower(), cell.upper()),
    "day": partial(_between, -math.inf, math.inf),
    "aspect": partial(_between, 0.05, 20),
}
"""The columns that hilum knows, in the order in which it writes them for a new manifest."""
