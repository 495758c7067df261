"""The people who may sign in to a service, with their roles and the hashes of their passwords."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal, get_args

from hilum.errors import HilumError, needs_extra
from hilum.service import database, disk

with needs_extra("serve"):
    from argon2 import PasswordHasher
    from argon2.exceptions import VerificationError

Role = Literal["admin", "reader", "rater"]
"""An admin may do everything, a reader has the worklist and review, and a rater has only their own study."""

ROLES: tuple[Role, ...] = get_args(Role)
SHORTEST_PASSWORD = 8

_NAME = re.compile(r"\w[\w .@'-]{0,63}")
_RESERVED = ("model", "truth")  # the other sides of a reader study's table
_HASHER = PasswordHasher()


@dataclass(frozen=True)
class User:
    """Without a `name` it is whoever has the server's secret, or the lone user of a server with no login.

    `password` is the hash, so a session notices a new password or role by comparing its `User`.
    """

    name: str | None
    role: Role
    password: str = field(default="", repr=False)


NAMELESS = User(None, "admin")


def user_key(name: str) -> str:
    """Names that differ only in case or spacing are one user's."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def all_users(connection: sqlite3.Connection) -> list[User]:
    return [User(*row) for row in connection.execute("SELECT name, role, password FROM users ORDER BY key")]


def find_user(connection: sqlite3.Connection, name: str) -> User | None:
    query = "SELECT name, role, password FROM users WHERE key = ?"
    row = name.isprintable() and connection.execute(query, (user_key(name),)).fetchone()
    return User(*row) if row else None


def is_password(user: User | None, password: str) -> bool:
    """It takes as long for an unknown user, so that the time does not tell which names exist."""
    with suppress(VerificationError):
        return _HASHER.verify(user.password if user else _decoy(), _encoded(password)) and bool(user)
    return False


def add_user(connection: sqlite3.Connection, name: str, role: Role, password: str) -> User:
    name = new_name(connection, name)
    user = User(name, role, _hashed(password))
    connection.execute("INSERT INTO users VALUES (?, ?, ?, ?)", (user_key(name), name, role, user.password))
    return user


def new_name(connection: sqlite3.Connection, name: str) -> str:
    """The name as it will be kept. Raises `HilumError` if it cannot be a new user's."""
    name = " ".join(unicodedata.normalize("NFC", name).split())
    if not _NAME.fullmatch(name):
        raise HilumError("a user's name has up to 64 letters, digits, spaces and the signs . @ ' - _")
    if user_key(name) in _RESERVED:
        raise HilumError(f"a user cannot be called {name}, since a reader study's results use that word")
    if known := find_user(connection, name):
        raise HilumError(f"there is already a user {known.name}")
    return name


def existing_name(connection: sqlite3.Connection, name: str) -> str:
    """A user's name as it is kept. Raises `HilumError` if there is no such user."""
    if user := find_user(connection, name):
        return str(user.name)
    others = ", ".join(str(each.name) for each in all_users(connection))
    raise HilumError(f"there is no user {name}" + (f"; there are {others}" if others else ""))


def set_password(connection: sqlite3.Connection, name: str, password: str) -> None:
    key = user_key(existing_name(connection, name))
    connection.execute("UPDATE users SET password = ? WHERE key = ?", (_hashed(password), key))


def set_role(connection: sqlite3.Connection, name: str, role: Role) -> None:
    key = user_key(existing_name(connection, name))
    connection.execute("UPDATE users SET role = ? WHERE key = ?", (role, key))


def remove_user(connection: sqlite3.Connection, name: str) -> None:
    """Their reviews and ratings stay, under their name."""
    connection.execute("DELETE FROM users WHERE key = ?", (user_key(existing_name(connection, name)),))


@contextmanager
def open_accounts(folder: Path, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    """The database in a data folder, whether or not a service is running on it."""
    if not (create or (folder / disk.DATABASE).exists()):
        raise HilumError(f"{folder} is not the data folder of a service")
    if database.is_current(folder / disk.DATABASE):
        connection = database.connect(folder / disk.DATABASE)
    else:
        with disk.claim(folder):
            connection = database.open_database(folder / disk.DATABASE)
    try:
        with closing(connection):
            yield connection
    except sqlite3.DatabaseError as error:
        raise HilumError(f"the users in {folder} cannot be changed: {error}") from error


def has_users(folder: Path) -> bool:
    """Whether a data folder has any account. Nothing is created or migrated."""
    if not database.is_current(folder / disk.DATABASE):
        return False
    with open_accounts(folder) as connection:
        return bool(all_users(connection))


def _hashed(password: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise HilumError(f"a password must have at least {SHORTEST_PASSWORD} characters")
    return _HASHER.hash(_encoded(password))


def _encoded(password: str) -> bytes:
    """A terminal and a browser may compose an accented letter differently."""
    return unicodedata.normalize("NFKC", password).encode(errors="replace")


@cache
def _decoy() -> str:
    return _HASHER.hash("")
