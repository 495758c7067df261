"""Other DICOM nodes and DICOMweb servers, as a user names them."""

import ipaddress
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from hilum.errors import HilumError

TOKEN_VARIABLE = "HILUM_DICOMWEB_TOKEN"

_PEER = re.compile(r"(?P<title>[^@]+)(@(?P<host>\[[^\]]+\]|[^:@\s]+)(:(?P<port>\d{1,5}))?)?")
_HOST = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[\da-fA-F.]*:[\da-fA-F:.]+(%\S+)?")
_FORM = "AET@HOST:PORT, such as PACS@10.0.0.5:104"


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach an address. No name but `localhost` is trusted to be so."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_web_address(text: str) -> bool:
    """Whether the text is an http:// or https:// address without a user name, a password or spaces."""
    try:
        url = urlsplit(text)
        plain = re.fullmatch(r"[!-~]+", text) and url.username is None and url.port != 0
        return url.scheme in ("http", "https") and bool(url.hostname and plain)
    except ValueError:
        return False


def ae_title(text: str) -> str:
    """An AE title without its padding."""
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title := text.strip()):
        raise HilumError(f"{text!r} is no AE title, which has 1 to 16 ASCII characters and no backslash")
    return title


def address(host: str, port: int | None) -> str:
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


@dataclass(frozen=True)
class Peer:
    """Another DICOM node. A caller needs only a title; one that hilum calls needs a host and a port too."""

    title: str
    host: str | None = None
    port: int | None = None

    def __post_init__(self) -> None:
        if self.host and not _HOST.fullmatch(self.host):
            raise HilumError(f"{self.host!r}, in {self}, is no host's name or address")

    @classmethod
    def parse(cls, text: str) -> "Peer":
        """From `AET`, `AET@HOST` or `AET@HOST:PORT`, with an IPv6 address in square brackets."""
        match = _PEER.fullmatch(text.strip())
        if not match or not 0 < int(match["port"] or 1) < 2**16:
            raise HilumError(f"{text!r} is not of the form {_FORM}")
        host = match["host"] and match["host"].strip("[]")
        return cls(ae_title(match["title"]), host, int(match["port"]) if match["port"] else None)

    def __str__(self) -> str:
        return self.title + (f"@{address(self.host, self.port)}" if self.host else "")


@dataclass(frozen=True)
class WebPeer:
    """A DICOMweb server. `url` is what comes before `/studies`.

    Its bearer token is in `token_file`, which is read again for each request so that it can be renewed, or
    else is `token`.
    """

    url: str
    token_file: Path | None = None
    token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not is_web_address(self.url) or re.search(r"[?#]", self.url):  # not quoted: it may hold a secret
            raise HilumError(
                "a DICOMweb address is like https://pacs.example.org/dicom-web, without a user name, "
                "a password, a query or spaces"
            )
        url = urlsplit(self.url)
        if self.bearer_token() and url.scheme == "http" and not is_loopback(str(url.hostname)):
            raise HilumError(f"the token would cross the network unencrypted; use https:// for {self}")

    def bearer_token(self) -> str | None:
        token = self.token
        if self.token_file:
            try:
                token = self.token_file.read_text(encoding="utf-8-sig", errors="replace")
            except OSError as error:
                raise HilumError(f"{self.token_file} cannot be read: {str(error.strerror).lower()}") from None
        if token is None:
            return None
        if match := re.fullmatch(r"(?i:bearer\s+)?([!-~]+)", token.strip()):
            return match[1]
        raise HilumError(f"{self.token_file or TOKEN_VARIABLE} must hold a token alone, on one line")

    def __str__(self) -> str:
        return self.url


Destination = Peer | WebPeer
"""A node or a server that hilum can call."""


def destinations(texts: Sequence[str], token_files: Sequence[Path] = ()) -> tuple[Destination, ...]:
    """Each of `AET@HOST:PORT` or a DICOMweb address, without repeats.

    `token_files` has one file for each DICOMweb address, in their order. Without any, a single address takes
    its token from the environment. No server is ever sent another's token.
    """
    urls = list(dict.fromkeys(text.strip().rstrip("/") for text in texts if "://" in text))
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if len(token_files) != len(urls) and (token_files or (token and len(urls) > 1)):
        raise HilumError("give one `token_file` for each DICOMweb address, in the same order")
    files = dict(zip(urls, token_files, strict=False))
    found: list[Destination] = []
    for text in texts:
        if (url := text.strip().rstrip("/")) in urls:
            found.append(WebPeer(url, files.get(url), token))
        elif (peer := Peer.parse(text)).port:
            found.append(peer)
        else:
            raise HilumError(f"{text!r} is neither of the form {_FORM}, nor an http:// or https:// address")
    return tuple(dict.fromkeys(found))
