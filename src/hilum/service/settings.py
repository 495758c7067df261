"""The settings of a service. A combination that would be unsafe is refused."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from hilum.errors import HilumError
from hilum.pacs.certificates import Certificates
from hilum.pacs.peer import Destination, Peer, WebPeer, ae_title, is_loopback, is_web_address
from hilum.service.accounts import has_users

MEGABYTE = 1_000_000
SHORTEST_SECRET = 12
RESULT_KINDS = ("capture", "presentation", "segmentation", "report")


def listed(options: Iterable[str] | None, case: Callable[[str], str] = str.lower) -> tuple[str, ...]:
    """The values of an option that may be repeated, and may hold several between commas."""
    return tuple(case(word.strip()) for option in options or () for word in option.split(",") if word.strip())


def login_secret(file: Path | None) -> str | None:
    """From a file or the environment. On a command line, every user of the machine could see it."""
    if file is None:
        return os.environ.get("HILUM_SECRET", "").strip() or None
    try:
        return file.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise HilumError(f"`secret_file` {file} cannot be read: {str(error.strerror).lower()}") from None
    except UnicodeError:
        raise HilumError(f"{file} must hold the login secret as text in UTF-8") from None


@dataclass(frozen=True)
class Rules:
    """The header values of the films to read. An empty list, or a header without the tag, lets all pass."""

    body_parts: tuple[str, ...] = ()
    views: tuple[str, ...] = ()
    modalities: tuple[str, ...] = ()

    def run_together(self) -> str | None:
        """A value that is plainly a list with the wrong separator. Body parts and views can hold spaces."""
        listing = (each for each in (*self.body_parts, *self.views) if re.search(r"[;|]", each))
        return next(chain(listing, (each for each in self.modalities if re.search(r"\W", each))), None)

    def objection(self, body_part: str | None, view: str | None, modality: str | None) -> str | None:
        """Why a film is not to be read, if it is not."""
        for name, value, wanted in (
            ("body part", body_part, self.body_parts),
            ("view", view, self.views),
            ("modality", modality, self.modalities),
        ):
            if wanted and value and value.upper() not in map(str.upper, wanted):
                return f"its {name} is {value}, and the rules ask for {' or '.join(wanted)}"
        return None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Sizes are in bytes. A port of 0 is any free one.

    `secret` is the login of programs; with neither it nor users there is no login. `host_names` are the
    names, in lower case and without a port, under which browsers may reach it, beside loopback's and `host`
    itself. `callers` may store films; if there are none, all may. `tls_cert` turns on TLS for both ports, and
    `tls_ca` makes DICOM callers show a certificate. `review` is a manifest whose films are to be reviewed.
    """

    data: Path
    host: str = "127.0.0.1"
    port: int = 8420
    secret: str | None = field(default=None, repr=False)
    host_names: tuple[str, ...] = ()
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_ca: Path | None = None
    max_upload: int = 200 * MEGABYTE
    min_free: int = 500 * MEGABYTE
    keep_days: float | None = None

    dicom_port: int = 11112
    ae_title: str = "HILUM"
    callers: tuple[Peer, ...] = ()
    rules: Rules = Rules()
    send_to: tuple[Destination, ...] = ()
    send_tls: bool = False
    results: tuple[str, ...] = RESULT_KINDS
    webhook: str | None = field(default=None, repr=False)

    models: tuple[str, ...] = ()
    workers: int | None = None
    review: Path | None = None
    blinded: bool = False

    def __post_init__(self) -> None:
        ae_title(self.ae_title)
        if problem := self._exposure() or self._mistake():
            raise HilumError(problem)

    @property
    def certificates(self) -> Certificates:
        return Certificates(self.tls_cert, self.tls_key, self.tls_ca)

    @property
    def loopback(self) -> bool:
        return is_loopback(self.host)

    @property
    def tls(self) -> bool:
        return self.tls_cert is not None

    @property
    def exposed(self) -> bool:
        """Whether other machines can reach the web app, directly or through a proxy."""
        return not all(map(is_loopback, (self.host, *self.host_names)))

    def _exposure(self) -> str | None:
        if self.secret is not None and len(self.secret) < SHORTEST_SECRET:
            return f"the login secret must have at least {SHORTEST_SECRET} characters"
        login = "users (hilum users add) or a login secret (HILUM_SECRET or `secret_file`)"
        unguarded = self.exposed and not (self.secret or has_users(self.data))
        missing = [login] * unguarded + ["the DICOM callers (`caller=AET`)"] * (not self.callers)
        if missing and not self.loopback:
            return (
                f"other machines can reach {self.host or 'every address'}, so give {', and '.join(missing)}"
            )
        return f"`host_name` lets other machines in through a proxy, so give {login}" if unguarded else None

    def _mistake(self) -> str | None:
        if any(caller.port for caller in self.callers):
            return "`caller` takes AET or AET@HOST, without a port"
        if joined := self.rules.run_together():
            return f"give the values of {joined!r} between commas, or every film would be skipped"
        if self.port == self.dicom_port != 0:
            return "`port` and `dicom_port` must differ"
        if self.send_tls and not self.send_to:
            return "`send_tls` needs `send_to`"
        if self.tls_key and not self.tls:
            return "`tls_key` needs `tls_cert`"
        if self.tls_ca and not (
            self.tls or self.send_tls or any(isinstance(to, WebPeer) for to in self.send_to)
        ):
            return "`tls_ca` needs `tls_cert`, `send_tls` or a DICOMweb destination"
        if not self.results or set(self.results) - set(RESULT_KINDS):
            return f"`results` takes any of {', '.join(RESULT_KINDS)}"
        if self.keep_days is not None and not self.keep_days > 0:
            return "`keep_days` must be more than 0"
        if self.webhook and not is_web_address(self.webhook):
            return "the webhook must be an http:// or https:// address, without a user name or spaces"
        if any(re.search(r"[:/]", name) for name in self.host_names):
            return "`host_name` takes a name alone, such as hilum.example.org, without a scheme or a port"
        return None
