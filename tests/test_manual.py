"""Runs the commands and Python blocks of the README and the docs, page by page, as they are written."""

import re
import shlex
from pathlib import Path

import pytest
from manual_stock import STOCK
from typer.testing import CliRunner

from hilum.cli import app
from hilum.model.folder import SHIPPED, copy_model
from hilum.training.inheritance import inherit
from hilum.training.plan import plan

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(\w*)\n((?:.*\n)*?)```|(?<=\n\n)((?: {4}.*\n)+)", re.M)

# Why a command is not run. Any other that does not start with `hilum` fails the test.
SKIPPED = {
    "installs or builds": r"^(pip|make) ",
    "is a server, or talks to one": r"^(hilum serve|dask|curl|echoscu|dcmsend|unzip reviewed)\b|--cluster",
    "needs a PACS": r"^hilum pull ",
    "starts several processes": r"^torchrun ",
    "asks for a password": r"^hilum users add ",
    "is a benchmark": r"^python benchmarks/",
    "is a synopsis": r"PATH\.\.\.",
    "needs a public data set": r"siim/|without-leaks\.csv",
}
# Options that are added to a command, to make it short.
SHORTER = {
    "hilum train": "--set max_steps=2 --set batch_size=2",
    "hilum evaluate": "--resamples 100",
    "hilum ct project": "--size 128",
    "--sweep": "--sweep 2",
}


def steps_of(page):
    """Each block that has something to run, as its Python source or as a list of commands."""
    for language, fenced, indented in BLOCK.findall(page.read_text(encoding="utf-8")):
        text = (fenced or indented).strip()
        if language == "python":
            yield text
        elif language in ("", "sh", "bash") and not re.match(r"#!/bin/bash\n#SBATCH|\{|file,", text):
            lines = map(str.strip, text.replace("\\\n", " ").splitlines())
            if run := [line for line in lines if not any(re.search(rule, line) for rule in SKIPPED.values())]:
                yield run


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))) if any(steps_of(page))]


def only_plan(recipe, manifest, out, progress, say, **options):
    """In place of training: hold the recipe against the manifest, and put the shipped model in `out`."""
    for each in [*map(recipe.member, recipe.members)] or [recipe]:
        settled, start = inherit(each)
        plan(settled, manifest, start, say)
    copy_model(SHIPPED / "default", out)


def run_command(line):
    added = [options for start, options in SHORTER.items() if start in line]
    program, *words = shlex.split(line, comments=True) + shlex.split(" ".join(added))
    assert program == "hilum", f"give a rule for {line}"
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"
    assert "--out" not in words or Path(words[words.index("--out") + 1]).exists(), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run(page, shared, same_process, tmp_path, monkeypatch):
    """No page really trains, as an export is slow. The tutorial and the recipes have tests that do."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hilum.training.train", only_plan)
    for step in steps_of(page):
        for name in {word.rstrip("/") for word in re.findall(r"[\w./-]+", str(step))} & STOCK.keys():
            STOCK[name](Path(name))
        if isinstance(step, str):
            exec(compile(step, str(page), "exec"), {})
        else:
            for line in step:
                run_command(line)


def test_the_readme_is_run_from_download_to_score():
    commands = [line.split()[1] for step in steps_of(PAGES[0]) if isinstance(step, list) for line in step]
    assert {"read", "data", "train", "evaluate"} <= set(commands)
