import resource
import socket
from contextlib import contextmanager

import numpy as np
import pytest
from dicom_peers import HOST, certificate, film, saved, scu, stored
from pydicom import dcmread, uid
from pynetdicom import AE
from read_phantoms import phantom_reading

import hilum
from hilum.film.formats.dicom.stored import TRANSFER_SYNTAXES
from hilum.pacs.peer import Peer
from hilum.report.dicom import dicom_results
from hilum.service.node import listening
from hilum.service.settings import Rules, Settings
from hilum.service.store import Store


@contextmanager
def node(folder, min_free=0, **changes):
    settings = Settings(data=folder / "data", dicom_port=0, **changes)
    with Store(settings.data, min_free) as store, listening(store, settings) as port:
        yield store, port


def echoes(port, *options):
    return "Echo Response (Success)" in scu("echoscu", port, options=options).stdout


@pytest.mark.parametrize(
    ("name", "option", "syntax"),
    [
        ("CR-MONO1-10-chest", "-xi", uid.ImplicitVRLittleEndian),
        ("dx-implicit-vr.dcm", "-xe", uid.ExplicitVRLittleEndian),
        ("CR-MONO1-10-chest", "-xb", uid.ExplicitVRBigEndian),
        ("CR-MONO1-10-chest", "-xd", uid.DeflatedExplicitVRLittleEndian),
        ("not_chest/dog_dx_image.dcm", "-xe", uid.ExplicitVRLittleEndian),
        ("pseudo-phi-rle.dcm", "-xr", uid.RLELossless),
        ("jpeg-baseline.dcm", "-xy", uid.JPEGBaseline8Bit),
        ("not_chest/RG3_JPLY", "-xx", uid.JPEGExtended12Bit),
        ("not_chest/RG3_JPLL", "-xs", uid.JPEGLosslessSV1),
        ("not_chest/RG3_JLSL", "-xt", uid.JPEGLSLossless),
        ("RG1_J2KI", "-xw", uid.JPEG2000),
    ],
)
def test_a_real_film_arrives_unchanged_in_the_syntax_that_its_sender_prefers(
    shared, tmp_path, name, option, syntax
):
    source = shared / "dicom" / name
    with node(tmp_path) as (store, port):
        assert stored(port, source, options=[option, "+C"]) == 1
        assert store.get(1).name == "STORESCU"
    assert dcmread(store.path(1)).file_meta.TransferSyntaxUID == syntax
    assert np.array_equal(*(hilum.load(path, detail=200).pixels for path in (source, store.path(1))))


def test_it_accepts_radiographs_in_every_syntax_that_is_decoded_and_nothing_else(tmp_path):
    caller, dx = AE(), uid.DigitalXRayImageStorageForPresentation
    for syntax in (*TRANSFER_SYNTAXES, uid.MPEG2MPML):
        caller.add_requested_context(dx, syntax)
    caller.add_requested_context(uid.CTImageStorage)
    with node(tmp_path) as (_, port):
        association = caller.associate(HOST, port)
        association.release()
    accepted = [(each.abstract_syntax, *each.transfer_syntax) for each in association.accepted_contexts]
    assert accepted == [(dx, syntax) for syntax in TRANSFER_SYNTAXES] and (dx, uid.HTJ2K) in accepted


def test_each_presentation_context_of_a_class_gets_its_own_first_syntax(tmp_path):
    caller, implicit = AE(), uid.ImplicitVRLittleEndian
    proposed = [
        [uid.JPEGLSLossless, implicit],
        [uid.JPEG2000Lossless, implicit],
        [implicit, uid.JPEGLSLossless],
    ]
    for syntaxes in [*proposed, [uid.MPEG2MPML, uid.RLELossless, implicit]]:
        caller.add_requested_context(uid.DigitalXRayImageStorageForPresentation, syntaxes)
    with node(tmp_path) as (_, port):
        association = caller.associate(HOST, port)
        association.release()
    accepted = [each.transfer_syntax[0] for each in association.accepted_contexts]
    assert accepted == [uid.JPEGLSLossless, uid.JPEG2000Lossless, implicit, uid.RLELossless]


def test_rules_choose_what_waits_and_all_is_acknowledged(tmp_path):
    films = [film(ViewPosition="PA"), film(), film(ViewPosition="LL"), film(BodyPartExamined="HAND")]
    with node(tmp_path, rules=Rules(body_parts=("CHEST",), views=("PA",))) as (store, port):
        assert stored(port, *(saved(each, tmp_path) for each in films)) == 4
        assert [store.get(n).outcome for n in (1, 2, 3, 4)] == ["waiting", "waiting", "skipped", "skipped"]


def test_our_results_are_acknowledged_and_dropped_and_other_reports_are_refused(tmp_path):
    results = dicom_results(saved(film(), tmp_path), phantom_reading(width=100, height=80))
    with node(tmp_path) as (store, port):
        assert stored(port, *(saved(each, tmp_path) for each in results)) == 4
        results[-1].ManufacturerModelName = "another maker's"
        assert stored(port, saved(results[-1], tmp_path)) == 0
        assert store.worklist().total == 0


def test_a_full_disk_refuses_the_store_until_there_is_room(tmp_path):
    path = saved(film(width=20_000), tmp_path)
    with node(tmp_path, min_free=2**62) as (store, port):
        assert "Refused: OutOfResources" in scu("storescu", port, path).stdout
        store.min_free, limits = 0, resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))  # the write fails half way
        try:
            assert "Refused: OutOfResources" in scu("storescu", port, path).stdout
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert store.worklist().total == 0 and not list(store.incoming.iterdir())
        assert stored(port, path) == store.worklist().total == 1


def test_the_size_limit_is_for_each_film_and_cuts_off_a_larger_one(tmp_path):
    small = [saved(film(width=10_000), tmp_path) for _ in range(3)]
    with node(tmp_path, max_upload=1_000_000) as (store, port):
        assert stored(port, *small, saved(film(width=20_000), tmp_path)) == store.worklist().total == 3
        assert echoes(port)


def test_only_listed_callers_get_in_and_only_from_their_hosts(tmp_path):
    callers = (Peer("ANYWHERE"), Peer("HERE", "localhost"), Peer("THERE", "127.0.0.2"))
    with node(tmp_path, callers=callers) as (store, port):
        titles = ("ANYWHERE", "HERE", "THERE", "STRANGER")
        assert [echoes(port, "-aec", "HILUM", "-aet", title) for title in titles] == [
            True,
            True,
            False,
            False,
        ]
        assert not echoes(port, "-aec", "ANOTHER", "-aet", "HERE")
        answer = scu("storescu", port, saved(film(), tmp_path), options=["-aec", "HILUM"]).stdout
        assert "Calling AE Title Not Recognized" in answer and store.worklist().total == 0


def test_tls_asks_for_a_known_certificate_and_a_silent_caller_holds_up_nobody(tmp_path):
    (cert, key), known, unknown = (certificate(tmp_path, name) for name in ("node", "known", "unknown"))
    with (
        node(tmp_path, tls_cert=cert, tls_key=key, tls_ca=known[0]) as (_, port),
        socket.create_connection((HOST, port)),
    ):
        assert stored(port, saved(film(), tmp_path), options=["+tls", *known[::-1], "+cf", cert]) == 1
        assert not echoes(port, "+tls", *unknown[::-1], "+cf", cert)
        assert not echoes(port, "+tla", "+cf", cert)
        assert not echoes(port)
