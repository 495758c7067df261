"""Writes the reference of commands and of recipe keys from the code: `python scripts/make_reference.py`."""

import inspect
import json
import re
from collections.abc import Iterable, Iterator
from enum import Enum
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import typer
from pydantic import BaseModel

from hilum.cli import app
from hilum.training.recipe import Recipe, load_recipe, recipe_names

REFERENCE = Path(__file__).parents[1] / "docs/reference"
NOTICE = "<!-- Written by scripts/make_reference.py. Change the code, and run that script. -->"

COMMANDS = """# Commands

These are the commands and options of `hilum --help`. The [how-to pages](../README.md#how-to) show them in
use. `...` marks an option that may be repeated, and bold marks what is required. A command that writes files
also takes [`--overwrite`](outputs.md).

The exit status is 0 for success, 1 in the case that a command names, 2 for wrong usage or a run that could
not go on, and 130 after Ctrl-C."""

RECIPES = """# Recipes

A recipe is a TOML file that tells [`hilum train`](../how-to/train.md) what to train. `hilum train NAME
--print` shows all that a built-in one sets."""

KEYS = """## Keys

`--set KEY=VALUE` changes any key, with dots for tables, and `TABLE={}` empties a table. In a file, `extends`
names a recipe or a file whose keys this one changes. That file is found from the recipe's folder. Every other
path counts from the working directory, and may begin with `~`. The defaults below are those of an
empty recipe."""


def table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [heads, ["---" for _ in heads], *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def choices(annotation: Any) -> list[str]:
    """The values that a type allows, if it is a choice between words."""
    if inspect.isclass(annotation) and issubclass(annotation, Enum):
        return [each.value for each in annotation]
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    allowed = [choices(each) for each in get_args(annotation) if each is not type(None)]
    return allowed[0] if len(allowed) == 1 else []


def one_of(values: list[str]) -> str:
    return f" One of {', '.join(f'`{value}`' for value in values)}." if values else ""


def option_row(option: Any, annotation: Any) -> list[str]:
    allowed = option.metavar.split("|") if re.fullmatch(r"[a-z|]+", option.metavar or "") else []
    allowed = allowed or choices(annotation)
    if option.param_type_name == "argument":
        usage = option.metavar or option.name.upper()
    elif option.is_flag:
        usage = "`, `".join([*option.opts, *option.secondary_opts])
    else:
        by_type = {"Path": "PATH", "int": "N", "float": "NUMBER"}
        kind = next(
            (by_type[word] for word in re.findall(r"\w+", str(annotation)) if word in by_type), "TEXT"
        )
        usage = f"{option.opts[0]} {'CHOICE' if allowed else option.metavar or kind}"
    usage = f"`{usage}`" + " ..." * (option.multiple and not usage.endswith("..."))
    default = getattr(option.default, "value", option.default)
    if isinstance(option.show_default, str):
        default = option.show_default
    elif isinstance(default, bool):
        default = option.opts[0] if default else None
    meaning = re.sub(r"(?<![\w-])--\w[\w-]*", r"`\g<0>`", option.help) + one_of(allowed)
    meaning += f" Default: `{default}`." * (default is not None)
    meaning += f" Or set `{option.envvar}`." * bool(option.envvar)
    return [f"**{usage}**" if option.required else usage, meaning]


def command_sections(command: Any, name: str) -> Iterator[str]:
    if hasattr(command, "commands"):
        for word, each in command.commands.items():
            yield from command_sections(each, f"{name} {word}")
        return
    types = get_type_hints(command.callback)
    rows = [option_row(each, types[each.name]) for each in command.params if each.name != "overwrite"]
    yield from [f"## {name}", " ".join(command.help.split()), table(["Option", "Meaning"], rows)]


def key_sections(model: type[BaseModel], defaults: BaseModel, prefix: str = "") -> Iterator[str]:
    """A table of a model's own keys, and then a section for each of its tables."""
    rows, sections = [], []
    for key, field in model.model_fields.items():
        assert field.description, f"{model.__name__}.{key} needs a description"
        value = getattr(defaults, key)
        inner = [each for each in get_args(field.annotation) if getattr(each, "model_fields", None)]
        if isinstance(value, BaseModel) or inner:
            name, value = (f"{key}.NAME", inner[0]()) if inner else (key, value)
            sections += [f"### {name}", field.description, *key_sections(type(value), value, f"{name}.")]
        else:
            is_shown = value not in (None, "", (), {}) and key != "terms"
            meaning = field.description + one_of(choices(field.annotation))
            rows.append([f"`{prefix}{key}`", f"`{json.dumps(value)}`" if is_shown else "", meaning])
    yield table(["Key", "Default", "Meaning"], rows)
    yield from sections


def pages() -> dict[Path, str]:
    built_in = [[f"`{name}`", load_recipe(name).description] for name in recipe_names()]
    parts = {
        "commands.md": [COMMANDS, *command_sections(typer.main.get_command(app), "hilum")],
        "recipes.md": [
            RECIPES,
            table(["Recipe", "What it trains"], built_in),
            KEYS,
            *key_sections(Recipe, Recipe(name="")),
        ],
    }
    return {REFERENCE / name: "\n\n".join([NOTICE, *each]) + "\n" for name, each in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
