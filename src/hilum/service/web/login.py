"""Who is asking: a user with a session's cookie, a program with the secret, or a lone user on loopback."""

import secrets
import time
from collections import deque
from typing import Annotated, Any, NamedTuple

import anyio
from fastapi import Depends, HTTPException, Request

from hilum.service.accounts import NAMELESS, Role, User, all_users, find_user, is_password
from hilum.service.settings import Settings
from hilum.service.store import Store

SESSION_SECONDS = 12 * 3600
_MOST_FAILURES, _WINDOW = 10, 60
_REMEMBERED = 1000


async def _current_user(request: Request) -> User:
    return request.state.user


CurrentUser = Annotated[User, Depends(_current_user)]
"""A route's parameter that gives who is asking."""


def only(*roles: Role) -> Any:
    """For a route's or a router's `dependencies`: every other role gets 403."""

    async def check(user: CurrentUser) -> None:
        if user.role not in roles:
            raise HTTPException(403, f"this needs the role {' or '.join(roles)}, and yours is {user.role}")

    return Depends(check)


class _Session(NamedTuple):
    user: User
    ends: float


class Logins:
    """Sessions last 12 hours, and end with the server. Use it from the event loop alone."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._sessions: dict[str, _Session] = {}
        self._failures: deque[tuple[str, float]] = deque(maxlen=_REMEMBERED)
        self._hashing = anyio.CapacityLimiter(2)  # each takes 64 MB

    def has_users(self) -> bool:
        with self._store.connection() as connection:
            return bool(all_users(connection))

    def needed(self) -> bool:
        """A server that other machines can reach stays closed even when its last user is removed."""
        return bool(self._settings.secret) or self._settings.exposed or self.has_users()

    def user_of(self, request: Request) -> User | None:
        """None if the caller must sign in. A change to an account ends its sessions."""
        if self.seconds_left(request):
            user = self._sessions[_token(request)].user
            if user.name is None or self._account(user.name) == user:
                return user
            self.close(request)
        if not self.needed():
            return NAMELESS
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        is_program = scheme.lower() == "bearer" and self._is_secret(request, secret.encode("latin-1"))
        return NAMELESS if is_program else None

    def seconds_left(self, request: Request) -> float:
        session = self._sessions.get(_token(request))
        return max(session.ends - time.time(), 0) if session else 0

    def check_secret(self, request: Request, secret: str) -> User:
        if not self._is_secret(request, secret.encode(errors="replace")):
            raise HTTPException(401, "that is not the secret")
        return NAMELESS

    async def check_password(self, request: Request, name: str, password: str) -> User:
        attempt, user = self._attempt(request), self._account(name.strip())
        right = await anyio.to_thread.run_sync(is_password, user, password, limiter=self._hashing)
        if not (user and right):
            raise HTTPException(401, "the name or the password is wrong")
        self._succeeded(attempt)
        return user

    def open(self, request: Request, user: User) -> str:
        """A new session's token. The session that the browser had before is ended."""
        self.close(request)
        now, token = time.time(), secrets.token_urlsafe(32)
        self._sessions = {each: session for each, session in self._sessions.items() if session.ends > now}
        self._sessions[token] = _Session(user, now + SESSION_SECONDS)
        return token

    def close(self, request: Request) -> None:
        self._sessions.pop(_token(request), None)

    def _account(self, name: str) -> User | None:
        with self._store.connection() as connection:
            return find_user(connection, name)

    def _is_secret(self, request: Request, given: bytes) -> bool:
        attempt, secret = self._attempt(request), self._settings.secret
        if right := secret is not None and secrets.compare_digest(given, secret.encode()):
            self._succeeded(attempt)
        return right

    def _attempt(self, request: Request) -> tuple[str, float]:
        """An attempt counts as a failure until it succeeds, so that guesses at the same moment count too."""
        client, now = client_of(request), time.time()
        if sum(who == client and when > now - _WINDOW for who, when in self._failures) >= _MOST_FAILURES:
            raise HTTPException(429, "too many wrong attempts; wait a minute", {"Retry-After": str(_WINDOW)})
        self._failures.append((client, now))
        return client, now

    def _succeeded(self, attempt: tuple[str, float]) -> None:
        if attempt in self._failures:
            self._failures.remove(attempt)


def client_of(request: Request) -> str:
    return request.client.host if request.client else "-"


def cookie_name(request: Request) -> str:
    """Browsers share cookies between a host's ports, so each server names its own."""
    return f"hilum-{request.url.port or 0}"


def _token(request: Request) -> str:
    return request.cookies.get(cookie_name(request), "")
