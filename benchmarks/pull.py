"""Time `hilum pull` against DCMTK's getscu, from one Orthanc on loopback.

    python benchmarks/pull.py [--films 1000] [--side 1024] [--no-delay] [--only TEXT]

Each film is a study of its own, and all lie in one year. Both sides are whole processes that start from the
dates alone. For getscu that means findscu first, and then either a getscu for each study, or one for each
list of 500 studies, which is its quickest way. Orthanc and DCMTK run as they come; `--no-delay` gives both
TCP_NODELAY=1, which spares them a wait on each message.
"""

import argparse
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from dicom_peers import HOST, NO_DELAY, film, free_port, orthanc_pacs, tool, upload

DATES = "20240101-20241231"


def films(count, side):
    pixels = np.random.default_rng(0).integers(4096, size=(side, side), dtype=np.uint16)
    for number in range(count):
        day = date(2024, 1, 1) + timedelta(number % 366)
        each = film(
            PatientID=f"P{number}", StudyDate=f"{day:%Y%m%d}", StudyTime="0930", BodyPartExamined="CHEST"
        )
        each.set_pixel_data(pixels, "MONOCHROME2", 12)
        yield each


def with_getscu(port, out, at_once, environment):
    (out / "films").mkdir(parents=True)
    peer = ["-S", "-aet", "HILUM", "-aec", "ORTHANC", "-k", "QueryRetrieveLevel=STUDY", HOST, str(port)]
    run = partial(
        subprocess.run, check=True, env=environment, capture_output=True, text=True, errors="replace"
    )
    found = run([tool("findscu"), "-k", "StudyInstanceUID", "-k", f"StudyDate={DATES}", *peer]).stderr
    studies = re.findall(r"\(0020,000d\) UI \[([\d.]+)", found)
    get = [tool("getscu"), "-pdu", "131072", "+B", "-od", out / "films"]
    for first in range(0, len(studies), at_once):
        run([*get, "-k", "StudyInstanceUID=" + "\\".join(studies[first : first + at_once]), *peer])


def with_hilum(source, out, *options):
    command = [
        sys.executable,
        "-m",
        "hilum",
        "pull",
        "--from",
        source,
        "--dates",
        DATES,
        "--out",
        out,
        *options,
    ]
    subprocess.run(command, check=True, capture_output=True)


def children_cpu():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--films", type=int, default=1000)
    parser.add_argument("--side", type=int, default=1024, help="of each film, in 16-bit pixels")
    parser.add_argument("--no-delay", action="store_true")
    parser.add_argument("--only", default="", help="a regular expression for the names of the ways to time")
    options = parser.parse_args()
    port, move = free_port(), free_port()
    node = f"ORTHANC@{HOST}:{port}"
    environment = {
        name: value for name, value in NO_DELAY.items() if options.no_delay or name != "TCP_NODELAY"
    }
    known = {"hilum": ["HILUM", HOST, move]}
    with (
        tempfile.TemporaryDirectory() as folder,
        orthanc_pacs(Path(folder, "pacs"), port, environment, DicomModalities=known) as url,
    ):
        upload(url, films(options.films, options.side))
        out = Path(folder, "out")
        ways = {
            "getscu, for each study": lambda: with_getscu(port, out, 1, environment),
            "getscu, 500 at once": lambda: with_getscu(port, out, 500, environment),
            "hilum, C-GET": lambda: with_hilum(node, out),
            "hilum, C-MOVE": lambda: with_hilum(node, out, "--move", str(move)),
            "hilum, DICOMweb": lambda: with_hilum(f"{url}/dicom-web", out),
        }
        for name, run in ways.items():
            if not re.search(options.only, name):
                continue
            start, cpu = time.perf_counter(), children_cpu()
            run()
            seconds, cpu = time.perf_counter() - start, children_cpu() - cpu
            got = len(list((out / "films").iterdir()))
            print(f"{name:<26}{seconds:7.1f} s, {cpu:6.1f} s of the client's CPU, {got} films", flush=True)
            shutil.rmtree(out)


if __name__ == "__main__":
    main()
