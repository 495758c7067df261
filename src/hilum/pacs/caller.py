"""Opening an association with another DICOM node, and saying why if that fails."""

import socket
import ssl
from collections.abc import Mapping, Sequence
from typing import Any, cast

from pynetdicom import AE, Association, evt

from hilum.pacs import network
from hilum.pacs.errors import Unreachable
from hilum.pacs.peer import Peer


class Caller:
    """Holds at most one association with `peer`, for the contexts that `entity` requests.

    `roles` and `handlers` are pynetdicom's role selections and event handlers.
    """

    def __init__(
        self,
        peer: Peer,
        entity: AE,
        tls: ssl.SSLContext | None,
        roles: Sequence[Any] = (),
        handlers: Sequence[Any] = (),
    ) -> None:
        self._peer, self._entity, self._tls = peer, entity, tls
        self._host, self._port = cast(str, peer.host), cast(int, peer.port)
        self._roles, self._handlers = roles, handlers
        self._open: Association | None = None

    def association(self) -> Association:
        """The association that is open, or else a new one. Raises `Unreachable`."""
        if (association := self._open) and association.is_established:
            return association
        self.interrupt()
        try:
            association = self._entity.associate(
                self._host,
                self._port,
                ae_title=self._peer.title,
                max_pdu=network.LARGEST_PDU,
                ext_neg=list(self._roles),
                tls_args=(self._tls, self._host) if self._tls else None,
                evt_handlers=[(evt.EVT_CONN_OPEN, self._opened), *self._handlers],
            )
            if association.is_established:
                return association
            cause = _why_not(association) if self._open else self._probe()
        except OSError as error:
            cause = str(error.strerror or error)
        raise Unreachable(self._peer, cause)

    def close(self) -> None:
        if association := self._open:
            association.release()
        self._open = None

    def interrupt(self) -> None:
        """End the association at once, from any thread."""
        association, self._open = self._open, None
        if association:
            network.hang_up(association)

    def _opened(self, event: evt.Event) -> None:
        self._open = event.assoc
        network.keep_answers(event.assoc)
        network.limit_intake(event.assoc, network.LARGEST_MESSAGE)
        network.tune(cast(socket.socket, network.socket_of(event.assoc)))

    def _probe(self) -> str:
        """pynetdicom tells only its log why it could not connect, so try again and let that raise."""
        with socket.create_connection((self._host, self._port), timeout=3) as connection:
            if self._tls:
                self._tls.wrap_socket(connection, server_hostname=self._host).close()
        return "the connection failed"


def accepts(association: Association, sop_class: str) -> bool:
    return any(context.abstract_syntax == sop_class for context in association.accepted_contexts)


def status_words(code: int, meanings: Mapping[int, tuple[str, str]]) -> str:
    """A status in the standard's words. The peer's own comment is left out, since it may name a patient."""
    category, meaning = meanings.get(code, ("unknown", ""))
    return f"status {code:04X}, {(meaning or category).lower()}"


def _why_not(association: Association) -> str:
    if association.is_rejected and (answer := association.acceptor.primitive):
        return f"it rejected the association: {answer.reason_str}"
    if association.rejected_contexts:
        return "it accepts none of the SOP classes that were proposed"
    return "it ended the connection, as a peer does that expects TLS, or is no DICOM node"
