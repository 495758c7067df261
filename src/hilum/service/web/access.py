"""The access log: who opened, changed or deleted which film, and when.

It holds no query, body or path that a user has typed.
"""

import logging
import time
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path
from urllib.parse import quote

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hilum.service.settings import MEGABYTE
from hilum.service.web.login import client_of
from hilum.service.web.metrics import Metrics

_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_UNCHANGED = 304


class AccessLog:
    """Counts every request, and logs all but the app's own files and polls that found nothing new."""

    def __init__(self, app: ASGIApp, path: Path, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics
        self.file = RotatingFileHandler(path, maxBytes=20 * MEGABYTE, backupCount=9, encoding="utf-8")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status, start = 500, time.perf_counter()

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, noting)
        finally:
            if scope["type"] == "lifespan":
                self.file.close()
            elif scope["type"] == "http" and not scope["path"].startswith("/static/"):
                self._record(Request(scope), status, time.perf_counter() - start)

    def _record(self, request: Request, status: int, seconds: float) -> None:
        route = getattr(request.scope.get("route"), "path", "-")
        method = request.method if request.method in _METHODS else "-"
        self.metrics.count(method, route, status, seconds)
        if status != _UNCHANGED:
            path = quote(request.scope["path"]) if status < 300 else route  # any other may hold a name
            now = datetime.now(UTC).isoformat(timespec="seconds")
            line = f"{now} {client_of(request)} {method} {path} {status} {seconds * 1000:.0f}ms"
            line += f" {_who(request)}" + (f" film={film}" if (film := _film(request, status)) else "")
            self.file.handle(logging.makeLogRecord({"msg": line}))


def _who(request: Request) -> str:
    """The user's name; `-` for whoever has the secret, needs no login, or was not let in."""
    user = getattr(request.state, "user", None)
    return user.name.replace(" ", "%20") if user and user.name else "-"


def _film(request: Request, status: int) -> str:
    """The film in the path, or the one that a route has put in `request.state.film`."""
    in_path = request.path_params.get("film") or request.path_params.get("key") if status < 300 else None
    return quote(str(getattr(request.state, "film", None) or in_path or ""))
