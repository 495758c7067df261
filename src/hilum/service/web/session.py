"""Routes for signing in and out, and what a page must know of the server."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict

from hilum.errors import HilumError
from hilum.service.accounts import Role
from hilum.service.settings import Settings
from hilum.service.web.login import SESSION_SECONDS, Logins, cookie_name


class Session(BaseModel):
    """`login` says whether one is needed, `accounts` whether there are users, `secret` whether there is one.

    `user` is null for whoever has the secret or needs no login. `manifest` says whether one is under review.
    """

    signed_in: bool
    user: str | None
    role: Role | None
    seconds_left: float | None
    login: bool
    accounts: bool
    secret: bool
    blinded: bool
    manifest: bool
    max_upload: int


class Credentials(BaseModel):
    """Either `name` and `password`, or the server's `secret`."""

    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"name": "NAME", "password": "PASSWORD"}]}
    )

    name: str | None = None
    password: str | None = None
    secret: str | None = None


def routes(settings: Settings, logins: Logins) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["Service"])

    @router.get("/session")
    async def session(request: Request) -> Session:
        """The server's mode, and who the caller is. Needs no login."""
        user = request.state.user = logins.user_of(request)
        return Session(
            signed_in=user is not None,
            user=user.name if user else None,
            role=user.role if user else None,
            seconds_left=logins.seconds_left(request) or None,
            login=logins.needed(),
            accounts=logins.has_users(),
            secret=settings.secret is not None,
            blinded=settings.blinded,
            manifest=settings.review is not None,
            max_upload=settings.max_upload,
        )

    @router.post("/login", status_code=204, max_body_size=4096)
    async def sign_in(request: Request, response: Response, given: Credentials) -> None:
        """Exchange a name and password, or the secret, for a cookie that lasts 12 hours."""
        if given.name is not None and given.password is not None:
            user = await logins.check_password(request, given.name, given.password)
        elif given.secret is not None:
            user = logins.check_secret(request, given.secret)
        else:
            raise HilumError("give a name and a password, or the secret")
        request.state.user, token = user, logins.open(request, user)
        secure = settings.tls or request.headers.get("origin", "").startswith("https:")
        response.set_cookie(
            cookie_name(request), token, SESSION_SECONDS, secure=secure, httponly=True, samesite="strict"
        )

    @router.post("/logout", status_code=204)
    async def sign_out(request: Request, response: Response) -> None:
        """End the cookie's session."""
        logins.close(request)
        response.delete_cookie(cookie_name(request))

    return router
