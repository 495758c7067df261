import re
import signal
import socket
import ssl
import subprocess
from collections import Counter
from importlib.resources import files

import httpx2
import numpy as np
import pytest
from dicom_peers import (
    HOST,
    PATIENT,
    arrived,
    certificate,
    closed_port,
    film,
    free_port,
    orthanc,
    saved,
    service,
    stored,
    storescp,
    tool,
)
from loopback_cluster import wait_until
from pydicom import dcmread

import hilum


def chest(**attributes):
    """The packaged sample as a CR."""
    picture = files("hilum") / "sample/synthetic-chest.dcm"
    dataset = film(**attributes)
    dataset.set_pixel_data(np.rint(hilum.load(picture).pixels * 255).astype(np.uint8), "MONOCHROME2", 8)
    return dataset


def get(url, **options):
    return httpx2.get(url, timeout=120, trust_env=False, **options).raise_for_status()


def is_finished(url):
    metrics = get(f"{url}metrics").text
    return 'hilum_films{outcome="waiting"} 0.0' in metrics and "hilum_unsent_results 0.0" in metrics


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_a_film_goes_from_orthanc_and_back_once_and_no_log_names_its_patient(tmp_path):
    sent, pacs_port = chest(StudyDate=PATIENT), free_port()  # pydicom's warning would quote the bad date
    with (
        service(tmp_path, "--send-to", f"ORTHANC@{HOST}:{pacs_port}") as node,
        orthanc(tmp_path / "orthanc", pacs_port, node.dicom_port) as pacs,
    ):
        assert stored(pacs_port, saved(sent, tmp_path)) == 1
        wait_until(lambda: node.log.read_text().count("own results came back") == 4)
        assert stored(node.dicom_port, saved(sent, tmp_path)) == 1
        wait_until(lambda: is_finished(node.url))

        (study,) = get(f"{pacs}/studies?expand").json()
        assert study["MainDicomTags"]["StudyInstanceUID"] == sent.StudyInstanceUID
        series = get(f"{pacs}/series?expand").json()
        assert sorted(each["MainDicomTags"]["Modality"] for each in series) == ["CR", "OT", "PR", "SEG", "SR"]
        (line,) = get(f"{node.url}api/films", params={"search": PATIENT}).json()["films"]
        assert (line["name"], line["patient_id"]) == ("ORTHANC", PATIENT) and line["probability"] is not None
        assert get(f"{node.url}api/films").json()["total"] == 1
        assert not [path for path in (tmp_path / "data").rglob("*") if path.stat().st_mode & 0o077]

        with socket.create_connection((HOST, node.dicom_port)):  # an idle caller does not hold it up
            node.terminate()
            assert node.wait(120) == 0
    log = node.log.read_text() + (tmp_path / "data/access.log").read_text()
    assert "Stopped." in log and log.count("report") == 1
    assert not re.search(f"Quentin|{PATIENT}|Traceback|WARNING|ERROR", log)


def test_after_kill_9_a_restart_finishes_every_acknowledged_film(tmp_path):
    paths = [saved(each, tmp_path) for each in (chest(), *(film(0) for _ in range(20)))]
    with closed_port() as port, service(tmp_path, "--send-to", f"PACS@{HOST}:{port}") as node:
        assert stored(node.dicom_port, paths[0]) == 1
        wait_until(lambda: "cannot be reached" in node.log.read_text())
        command = [tool("storescu"), "-v", HOST, str(node.dicom_port), *paths[1:]]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as sender:
            wait_until(lambda: "Film 4 came" in node.log.read_text())
            node.kill()
            acknowledged = paths[: 1 + sender.stdout.read().count("Store Response (Success)")]

    with storescp(tmp_path / "pacs", port), service(tmp_path, "--send-to", f"PACS@{HOST}:{port}") as node:
        wait_until(lambda: is_finished(node.url))
        node.send_signal(signal.SIGINT)
        assert node.wait(120) == 0 and "Unfinished" in node.log.read_text()
    results = Counter(each.StudyInstanceUID for each in arrived(tmp_path / "pacs"))
    counts = [results[dcmread(path).StudyInstanceUID] for path in acknowledged]
    assert len(counts) >= 3 and counts == [4] + [1] * (len(counts) - 1)


def test_with_a_certificate_and_a_secret_both_ports_ask_for_them(tmp_path):
    cert, key = certificate(tmp_path, "node")
    options = ["--tls-cert", cert, "--tls-key", key, "--caller", "CR1,CR2", "--modality", "dx"]
    with service(tmp_path, *options, "--keep-days", 1e-5, HILUM_SECRET="correct horse battery") as node:
        trusting = ssl.create_default_context(cafile=cert)
        with pytest.raises(httpx2.HTTPStatusError, match="401"):
            get(f"{node.url}api/films", verify=trusting)
        get(
            f"{node.url}api/films", verify=trusting, headers={"Authorization": "Bearer correct horse battery"}
        )
        path, titles = saved(film(), tmp_path), ["-aet", "CR2", "-aec", "HILUM"]
        assert stored(node.dicom_port, path, options=titles) == 0
        assert stored(node.dicom_port, path, options=[*titles, "+tla", "+cf", cert]) == 1
        wait_until(lambda: "Deleted 1" in node.log.read_text())
    assert "skipped by the rules" in node.log.read_text() and "horse" not in node.log.read_text()


def test_a_port_in_use_and_an_unsafe_setting_get_one_plain_line(tmp_path, hilum_command, monkeypatch):
    monkeypatch.delenv("HILUM_SECRET", raising=False)
    command = ["serve", "--data", tmp_path / "data", "--dicom-port", 0, "--port"]
    unsafe = hilum_command(*command, 0, "--host-name", "hilum.example.org")
    assert unsafe.returncode == 2 and "login secret" in unsafe.stderr and not (tmp_path / "data").exists()
    with socket.create_server((HOST, 0)) as other:
        taken = hilum_command(*command, other.getsockname()[1])
    assert taken.returncode == 2 and re.fullmatch(r"hilum: .*already in use.*--port.*\n", taken.stderr)
