"""A library's message must make sense in Python too, so only the command line spells a flag."""

import re
from pathlib import Path

import typer

import hilum
from hilum.cli import app
from hilum.cli.messages import with_flags

SOURCE = Path(hilum.__file__).parent


def flags_of(command):
    own = {name for each in command.params for name in (*each.opts, *each.secondary_opts) if name[:2] == "--"}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


def test_no_file_outside_the_command_line_spells_a_flag():
    flags = flags_of(typer.main.get_command(app))
    spelt = [
        f"{path.relative_to(SOURCE)}:{number}: {word}"
        for path in sorted(SOURCE.rglob("*"))
        if path.suffix in (".py", ".html", ".js")
        and path.parent != SOURCE / "cli"
        and path.name != "__main__.py"
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
        # A style's custom property looks like a flag, but for its colon or its var().
        for word in re.findall(r"(?<![\w-])(?<!var\()--[a-z][\w-]*+(?!:)", line)
        if word in flags
    ]
    assert spelt == []


def test_a_parameter_in_a_message_is_shown_as_its_flag():
    message = "raise `min_score`, or give `coarse=use`, for the column `file`"
    assert with_flags(message) == "raise --min-score, or give --coarse use, for the column `file`"
