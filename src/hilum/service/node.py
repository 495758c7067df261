"""The DICOM node: it answers C-ECHO, and acknowledges a C-STORE once the film is on disk."""

import ipaddress
import logging
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from socketserver import BaseServer
from threading import Thread
from typing import Any, cast

from pydicom import Dataset, uid
from pynetdicom import Association, build_context, evt
from pynetdicom.transport import ThreadedAssociationServer

from hilum.film.formats.dicom.stored import TRANSFER_SYNTAXES
from hilum.pacs import network
from hilum.pacs.peer import Peer
from hilum.report.dicom import is_own_result
from hilum.report.dicom.header import header_of
from hilum.service.arrival import OwnResult
from hilum.service.sender import RESULT_CLASSES
from hilum.service.settings import MEGABYTE, Settings
from hilum.service.store import NoRoom, Store

FILM_CLASSES = (
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForProcessing,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
)
MOST_ASSOCIATIONS = 32

_SUCCESS, _OUT_OF_RESOURCES, _CLASS_NOT_SUPPORTED, _CANNOT_UNDERSTAND = 0x0000, 0xA700, 0x0122, 0xC000
_UNKNOWN_CALLER, _UNKNOWN_CALLED = 3, 7
_VERIFICATION = "1.2.840.10008.1.1"
_CLASSES = {_VERIFICATION, *FILM_CLASSES, *RESULT_CLASSES}

log = logging.getLogger(__name__)


@contextmanager
def listening(store: Store, settings: Settings) -> Iterator[int]:
    """Take films until the block ends. Yields the port. Raises `OSError` if that cannot be had."""
    entity = network.application_entity(settings.ae_title)
    entity.maximum_associations = MOST_ASSOCIATIONS
    entity.add_supported_context(_VERIFICATION)  # the others are set for each association
    handlers: Any = [
        (evt.EVT_CONN_OPEN, _bound_intake, [settings]),
        (evt.EVT_REQUESTED, _negotiate, [settings]),
        (evt.EVT_C_STORE, _take, [store, settings]),
    ]
    tls = network.tls_context(settings.certificates, listening=True) if settings.tls else None
    server = entity.make_server(
        (settings.host, settings.dicom_port), evt_handlers=handlers, server_class=_Server
    )
    cast(_Server, server).tls = tls
    Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    try:
        yield server.server_address[1]
    finally:
        BaseServer.shutdown(server)
        server.server_close()
        for association in server.active_associations:
            network.hang_up(association)


class _Server(ThreadedAssociationServer):
    """Shakes hands for TLS on a connection's own thread, so that a silent caller holds up no other."""

    daemon_threads, request_queue_size = True, 128
    tls: ssl.SSLContext | None = None

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            network.tune(request)
            connection = self.tls.wrap_socket(request, server_side=True) if self.tls else request
        except OSError as error:
            plain = getattr(error, "reason", None) == "WRONG_VERSION_NUMBER"
            cause = "it does not use TLS, which --tls-cert asks of every caller" if plain else error
            log.warning("No DICOM connection with %s: %s", client_address[0], cause)
            request.close()
        else:
            super().finish_request(connection, client_address)


def _bound_intake(event: evt.Event, settings: Settings) -> None:
    """Cut off a caller at the size limit. pynetdicom would hold in memory whatever it is sent."""
    association, host, taken = event.assoc, event.assoc.requestor.address, 0
    connection = cast(socket.socket, network.socket_of(association))

    def receive(count: int) -> bytearray:
        nonlocal taken
        taken += count
        limit = settings.max_upload if association.is_established else 4 * network.LARGEST_PDU
        if taken > limit:
            log.warning("Cut off %s, which sent over %g MB at once", host, limit / MEGABYTE)
            raise OSError("over the limit")
        data = bytearray()
        while len(data) < count and (more := connection.recv(min(count - len(data), network.LARGEST_PDU))):
            data += more
        return data

    def answered(_: evt.Event) -> None:
        nonlocal taken
        taken = 0

    cast(Any, association.dul.socket).recv = receive
    association.bind(evt.EVT_DIMSE_SENT, answered)


def _negotiate(event: evt.Event, settings: Settings) -> None:
    """pynetdicom ignores what this raises, so an association gets its contexts only as the last step."""
    association = event.assoc
    request, host = cast(Any, association.requestor.primitive), association.requestor.address
    association.acceptor.supported_contexts = []
    if settings.callers:
        if not any(_is(caller, request.calling_ae_title, host) for caller in settings.callers):
            log.warning("Rejected %s@%s, which is not a --caller", request.calling_ae_title, host)
            return _reject(association, _UNKNOWN_CALLER)
        if request.called_ae_title != settings.ae_title:
            log.warning("Rejected %s, which called %s", request.calling_ae_title, request.called_ae_title)
            return _reject(association, _UNKNOWN_CALLED)
    # In the caller's order: it knows how its films are stored, and may be unable to convert them.
    offered: dict[str, list[str]] = {}
    for context in request.presentation_context_definition_list:
        if context.abstract_syntax in _CLASSES:
            syntaxes = [each for each in context.transfer_syntax if each in TRANSFER_SYNTAXES]
            offered.setdefault(context.abstract_syntax, []).extend(syntaxes)
    association.acceptor.supported_contexts = [build_context(*each) for each in offered.items() if each[1]]
    if not association.acceptor.supported_contexts:
        log.warning("%s offered no radiograph in a syntax that hilum takes", request.calling_ae_title)
    return None


def _is(caller: Peer, title: str, host: str) -> bool:
    if caller.title != title or not caller.host:
        return caller.title == title
    with suppress(OSError, ValueError):
        return _address(host) in {_address(str(each[4][0])) for each in socket.getaddrinfo(caller.host, None)}
    return False


def _address(text: str) -> object:
    address = ipaddress.ip_address(text)
    return getattr(address, "ipv4_mapped", None) or address


def _reject(association: Association, reason: int) -> None:
    association.acse.send_reject(1, 1, reason)  # for good, and by the service's user
    association.kill()


def _take(event: evt.Event, store: Store, settings: Settings) -> Dataset:
    caller = event.assoc.requestor.ae_title
    try:
        content = BytesIO(event.encoded_dataset())
        if event.context.abstract_syntax not in FILM_CLASSES:
            if is_own_result(header_of(content)):
                raise OwnResult
            return _status(_CLASS_NOT_SUPPORTED, "hilum takes only films")
        entry, new = store.add(
            content, origin="dicom", name=caller, rules=settings.rules, answer=bool(settings.send_to)
        )
    except OwnResult:
        log.info("One of hilum's own results came back from %s, and is dropped", caller)
        return _status(_SUCCESS)
    except NoRoom as error:
        log.error("Refused a film from %s: %s", caller, error)
        return _status(_OUT_OF_RESOURCES, "the disk is full")
    except Exception:
        log.exception("Refused a film from %s", caller)
        return _status(_CANNOT_UNDERSTAND, "the film could not be stored")
    skipped = ", and is skipped by the rules" * (entry.outcome == "skipped")
    log.info("Film %d came %sfrom %s%s", entry.id, "" if new else "again ", caller, skipped)
    return _status(_SUCCESS)


def _status(code: int, comment: str | None = None) -> Dataset:
    status = Dataset()
    status.Status = code
    if comment:
        status.ErrorComment = comment
    return status
