"""The app behind nginx, which ends TLS, set up as the manual says."""

import re
import socket
import ssl
from contextlib import suppress
from pathlib import Path

import httpx2
from dicom_peers import HOST, certificate, free_port, running, tool
from loopback_cluster import wait_until
from web_phantoms import PASSWORD, png

MANUAL = Path(__file__).parents[3] / "docs/how-to/serve.md"


def configuration(folder, port, app):
    server = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.S)[1]
    changes = {"443": f"{HOST}:{port}", "/etc/hilum": str(folder), "http://127.0.0.1:8420": app.rstrip("/")}
    server = re.sub("|".join(changes), lambda match: changes[match[0]], server)
    scratch = " ".join(
        f"{each}_temp_path {folder};" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    process = f"daemon off; master_process off; pid {folder}/pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{process} http {{ access_log off; {scratch} {server} }}")
    return folder / "nginx.conf"


def is_listening(port):
    with suppress(OSError), socket.create_connection((HOST, port)):
        return True
    return False


def test_behind_nginx_a_user_signs_in_and_uploads_over_tls_and_is_logged_by_their_own_address(ward, serve):
    ward.enrol(Ada="reader")
    port, (cert, _) = free_port(), certificate(ward.folder, "web")
    settings = configuration(ward.folder, port, serve(host_names=("hilum.example.org",)))
    name = f"hilum.example.org:{port}"  # only in the headers
    transport = httpx2.HTTPTransport(
        verify=ssl.create_default_context(cafile=cert), local_address="127.0.0.2"
    )
    browser = {"Host": name, "Origin": f"https://{name}"}
    with (
        running([tool("nginx"), "-e", "stderr", "-c", settings], ward.folder / "nginx.log"),
        httpx2.Client(
            base_url=f"https://{HOST}:{port}",
            transport=transport,
            headers=browser,
            trust_env=False,
            timeout=60,
        ) as client,
    ):
        wait_until(lambda: is_listening(port))
        assert client.get("/api/films").status_code == 401
        assert (
            "Secure"
            in client.post("/api/login", json={"name": "Ada", "password": PASSWORD}).headers["set-cookie"]
        )
        large = png() + bytes(3_000_000)  # nginx takes 1 MB unless it is told otherwise
        assert client.post("/api/films", content=large).status_code == 201
        tag = client.get("/api/films").headers["ETag"]
        assert client.get("/api/films", headers={"If-None-Match": tag}).status_code == 304
        assert client.get("/api/films", headers={"Origin": "https://other.test"}).status_code == 403
        assert client.get("/api/films/").headers["location"] == f"https://{name}/api/films"
    assert " 127.0.0.2 POST /api/films 201 " in (ward.store.root / "access.log").read_text()
