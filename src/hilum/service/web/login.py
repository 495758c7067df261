"""Who may come in: whoever sends the secret, or the cookie that they got for it."""

import secrets
import time
from collections import deque

from fastapi import HTTPException, Request

SHIFT = 12 * 3600
_MOST_FAILURES, _WINDOW = 10, 60
_REMEMBERED = 1000


class Logins:
    """Sessions last a shift, and end with the server. Use it from the event loop alone."""

    def __init__(self, secret: str | None) -> None:
        self.secret = secret
        self._expiries: dict[str, float] = {}
        self._failures: deque[tuple[str, float]] = deque(maxlen=_REMEMBERED)

    def admits(self, request: Request) -> bool:
        if self.secret is None or self._expiries.get(_token(request), 0) > time.time():
            return True
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and self._is_secret(request, secret.encode("latin-1"))

    def open(self, request: Request, secret: str) -> str:
        """A new session's token."""
        if not self._is_secret(request, secret.encode(errors="replace")):
            raise HTTPException(401, "that is not the secret")
        now, token = time.time(), secrets.token_urlsafe(32)
        self._expiries = {each: end for each, end in self._expiries.items() if end > now} | {
            token: now + SHIFT
        }
        return token

    def close(self, request: Request) -> None:
        self._expiries.pop(_token(request), None)

    def _is_secret(self, request: Request, given: bytes) -> bool:
        client, now = client_of(request), time.time()
        if sum(who == client and when > now - _WINDOW for who, when in self._failures) >= _MOST_FAILURES:
            raise HTTPException(429, "too many wrong secrets; wait a minute", {"Retry-After": str(_WINDOW)})
        if not (right := secrets.compare_digest(given, (self.secret or "").encode())):
            self._failures.append((client, now))
        return right


def client_of(request: Request) -> str:
    return request.client.host if request.client else "-"


def cookie_name(request: Request) -> str:
    """Browsers share cookies between a host's ports, so each server names its own."""
    return f"hilum-{request.url.port or 0}"


def _token(request: Request) -> str:
    return request.cookies.get(cookie_name(request), "")
