"""Excel workbooks. Imported only when such a file is met."""

import csv
import io
from contextlib import closing
from functools import lru_cache
from pathlib import Path

from openpyxl import load_workbook

from hilum.errors import HilumError


@lru_cache(maxsize=1)
def sheet_as_csv(path: Path, modified: int) -> str:
    """The values of the first sheet. They are kept until the file is `modified`, as loading is slow."""
    text = io.StringIO(newline="")
    try:
        with closing(load_workbook(path, read_only=True, data_only=True)) as book:
            book.worksheets[0].reset_dimensions()
            csv.writer(text).writerows(book.worksheets[0].values)
    except Exception as error:  # openpyxl lets through the errors of zip and XML libraries
        raise HilumError(f"{path} is not a readable Excel workbook: {error}") from error
    return text.getvalue()
