"""Listening for other DICOM nodes."""

import ssl
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from socketserver import BaseServer
from threading import Thread
from typing import Any, cast

from pynetdicom import Association, build_context
from pynetdicom.transport import ThreadedAssociationServer

from hilum.film.formats.dicom.stored import TRANSFER_SYNTAXES
from hilum.pacs import network

MOST_ASSOCIATIONS = 32

_VERIFICATION = "1.2.840.10008.1.1"


@contextmanager
def listening(
    title: str,
    address: tuple[str, int],
    handlers: Any,
    tls: ssl.SSLContext | None = None,
    warn: Callable[[str], None] = lambda message: None,
) -> Iterator[int]:
    """Serve pynetdicom's event `handlers` until the block ends, and yield the port.

    Only C-ECHO is accepted, unless a handler of `EVT_REQUESTED` calls `accept_as_proposed`.
    `warn` is told of a connection that fails. Raises `OSError` if the port cannot be had.
    """
    entity = network.application_entity(title)
    entity.maximum_associations = MOST_ASSOCIATIONS
    entity.add_supported_context(_VERIFICATION)
    server = cast(_Server, entity.make_server(address, evt_handlers=handlers, server_class=_Server))
    server.tls, server.warn = tls, warn
    Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    try:
        yield server.server_address[1]
    finally:
        BaseServer.shutdown(server)
        server.server_close()
        for association in server.active_associations:
            network.hang_up(association)


def accept_as_proposed(association: Association, classes: Collection[str]) -> bool:
    """Accept each presentation context of these classes in the first of its syntaxes that hilum decodes.

    The caller knows how its films are stored, and may be unable to convert them. pynetdicom has one order of
    syntaxes for all contexts of a class, so each context is first narrowed to its own choice.
    Returns whether any context will be accepted.
    """
    chosen: dict[str, list[str]] = {}
    for context in cast(Any, association.requestor.primitive).presentation_context_definition_list:
        syntax = next((each for each in context.transfer_syntax if each in TRANSFER_SYNTAXES), None)
        if syntax and context.abstract_syntax in (_VERIFICATION, *classes):
            context.transfer_syntax = [syntax]
            chosen.setdefault(context.abstract_syntax, []).append(syntax)
    association.acceptor.supported_contexts = [build_context(*each) for each in chosen.items()]
    return bool(chosen)


class _Server(ThreadedAssociationServer):
    """Shakes hands for TLS on a connection's own thread, so that a silent caller holds up no other."""

    daemon_threads, request_queue_size = True, 128
    tls: ssl.SSLContext | None
    warn: Callable[[str], None]

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            network.tune(request)
            connection = self.tls.wrap_socket(request, server_side=True) if self.tls else request
        except OSError as error:
            plain = getattr(error, "reason", None) == "WRONG_VERSION_NUMBER"
            cause = "it does not use TLS, as every caller must" if plain else error
            self.warn(f"No DICOM connection with {client_address[0]}: {cause}")
            request.close()
        else:
            super().finish_request(connection, client_address)
