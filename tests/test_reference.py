"""The reference of commands and of recipe keys is what the code says today."""

import runpy
from pathlib import Path

import pytest

PAGES = runpy.run_path(str(Path(__file__).parents[1] / "scripts/make_reference.py"))["pages"]()
TEXT = {path.name: text for path, text in PAGES.items()}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_the_committed_page_is_current(path):
    assert path.read_text(encoding="utf-8") == PAGES[path], "run python scripts/make_reference.py"


def test_the_pages_reach_subcommands_and_tables_with_their_choices_and_defaults():
    export = TEXT["commands.md"].partition("## hilum data export")[2].partition("##")[0]
    assert "One of `coco`, `via`, `yolo`. Default: `coco`." in export
    assert "| `sources.NAME.weight` | `1.0` |" in TEXT["recipes.md"]
