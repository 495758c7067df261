import json
import os
import pkgutil
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import typer

from hilum.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_wheel_reads_its_sample_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert (tmp_path / "site/hilum/training/recipes/default.toml").exists()
    script = "import hilum.cli; print(hilum.__file__); hilum.cli.main()"
    command = [sys.executable, "-c", script, "read", "site/hilum/sample", "--out", "out", "--format", "html"]
    options = {
        "cwd": tmp_path,
        "env": os.environ | {"PYTHONPATH": "site"},
        "capture_output": True,
        "text": True,
    }
    assert str(tmp_path / "site") in subprocess.run(command, check=True, **options).stdout
    reading = json.loads((tmp_path / "out/readings.jsonl").read_text())
    assert reading["pneumonia"]["decision"] == "positive"
    assert {lesion["side"] for lesion in reading["lesions"]} == {"right", "left"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_have_their_options(page):
    text = page.read_text(encoding="utf-8")
    commands = "|".join(typer.main.get_command(app).commands)
    for line in re.findall(rf"^(?:    )?hilum ((?:{commands}) .*[^\\])$", text, re.M):
        command, words = typer.main.get_command(app), shlex.split(line.splitlines()[0], comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        assert set(re.findall(r"(?<!\w)--[\w-]+", " ".join(words))) <= known, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_python_name_on_a_page_can_be_imported(page):
    text = page.read_text(encoding="utf-8")
    names = set(re.findall(r"(?<![\w./@-])hilum(?:\.[A-Za-z_]\w*)+", text))
    for module, listed in re.findall(r"^ *from (hilum[\w.]*) import ([\w, ]+)$", text, re.M):
        names |= {f"{module}.{name.split()[0]}" for name in listed.split(",")}
    for name in sorted(names):
        if (
            not re.search(r"\.(sqlite|lock|service|toml|pem|key|log|example(\.\w+)?)$", name)
            or name == "hilum.service"
        ):
            pkgutil.resolve_name(name)
