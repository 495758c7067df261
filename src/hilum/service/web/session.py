"""Routes for signing in and out, and what a page must know of the server."""

from typing import Annotated

from fastapi import APIRouter, Body, Request, Response
from pydantic import BaseModel

from hilum.service.settings import Settings
from hilum.service.web.login import SHIFT, Logins, cookie_name


class Session(BaseModel):
    """`login` says whether there is a secret, and `manifest` whether one is under review."""

    signed_in: bool
    login: bool
    blinded: bool
    manifest: bool
    max_upload: int


def routes(settings: Settings, logins: Logins) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["Service"])

    @router.get("/session")
    async def session(request: Request) -> Session:
        """The server's mode, and whether the caller is signed in. Needs no secret."""
        return Session(
            signed_in=logins.admits(request),
            login=settings.secret is not None,
            blinded=settings.blinded,
            manifest=settings.review is not None,
            max_upload=settings.max_upload,
        )

    @router.post("/login", status_code=204, max_body_size=4096)
    async def sign_in(request: Request, response: Response, secret: Annotated[str, Body(embed=True)]) -> None:
        """Exchange the secret for a cookie that lasts 12 hours."""
        secure = settings.tls or request.headers.get("origin", "").startswith("https:")
        token = logins.open(request, secret)
        response.set_cookie(
            cookie_name(request), token, SHIFT, secure=secure, httponly=True, samesite="strict"
        )

    @router.post("/logout", status_code=204)
    async def sign_out(request: Request, response: Response) -> None:
        """End the cookie's session."""
        logins.close(request)
        response.delete_cookie(cookie_name(request))

    return router
