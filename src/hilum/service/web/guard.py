"""What every request must pass before a byte of its body is read, and the headers of every answer."""

import ipaddress
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hilum.service.settings import MEGABYTE, Settings
from hilum.service.web.login import Logins

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_PAGES = {"/", "/docs"}
_PUBLIC = {*_PAGES, "/openapi.json", "/health", "/api/session", "/api/login"}
_FOR_RATERS = ("/api/study/", "/api/logout")


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, logins: Logins) -> None:
        self.app, self.settings, self.logins = app, settings, logins
        self.names = {"localhost", settings.host.lower(), *settings.host_names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        static = scope["path"].startswith("/static/")

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":  # nothing of a patient stays in a browser's cache
                caching = {"Cache-Control": "no-cache" if static else "no-store"}
                MutableHeaders(scope=message).update(_HEADERS | caching)
            await send(message)

        answer = self.app
        try:
            self._check(Request(scope), public=static or scope["path"] in _PUBLIC)
        except HTTPException as refusal:
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        return await answer(scope, receive, with_headers)

    def _check(self, request: Request, public: bool) -> None:
        if not self._knows(request.headers.get("host", "")):
            raise HTTPException(
                421, "the server does not go by this name; it must be started with it as a host name"
            )
        if _is_from_another_site(request):
            raise HTTPException(403, "other sites may not call this server")
        if not public:
            self._admit(request)
        length = request.headers.get("content-length", "")
        if length.isdecimal() and float(length) > self.settings.max_upload:
            raise HTTPException(413, f"the limit is {self.settings.max_upload / MEGABYTE:g} MB a file")

    def _admit(self, request: Request) -> None:
        """A rater is refused everything that is not named here, so no new route can unblind one."""
        user = request.state.user = self.logins.user_of(request)
        if user is None:
            detail = "sign in, or send the secret as 'Authorization: Bearer SECRET'"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        if user.role == "rater" and not request.scope["path"].startswith(_FOR_RATERS):
            raise HTTPException(403, "a rater has only their own study")

    def _knows(self, host: str) -> bool:
        """Another site can point its own name at this server, but never a bare address."""
        try:
            url = urlsplit(f"//{host}")
            name, _ = url.hostname or "", url.port  # a port that is no number raises
            return name in self.names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def _is_from_another_site(request: Request) -> bool:
    """A link to the page is all that another site, or another port of this host, may use."""
    headers = request.headers
    if "origin" in headers and headers["origin"].partition("://")[2].lower() != headers["host"].lower():
        return True
    foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return foreign and not (request.method == "GET" and request.scope["path"] in _PAGES)
