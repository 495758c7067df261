"""A PACS that speaks DICOM: C-FIND, with C-GET or C-MOVE, in the Study Root model."""

import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from io import BytesIO
from typing import Any, cast

from pydicom import DataElement, Dataset, config, uid
from pydicom.datadict import dictionary_VR
from pydicom.multival import MultiValue
from pynetdicom import Association, build_role, evt
from pynetdicom.status import (
    QR_FIND_SERVICE_CLASS_STATUS,
    QR_GET_SERVICE_CLASS_STATUS,
    QR_MOVE_SERVICE_CLASS_STATUS,
    code_to_category,
)

from hilum.errors import HilumError
from hilum.film.formats.dicom.stored import TRANSFER_SYNTAXES
from hilum.pacs import listener, network
from hilum.pacs.archive import Answer, Keep, Level
from hilum.pacs.caller import Caller, accepts, status_words
from hilum.pacs.errors import Interrupted, Refused, Unreachable
from hilum.pacs.network import FILM_CLASSES
from hilum.pacs.peer import Peer, address
from hilum.report.dicom.header import header_of, text_of, value_of

_FIND, _MOVE, _GET = (f"1.2.840.10008.5.1.4.1.2.2.{number}" for number in (1, 2, 3))
_PLAIN = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
_NOT_AUTHORISED, _UNKNOWN_DESTINATION = 0x0124, 0xA801
_MOST_CONTEXTS = 128


class Receiver:
    """Takes the objects of the series that are being retrieved, on any association, and no others."""

    def __init__(self) -> None:
        self._expected: dict[tuple[str, str], tuple[Keep, list[Exception]]] = {}

    @contextmanager
    def expecting(self, study: str, series: str, keep: Keep) -> Iterator[None]:
        """What `keep` raises, as on a full disk, is raised at the end of the block."""
        errors: list[Exception] = []
        self._expected[study, series] = keep, errors
        try:
            yield
        finally:
            del self._expected[study, series]
            if errors:
                raise errors[0]

    def take(self, event: evt.Event) -> Dataset:
        content = event.encoded_dataset()
        header = header_of(BytesIO(content))
        series = text_of(header, "StudyInstanceUID"), text_of(header, "SeriesInstanceUID")
        if not (expected := self._expected.get(series)):
            return network.status(_NOT_AUTHORISED, "hilum did not ask for this")
        keep, errors = expected
        try:
            keep(header, content)
        except Exception as error:  # pynetdicom would swallow it
            errors.append(error)
            return network.status(network.OUT_OF_RESOURCES)
        return network.status(network.SUCCESS)

    @contextmanager
    def listening(self, peer: Peer, title: str, port: int, tls: ssl.SSLContext | None) -> Iterator[None]:
        """Be the destination of C-MOVE, only at the address of this machine that leads to the peer."""
        handlers = [
            (evt.EVT_CONN_OPEN, lambda event: network.limit_intake(event.assoc, network.LARGEST_MESSAGE)),
            (evt.EVT_REQUESTED, lambda event: listener.accept_as_proposed(event.assoc, FILM_CLASSES)),
            (evt.EVT_C_STORE, self.take),
        ]
        host = _own_address(peer)
        with ExitStack() as stack:
            try:
                stack.enter_context(listener.listening(title, (host, port), handlers, tls))
            except OSError as error:
                raise HilumError(f"cannot listen on {address(host, port)}: {error.strerror}") from error
            yield


class NodeArchive(Caller):
    """An `Archive`. With `move`, the PACS sends films to `title`, where the `receiver` must be listening."""

    def __init__(
        self,
        peer: Peer,
        title: str,
        tls: ssl.SSLContext | None,
        receiver: Receiver,
        move: bool,
        timeout: float,
    ) -> None:
        self._receiver, self._title, self._move = receiver, title, move
        entity = network.application_entity(title, timeout)
        for model in (_FIND, _MOVE if move else _GET):
            entity.add_requested_context(model, _PLAIN)
        for context in [] if move else _film_contexts()[: _MOST_CONTEXTS - 2]:
            entity.add_requested_context(*context)
        roles = [] if move else [build_role(sop_class, scp_role=True) for sop_class in FILM_CLASSES]
        super().__init__(peer, entity, tls, roles, [(evt.EVT_C_STORE, receiver.take)])

    def find(self, level: Level, keys: Mapping[str, str]) -> Answer:
        association = self._offering(_FIND, "it does not offer C-FIND in the Study Root model")
        matches = []
        with self._requesting():
            for status, found in association.send_c_find(_identifier(level, keys), _FIND):
                if found is not None:
                    matches.append({keyword: _text(value_of(found, keyword)) for keyword in keys})
                code = _code(status)
        return Answer(matches, status_words(code, QR_FIND_SERVICE_CLASS_STATUS) if code else None)

    def retrieve(self, study: str, series: str, keep: Keep) -> None:
        wanted = _identifier("SERIES", {"StudyInstanceUID": study, "SeriesInstanceUID": series})
        with self._receiver.expecting(study, series, keep), self._requesting():
            if self._move:
                association = self._offering(_MOVE, "it does not offer C-MOVE; try without `move`")
                *_, (status, _) = association.send_c_move(wanted, self._title, _MOVE)
            else:
                association = self._offering(_GET, "it does not offer C-GET; ask for C-MOVE with `move`")
                *_, (status, _) = association.send_c_get(wanted, _GET)
            code = _code(status)
        if code == _UNKNOWN_DESTINATION:
            raise HilumError(
                f"{self._peer} knows no destination {self._title}. Have it entered there with this machine's "
                "address and the port of `move`, or give a title that it knows as `ae_title`"
            )
        failed = status.get("NumberOfFailedSuboperations")
        if failed or code_to_category(code) not in ("Success", "Warning"):
            meanings = QR_MOVE_SERVICE_CLASS_STATUS if self._move else QR_GET_SERVICE_CLASS_STATUS
            hint = "; check that it can reach the port of `move`" if self._move and failed else ""
            raise Refused(status_words(code, meanings) + hint)

    def _offering(self, model: str, otherwise: str) -> Association:
        if not accepts(association := self.association(), model):
            raise HilumError(f"{self._peer} cannot be used: {otherwise}")
        return association

    @contextmanager
    def _requesting(self) -> Iterator[None]:
        try:
            yield
        except (Interrupted, RuntimeError):  # pynetdicom's, for an association that ended just now
            self.interrupt()
            raise Interrupted from None


def _film_contexts() -> list[tuple[str, Any]]:
    """A context for each syntax, so that the PACS can send a film as it has stored it, without converting."""
    packed = [syntax for syntax in TRANSFER_SYNTAXES if syntax not in _PLAIN]
    plain = [(sop_class, syntax) for syntax in _PLAIN for sop_class in FILM_CLASSES]
    return plain + [(sop_class, syntax) for sop_class in FILM_CLASSES for syntax in packed]


def _identifier(level: Level, keys: Mapping[str, str]) -> Dataset:
    """Values are not validated: ranges, wild cards and a PACS's own malformed UIDs must all pass."""
    identifier = Dataset()
    charset = {} if "".join(keys.values()).isascii() else {"SpecificCharacterSet": "ISO_IR 192"}
    for keyword, value in {"QueryRetrieveLevel": level, **charset, **keys}.items():
        identifier.add(
            DataElement(keyword, dictionary_VR(keyword), value or None, validation_mode=config.IGNORE)
        )
    return identifier


def _code(status: Dataset) -> int:
    if "Status" not in status:
        raise Interrupted
    return status.Status


def _text(value: object) -> str:
    values = value if isinstance(value, MultiValue) else [value]
    return "\\".join(str(each).strip(" \0") for each in values if each is not None)


def _own_address(peer: Peer) -> str:
    """Connecting a datagram socket chooses the route, and sends nothing."""
    try:
        found = socket.getaddrinfo(peer.host, peer.port, type=socket.SOCK_DGRAM)
        family, kind, _, _, where = min(
            found, key=lambda each: each[0] != socket.AF_INET
        )  # as pynetdicom does
        with socket.socket(family, kind) as probe:
            probe.connect(where)
            return cast(str, probe.getsockname()[0])
    except OSError as error:
        raise Unreachable(peer, str(error.strerror)) from None
