"""docs/reference/python.md lists the public names, and each is typed and documented."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

import hilum

ROOT = Path(__file__).parents[1]
ROWS = re.findall(
    r"^\| `(hilum[\w.]*)` \|([^|]+)\|", (ROOT / "docs/reference/python.md").read_text("utf-8"), re.M
)
LISTED = {(module, name) for module, names in ROWS for name in re.findall(r"`(\w+)`", names)}


def test_the_page_lists_all_that_hilum_exports_and_all_that_the_manual_imports():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("docs/**/*.ipynb")]
    lines = re.findall(r"from (hilum[\w.]*) import ([\w, ]+)", "\n".join(p.read_text("utf-8") for p in pages))
    imported = {(module, name) for module, names in lines for name in re.findall(r"\w+", names)}
    assert imported and (imported | {("hilum", name) for name in hilum.__all__}) - LISTED == set()


@pytest.mark.parametrize(("module", "name"), sorted(each for each in LISTED if not each[1].isupper()))
def test_a_listed_name_is_documented_and_typed(module, name):
    public = getattr(import_module(module), name)
    # A data class or named tuple without a docstring is given its signature as one.
    assert public.__doc__ and not public.__doc__.startswith(f"{name}(")
    methods = [each for key, each in vars(public).items() if key[0] != "_"] if inspect.isclass(public) else []
    for function in filter(inspect.isfunction, [public, *methods]):
        signature = inspect.signature(function)
        untyped = {key for key, each in signature.parameters.items() if each.annotation is each.empty}
        assert untyped <= {"self"} and signature.return_annotation is not signature.empty, function
