"""`hilum users`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="The people who may sign in to hilum serve.", no_args_is_help=True)


class Role(StrEnum):
    admin = "admin"
    reader = "reader"
    rater = "rater"


_ROLES = "An admin may do all. A reader has the worklist and review. A rater has only their own study."
Name = Annotated[str, typer.Argument(metavar="NAME", help="What they sign in with; it labels their marks.")]
Data = Annotated[Path, typer.Option(metavar="DIR", help="The service's folder. It may be running.")]


@app.command()
def add(name: Name, data: Data, role: Annotated[Role, typer.Option(help=_ROLES)] = Role.reader) -> None:
    """Add a user. The password is asked for, or is read from standard input."""
    from hilum.service import accounts

    with accounts.open_accounts(data, create=True) as connection:
        name = accounts.new_name(connection, name)
        accounts.add_user(connection, name, role.value, _password(name))
        typer.echo(f"Added {name} as {role}.")
        if len(users := accounts.all_users(connection)) == 1:
            typer.echo("From now on the web app asks everyone to sign in, and programs need the secret.")
        if all(user.role != "admin" for user in users):
            typer.echo("There is no admin yet: add one with --role admin.")


@app.command("list")
def list_users(data: Data) -> None:
    """List the users and their roles."""
    from hilum.service import accounts

    with accounts.open_accounts(data) as connection:
        lines = [f"{user.role:<7} {user.name}" for user in accounts.all_users(connection)]
    typer.echo("\n".join(lines) or "There are no users.")


@app.command()
def password(name: Name, data: Data) -> None:
    """Set a new password, which ends the user's sessions."""
    from hilum.service import accounts

    with accounts.open_accounts(data) as connection:
        name = accounts.existing_name(connection, name)
        accounts.set_password(connection, name, _password(name))
    typer.echo(f"Changed the password of {name}.")


@app.command()
def role(name: Name, role: Annotated[Role, typer.Argument(help=_ROLES)], data: Data) -> None:
    """Give a user another role, which ends their sessions."""
    from hilum.service import accounts

    with accounts.open_accounts(data) as connection:
        accounts.set_role(connection, name, role.value)
    typer.echo(f"The role of {name} is now {role}.")


@app.command()
def remove(name: Name, data: Data) -> None:
    """Remove a user, and end their sessions. Their marks and ratings stay."""
    from hilum.service import accounts

    with accounts.open_accounts(data) as connection:
        accounts.remove_user(connection, name)
    typer.echo(f"Removed {name}.")


def _password(name: str) -> str:
    """No option takes it, since every user of the machine can see a command line."""
    if sys.stdin.isatty():
        return typer.prompt(f"Password for {name}", hide_input=True, confirmation_prompt=True)
    return sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
