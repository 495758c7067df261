"""highdicom's table of the standard's modules, which whole takes 90 MB, read one module at a time."""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import highdicom

_TABLE = Path(highdicom.__file__).with_name("_standard") / "module_attribute_map.json"
_GETTER = "get_module_attribute_map"
_MODULE = re.compile(rb'\n  "([^"]+)": \[')  # a key of the outermost object, told by its indent


class Modules(Mapping[str, list[Any]]):
    """Each module's attributes by its name, parsed when they are first asked for."""

    def __init__(self) -> None:
        text = _TABLE.read_bytes()
        found = list(_MODULE.finditer(text))
        spans = pairwise([*(each.end() - 1 for each in found), len(text)])
        self._spans = {each[1].decode(): span for each, span in zip(found, spans, strict=True)}
        self._parsed: dict[str, list[Any]] = {}

    def __getitem__(self, name: str) -> list[Any]:
        if name not in self._parsed:
            start, end = self._spans[name]
            with _TABLE.open("rb") as file:
                file.seek(start)
                self._parsed[name], _ = json.JSONDecoder().raw_decode(file.read(end - start).decode())
        return self._parsed[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)


def lighten_highdicom() -> None:
    """Have highdicom use `Modules`. This replaces a private function, so it is for hilum's own processes.

    A highdicom that keeps its table elsewhere, or in another layout, is left as it is.
    """
    if _TABLE.is_file() and (modules := Modules()):
        for name, module in list(sys.modules.items()):
            if name.startswith("highdicom.") and hasattr(module, _GETTER):
                setattr(module, _GETTER, lambda: modules)
