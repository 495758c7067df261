"""Sending DICOM results to `--send-to`."""

import socket
from collections.abc import Iterator, Sequence
from typing import cast

from pydicom import Dataset, dcmread, uid
from pynetdicom import Association, evt
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from hilum.errors import HilumError
from hilum.pacs import network
from hilum.pacs.peer import Peer
from hilum.service.derived import result_name
from hilum.service.outbox import Parcel
from hilum.service.settings import RESULT_KINDS, Settings
from hilum.service.store import Store

RESULT_CLASSES = (
    uid.SecondaryCaptureImageStorage,
    uid.GrayscaleSoftcopyPresentationStateStorage,
    uid.ColorSoftcopyPresentationStateStorage,
    uid.SegmentationStorage,
    uid.ComprehensiveSRStorage,
)
_ALREADY_THERE = 0x0111


class Sender:
    """A `Courier` that opens one association for each batch."""

    takes_webhooks = False

    def __init__(self, store: Store, settings: Settings, peer: Peer) -> None:
        self.name, self._store = str(peer), store
        self.unwanted = tuple(kind for kind in RESULT_KINDS if kind not in settings.results)
        self._title, self._host, self._port = peer.title, cast(str, peer.host), cast(int, peer.port)
        self._tls = network.tls_context(settings.certificates, listening=False) if settings.send_tls else None
        self._entity = network.application_entity(settings.ae_title)
        for sop_class in RESULT_CLASSES:
            self._entity.add_requested_context(
                sop_class, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
            )
        self._open: Association | None = None

    def deliver(self, parcels: Sequence[Parcel]) -> Iterator[tuple[Parcel, str | None]]:
        association = self._associate()
        try:
            for parcel in parcels:
                yield parcel, self._send(association, parcel)
                if not association.is_established:
                    return
        finally:
            association.release()

    def interrupt(self) -> None:
        if association := self._open:
            network.hang_up(association)

    def _associate(self) -> Association:
        self._open = None
        try:
            association = self._entity.associate(
                self._host,
                self._port,
                ae_title=self._title,
                tls_args=(self._tls, self._host) if self._tls else None,
                evt_handlers=[(evt.EVT_CONN_OPEN, self._opened)],
            )
            if association.is_established:
                return association
            cause = _why_not(association) if self._open else self._probe()
        except OSError as error:
            cause = str(error.strerror or error)
        raise HilumError(f"Results cannot be sent to {self.name}: {cause}")

    def _opened(self, event: evt.Event) -> None:
        self._open = event.assoc
        network.keep_answers(event.assoc)
        network.tune(cast(socket.socket, network.socket_of(event.assoc)))

    def _probe(self) -> str:
        """pynetdicom tells only its log why it could not connect, so try again and let that raise."""
        with socket.create_connection((self._host, self._port), timeout=3) as connection:
            if self._tls:
                self._tls.wrap_socket(connection, server_hostname=self._host).close()
        return "the connection failed"

    def _send(self, association: Association, parcel: Parcel) -> str | None:
        try:
            result = dcmread(self._store.folder(parcel.film) / result_name(parcel.kind))
            return self._offer(association, result)
        except FileNotFoundError:
            return "its file is gone"
        except Exception as error:  # or one result would stand at the head of the queue for ever
            return f"its file cannot be sent ({type(error).__name__})"

    def _offer(self, association: Association, result: Dataset) -> str | None:
        if result.SOPClassUID not in (context.abstract_syntax for context in association.accepted_contexts):
            return f"it does not accept {result.SOPClassUID.name}; choose others with --results"
        try:
            status = association.send_c_store(result).get("Status")
        except RuntimeError:  # the association ended just now
            status = None
        if status is None:
            return "it gave no answer"
        if status == _ALREADY_THERE or code_to_category(status) in ("Success", "Warning"):
            return None
        return f"status {status:04X}, {STORAGE_SERVICE_CLASS_STATUS.get(status, ('', 'unknown'))[1].lower()}"


def _why_not(association: Association) -> str:
    if association.is_rejected and (answer := association.acceptor.primitive):
        return f"it rejected the association: {answer.reason_str}"
    if association.rejected_contexts:
        return "it accepts none of the results' SOP classes"
    return "it ended the connection, as a peer does that expects TLS, or is no DICOM node"
