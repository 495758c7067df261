"""Real DICOM peers and `hilum serve` itself, each started on loopback, and small films to send them."""

import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from itertools import count
from pathlib import Path
from select import select
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

import mishaps
import numpy as np
import pytest
import requests
from loopback_cluster import wait_until
from pydicom import Dataset, dcmread, uid
from read_phantoms import PhantomReader

HOST = "127.0.0.1"
NAME, PATIENT = "Zyxwöv^Quentin", "MRN-77310455"
NO_DELAY = os.environ | {"TCP_NODELAY": "1"}  # or DCMTK, also within Orthanc, waits 40 ms on each message
CRASHES, RAISES = 101, 102  # the widths of films that `HarmfulReader` cannot bear


def tool(name):
    """A program of DCMTK or Orthanc. pynetdicom installs namesakes of DCMTK's beside Python."""
    for folder in [*os.get_exec_path(), "/usr/sbin"]:
        if (path := shutil.which(name, path=folder)) and Path(folder) != Path(sys.executable).parent:
            with Path(path).open("rb") as program:
                if b"python" not in program.readline(200):
                    return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


def scu(name, port, *files, options=()):
    """Run one of DCMTK's clients, and return what it printed, with its exit status."""
    command = [tool(name), "-v", *map(str, options), HOST, str(port), *map(str, files)]
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )


def stored(port, *files, options=()):
    """How many of the files the node acknowledged."""
    return scu("storescu", port, *files, options=("-R", *options)).stdout.count("Store Response (Success)")


@contextmanager
def closed_port():
    """A port on which nothing can listen until the block ends."""
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield held.getsockname()[1]


def free_port():
    with closed_port() as port:
        return port


@contextmanager
def running(command, log, **options):
    with log.open("wb") as file:
        process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def _wait_for_line(process, log, text):
    wait_until(lambda: text in log.read_text() or process.poll() is not None)
    assert process.poll() is None, log.read_text()


@contextmanager
def storescp(folder, port, *options):
    """DCMTK's receiver, which keeps every object that arrives, even twice. It may not be listening yet."""
    folder.mkdir(exist_ok=True)
    command = [tool("storescp"), "-od", folder, "+uf", *options, port]
    with running(command, folder.with_suffix(".log"), env=NO_DELAY):
        yield


def arrived(folder):
    return [dcmread(path) for path in sorted(folder.iterdir())]


@contextmanager
def orthanc_pacs(folder, dicom_port, environment=NO_DELAY, **settings):
    """Orthanc, with DICOMweb under `/dicom-web`. Yields its web address."""
    plugin = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
    if not plugin.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("orthanc-dicomweb is not installed")
    folder.mkdir(exist_ok=True)
    configuration = {
        "StorageDirectory": str(folder / "storage"),
        "SyncStorageArea": False,
        "HttpPort": free_port(),
        "RemoteAccessAllowed": False,
        "DicomAet": "ORTHANC",
        "DicomPort": dicom_port,
        "DicomAlwaysAllowStore": False,
        "DicomCheckModalityHost": True,
        "HttpThreadsCount": 8,
        "Plugins": [str(plugin)],
    } | settings
    (folder / "orthanc.json").write_text(json.dumps(configuration))
    with running([tool("Orthanc"), folder / "orthanc.json"], folder / "log", env=environment) as process:
        _wait_for_line(process, folder / "log", "Orthanc has started")
        yield f"http://{HOST}:{configuration['HttpPort']}"


def orthanc(folder, dicom_port, node_port):
    """A PACS that forwards to the node all that it is given, results included. Yields its web address."""
    folder.mkdir()
    (folder / "forward.lua").write_text("function OnStoredInstance(id) SendToModality(id, 'hilum') end")
    known = {"hilum": ["HILUM", HOST, node_port], "scu": ["STORESCU", HOST, node_port]}
    return orthanc_pacs(folder, dicom_port, DicomModalities=known, LuaScripts=[str(folder / "forward.lua")])


def upload(url, films):
    """Put films into the Orthanc at `url`."""
    with requests.Session() as session:
        for each in films:
            session.post(f"{url}/instances", content(each).read()).raise_for_status()


@contextmanager
def dcmqrscp(folder, films, move_port):
    """DCMTK's archive, whose title is `DCMTK`, with these films. Yields its port."""
    folder.mkdir()
    subprocess.run([tool("dcmqridx"), folder, *(saved(each, folder) for each in films)], check=True)
    port, configuration = free_port(), folder / "archive.cfg"
    configuration.write_text(
        f"NetworkTCPPort = {port}\nMaxPDUSize = 131072\nMaxAssociations = 16\n"
        f"HostTable BEGIN\nhilum = (HILUM, {HOST}, {move_port})\nHostTable END\n"
        "VendorTable BEGIN\nVendorTable END\n"
        f"AETable BEGIN\nDCMTK {folder} R (500, 1024mb) ANY\nAETable END\n"
    )
    with running([tool("dcmqrscp"), "-c", configuration], folder / "log", env=NO_DELAY):
        wait_until(lambda: scu("echoscu", port, options=["-aec", "DCMTK"]).returncode == 0)
        yield port


@contextmanager
def relay(port, allowance):
    """Yields a port that leads to `port`. `allowance(number)` gives the bytes that connection `number` may
    bring back before its line drops.
    """
    numbers = count()

    class Handler(BaseRequestHandler):
        def handle(self):
            left = allowance(next(numbers))
            with socket.create_connection((HOST, port)) as far, suppress(OSError):
                ends = {self.request: far, far: self.request}
                for end in ends:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while data := (end := select(list(ends), [], [])[0][0]).recv(4096):
                    if (left := left - len(data) * (end is far)) < 0:
                        return
                    ends[end].sendall(data)

    with ThreadingTCPServer((HOST, 0), Handler) as server:
        server.daemon_threads = True
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@contextmanager
def web_server(answer, tls=None):
    """Yields the address of a server whose `answer(request, body)` gives a status, headers and a body.

    If it gives None, the line is dropped.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = b""
            while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
                body += self.rfile.read(size + 2)[:-2]
            body += self.rfile.read(2 if body else int(self.headers["Content-Length"] or 0))
            if answered := answer(self, body):
                self.send_response(answered[0])
                for header in answered[1].items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answered[2])

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        if tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http{'s' * bool(tls)}://{HOST}:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def service(folder, *options, **environment):
    """`hilum serve` on free ports. The process is given `url`, `dicom_port` and the path of its `log`."""
    log = folder / "serve.log"
    command = [sys.executable, "-m", "hilum", "serve", "--data", folder / "data", "--workers", 1]
    command += ["--port", 0, "--dicom-port", 0, "--min-free", 0, *options]
    ours = {name: value for name, value in os.environ.items() if not name.startswith("HILUM_")}
    with running(command, log, env=ours | environment) as process:
        _wait_for_line(process, log, "Ready.")
        process.log, process.url = log, re.search(r"https?://\S+", log.read_text())[0]
        process.dicom_port = int(re.search(r"DICOM node .*:(\d+)", log.read_text())[1])
        yield process


def certificate(folder, name):
    """A self-signed certificate for loopback, and its key."""
    cert, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = [tool("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
    command += ["-addext", f"subjectAltName=IP:{HOST}", "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key


def film(probability=0.9, width=100, **attributes):
    """A small CR to which `PhantomReader` gives this probability; 0 is unsuitable."""
    pixels = np.full((80, width), round(250 * probability), np.uint8)
    pixels[0, :2] = 0, 250
    dataset = Dataset()
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8)
    dataset.SpecificCharacterSet, dataset.PatientName, dataset.PatientID = "ISO_IR 192", NAME, PATIENT
    dataset.SOPClassUID, dataset.Modality = uid.ComputedRadiographyImageStorage, "CR"
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    dataset.update(attributes)
    return dataset


def saved(dataset, folder):
    path = folder / f"film-{len(list(folder.iterdir()))}.dcm"
    dataset.save_as(path, enforce_file_format=True)
    return path


def content(dataset):
    dataset.save_as(file := BytesIO(), enforce_file_format=True)
    file.seek(0)
    return file


class HarmfulReader(PhantomReader):
    def read(self, path, **known):
        reading = super().read(path)
        if reading.width == CRASHES:
            mishaps.suffer("segfault")
        if reading.width == RAISES:
            raise KeyError(NAME)
        return reading


def start_harmful_reader(models):
    return HarmfulReader()
