"""What the DICOM node and its sender share: who they say they are, TLS, and the state of their sockets."""

import socket
import ssl
from contextlib import suppress

from pynetdicom import AE, Association, _config

from hilum.errors import HilumError
from hilum.pacs.certificates import Certificates

SILENCE = 60  # seconds after which a peer is taken to be gone
LARGEST_PDU = 2**18

_config.LOG_HANDLER_LEVEL = "none"  # describing every PDU takes time, even where nothing is logged


def application_entity(title: str) -> AE:
    entity = AE(title)
    entity.maximum_pdu_size = LARGEST_PDU
    entity.network_timeout = entity.dimse_timeout = SILENCE
    entity.connection_timeout = 10
    return entity


def socket_of(association: Association) -> socket.socket | None:
    return association.dul.socket.socket if association.dul.socket else None


def tune(connection: socket.socket) -> None:
    """pynetdicom would wait for ever on a peer that stalls within a PDU, and 40 ms on each small one."""
    connection.settimeout(SILENCE)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def keep_answers(association: Association) -> None:
    """For an association that only asks. pynetdicom's own thread polls for requests, and on a busy machine
    may wake late, take an answer and drop it. The sender would wait out `SILENCE`, and then send again.
    """
    take = association.dimse.get_msg
    association.dimse.get_msg = lambda block=False: take(block) if block else (None, None)  # type: ignore[method-assign]


def hang_up(association: Association) -> None:
    """End an association at once, from any thread. An A-ABORT would wait behind a stalled transfer."""
    if connection := socket_of(association):
        with suppress(OSError):
            socket.socket.shutdown(connection, socket.SHUT_RDWR)  # an SSLSocket's own would drop its TLS


def tls_context(certificates: Certificates, *, listening: bool) -> ssl.SSLContext:
    """TLS 1.2 or later. A destination's certificate is always checked; a caller's, if there is a CA."""
    purpose = ssl.Purpose.CLIENT_AUTH if listening else ssl.Purpose.SERVER_AUTH
    try:
        context = ssl.create_default_context(purpose, cafile=certificates.ca)
    except OSError as error:
        raise HilumError(f"`tls_ca` {certificates.ca} is no file of certificates in PEM form") from error
    if certificates.ca:
        context.verify_mode = ssl.CERT_REQUIRED
    try:
        if certificates.cert:
            context.load_cert_chain(certificates.cert, certificates.key, password="")
    except OSError as error:
        raise HilumError(
            "`tls_cert` and `tls_key` must be readable files in PEM form, of a certificate "
            "and of its own key without a passphrase"
        ) from error
    return context
