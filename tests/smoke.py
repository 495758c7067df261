"""Imports every module and starts every command, without torch or pytest. `.ci/lowest` runs it.

It writes into the working directory.
"""

import json
import pkgutil
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module
from importlib.resources import files
from pathlib import Path

import requests
import typer
from command_examples import EXAMPLES, write_inputs
from typer.testing import CliRunner

import hilum
from hilum.cli import app

SAMPLE = files("hilum") / "sample/synthetic-chest.dcm"


def run(*words, status=0):
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == status, f"hilum {' '.join(words)}\n{result.output}"


def import_all(package):
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if module.name != "hilum.training":
            imported = import_module(module.name)
            if module.ispkg:
                import_all(imported)


def show_help(command, *words):
    run(*words, "--help")
    for name, subcommand in getattr(command, "commands", {}).items():
        show_help(subcommand, *words, name)


def serve_one_film():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    url, session = f"http://127.0.0.1:{port}", requests.Session()
    session.trust_env = False
    server = subprocess.Popen(
        [sys.executable, "-m", "hilum", "serve", "--data", "data", "--port", str(port), "--dicom-port", "0"]
    )
    try:
        deadline = time.monotonic() + 120
        while True:
            assert server.poll() is None and time.monotonic() < deadline, "the service did not start"
            with suppress(requests.ConnectionError):
                session.get(url, timeout=120).raise_for_status()
                break
            time.sleep(0.1)
        answer = session.post(f"{url}/api/films?wait=60", SAMPLE.read_bytes(), timeout=120)
        assert '"positive"' in answer.text, answer.text
    finally:
        server.terminate()
        server.wait()


if __name__ == "__main__":
    import_all(hilum)
    show_help(typer.main.get_command(app))
    run("read", str(SAMPLE), "--format", "png,html,dicom", "--out", "sample")
    assert json.loads(Path("sample/readings.jsonl").read_text())["pneumonia"]["decision"] == "positive"
    write_inputs(Path("in"))
    for example in EXAMPLES.values():
        run(*example.command.split(), status=example.status)
        assert all(Path(result).exists() for result in example.results), example
        shutil.rmtree("out")
    serve_one_film()
    print("Every command starts.")
