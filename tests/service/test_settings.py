from pathlib import Path

import pytest

from hilum import HilumError
from hilum.pacs.peer import Peer
from hilum.service.settings import Rules, Settings, listed, login_secret

SECRET, PACS = "correct horse battery", (Peer("PACS"),)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example.org"])
def test_beyond_loopback_it_needs_both_a_secret_and_callers(host):
    with pytest.raises(HilumError, match="login secret"):
        Settings(data=Path(), host=host, callers=PACS)
    with pytest.raises(HilumError, match="`caller=AET`"):
        Settings(data=Path(), host=host, secret=SECRET)
    assert not Settings(data=Path(), host=host, secret=SECRET, callers=PACS).loopback


def test_by_default_only_this_machine_is_served_and_nothing_leaves_it():
    settings = Settings(data=Path())
    assert settings.loopback and not settings.send_to and not settings.webhook


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"secret": ""}, "at least 12"),
        ({"host_names": ("hilum.example.org",)}, "login secret"),
        ({"host_names": ("https://a.example",), "secret": SECRET}, "a name alone"),
        ({"callers": (Peer("PACS", "pacs", 104),)}, "without a port"),
        ({"rules": Rules(body_parts=("CHEST;THORAX",))}, "between commas"),
        ({"rules": Rules(modalities=("CR DX",))}, "between commas"),
        ({"port": 5000, "dicom_port": 5000}, "must differ"),
        ({"tls_key": Path("key")}, "`tls_cert`"),
        ({"tls_ca": Path("ca")}, "`tls_cert`"),
        ({"results": ("pdf",)}, "capture, presentation"),
        ({"keep_days": 0}, "more than 0"),
        ({"keep_days": float("nan")}, "more than 0"),
        ({"webhook": "example.org/hook"}, "https://"),
        ({"ae_title": "A" * 17}, "1 to 16"),
    ],
)
def test_a_mistake_is_named(changes, words):
    with pytest.raises(HilumError, match=words):
        Settings(data=Path(), **changes)


def test_secrets_are_not_printed():
    assert "horse" not in repr(Settings(data=Path(), secret=SECRET, webhook="https://example.org/horse"))


def test_a_secret_file_may_be_saved_by_any_editor(tmp_path, monkeypatch):
    monkeypatch.setenv("HILUM_SECRET", "from the environment\r")
    (tmp_path / "secret").write_text(f"{SECRET}\r\n", encoding="utf-8-sig")
    assert (login_secret(tmp_path / "secret"), login_secret(None)) == (SECRET, "from the environment")


@pytest.mark.parametrize("text", ["PACS", "MY PACS@pacs.example.org", "PACS@192.0.2.1:104", "PACS@[::1]:104"])
def test_a_peer_is_written_as_it_was_given(text):
    assert str(Peer.parse(text)) == text


@pytest.mark.parametrize(
    "text",
    [
        "",
        "PACS@192.0.2.0/24",
        "PACS@192.0..2.1:104",
        "@pacs:104",
        "PACS@",
        "PACS@pacs:0",
        "PACS@pacs:70000",
        "A\\B@pacs:104",
    ],
)
def test_a_malformed_peer_is_refused(text):
    with pytest.raises(HilumError):
        Peer.parse(text)


def test_rules_skip_only_what_a_header_plainly_says():
    rules = Rules(body_parts=("chest",), views=listed(["pa, ap"]), modalities=("CR", "DX"))
    assert rules.objection("CHEST", "AP", "DX") is rules.objection(None, None, None) is None
    assert "body part is HAND" in rules.objection("HAND", "AP", "DX")
    assert "view is LL" in rules.objection("CHEST", "LL", "DX")
    assert "modality is MG" in rules.objection("CHEST", "PA", "MG")
    assert Rules().objection("HAND", "LL", "MG") is None
