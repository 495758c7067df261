"""The `hilum` command. A command imports its library when it runs, so that `--help` is quick."""

import sys
from io import TextIOWrapper

import typer

from hilum.cli import ct, data, users
from hilum.cli.annotate import annotate
from hilum.cli.calibrate import calibrate
from hilum.cli.enhance import enhance
from hilum.cli.evaluate import evaluate
from hilum.cli.messages import with_flags
from hilum.cli.pull import pull
from hilum.cli.read import read
from hilum.cli.serve import serve
from hilum.cli.train import train
from hilum.errors import HilumError, reporting_full_disk

app = typer.Typer(
    help="Read chest X-rays for pneumonia and COVID-19. For research; not for patient care.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


app.command()(read)
app.command()(evaluate)
app.command()(enhance)
app.command()(train)
app.add_typer(data.app, name="data")
app.add_typer(ct.app, name="ct")
app.command()(calibrate)
app.command()(pull)
app.command()(serve)
app.add_typer(users.app, name="users")
app.command()(annotate)


def main() -> None:
    """Run the command; a user's mistake gives its message and exit status 2."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # its encoding may lack a letter of a file's name
    try:
        with reporting_full_disk():
            app()
    except HilumError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _fail(message: str) -> None:
    print(f"hilum: {with_flags(message)}", file=sys.stderr)
    sys.exit(2)
