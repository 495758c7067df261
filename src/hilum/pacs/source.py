"""A PACS to retrieve from, and how to speak to it."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from pathlib import Path

from hilum.errors import HilumError, needs_extra
from hilum.pacs.certificates import Certificates
from hilum.pacs.peer import Destination, Peer, WebPeer, ae_title, destinations
from hilum.pacs.pool import ArchivePool


@dataclass(frozen=True)
class Pacs:
    """`address` is `AET@HOST:PORT`, or that of a DICOMweb server.

    A DICOM node is asked by C-GET, or by C-MOVE to hilum's `ae_title` on the port `move`. `tls_cert` or
    `tls_ca` implies `tls`. `rate` is the most searches and studies in a minute, over all `connections`.
    `timeout` is the seconds of silence after which a request is made again.
    """

    address: str
    _: KW_ONLY
    ae_title: str = "HILUM"
    move: int | None = None
    tls: bool = False
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_ca: Path | None = None
    token_file: Path | None = None
    connections: int = 4
    rate: float | None = None
    timeout: float = 60

    def __post_init__(self) -> None:
        ae_title(self.ae_title)
        if mistake := self._mistake():
            raise HilumError(mistake)

    @cached_property
    def peer(self) -> Destination:
        return destinations([self.address], [Path(self.token_file)] if self.token_file else [])[0]

    @contextmanager
    def connected(self) -> Iterator[ArchivePool]:
        """Connections are made as they are needed."""
        peer, certificates = self.peer, Certificates(self.tls_cert, self.tls_key, self.tls_ca)
        with ExitStack() as stack:
            if isinstance(peer, WebPeer):
                with needs_extra("pacs"):
                    from hilum.pacs.web import WebClient
                connect: partial = partial(WebClient, peer, certificates, self.timeout)
            else:
                connect = self._node(peer, certificates, stack)
            yield stack.enter_context(ArchivePool(connect, self.connections, self.rate))

    def _node(self, peer: Peer, certificates: Certificates, stack: ExitStack) -> partial:
        with needs_extra("pacs"):
            from hilum.pacs.network import tls_context
            from hilum.pacs.query_retrieve import NodeArchive, Receiver
        receiver, title = Receiver(), ae_title(self.ae_title)
        calling = tls_context(certificates, listening=False) if self._uses_tls else None
        if self.move:
            listening = tls_context(certificates, listening=True) if self._uses_tls else None
            stack.enter_context(receiver.listening(peer, title, self.move, listening))
        return partial(NodeArchive, peer, title, calling, receiver, bool(self.move), self.timeout)

    @property
    def _uses_tls(self) -> bool:
        return bool(self.tls or self.tls_cert or self.tls_ca)

    def _mistake(self) -> str | None:
        for name in ("connections", "rate", "timeout", "move"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                return f"`{name}` must be more than 0"
        if self.tls_key and not self.tls_cert:
            return "`tls_key` needs `tls_cert`"
        if self.token_file and "://" not in self.address:
            return "`token_file` is for a DICOMweb address"
        if isinstance(self.peer, WebPeer):
            if self.move:
                return "`move` is for a DICOM node, not for a DICOMweb address"
            if self._uses_tls and not self.peer.url.lower().startswith("https:"):
                return "TLS needs an address that starts with https://"
        elif self.move and self._uses_tls and not self.tls_cert:
            return "`move` over TLS needs `tls_cert`, since the PACS then calls hilum"
        return None
