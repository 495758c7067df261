import re
import subprocess

import numpy as np
import pytest
from film.phantoms import levels, save_dicom
from PIL import Image
from read_phantoms import phantom_reading

from hilum.film import load
from hilum.report.dicom import dicom_results


@pytest.fixture
def film_file(tmp_path):
    """Save a DX film of 70 by 48 pixels that has little more than its UIDs."""

    def save(values=None, **attributes):
        uids = {"StudyInstanceUID": "1.2.1", "SeriesInstanceUID": "1.2.2", "PatientID": "P1"}
        path = tmp_path / "film.dcm"
        return save_dicom(path, levels(12) if values is None else values, **uids | attributes)

    return save


@pytest.fixture
def saved_results(tmp_path):
    """The files of a film's results by modality, or by `film` for its copy, for a phantom reading."""

    def save(source, reading=None, **changes):
        if reading is None:
            film = load(source)
            reading = phantom_reading(width=film.width, height=film.height, film=film, **changes)
        paths = {}
        for result in dicom_results(source, reading):
            kind = "film" if result.SeriesNumber == 1 else result.Modality
            paths[kind] = tmp_path / f"result-{kind}.dcm"
            result.save_as(paths[kind], enforce_file_format=True)
        return paths

    return save


@pytest.fixture(scope="session")
def tool():
    """Run a program of DCMTK or dicom3tools, and give all that it printed."""

    def run(*command, check=True):
        done = subprocess.run([*map(str, command)], capture_output=True, check=check)
        return (done.stdout + done.stderr).decode(errors="replace")

    return run


@pytest.fixture(scope="session")
def faults(tool):
    """What dciodvfy holds against a file, and DCMTK against a report or a greyscale presentation state."""

    def check(path):
        verdict = tool("dciodvfy", path, check=False)
        found = [line for line in verdict.splitlines() if line.startswith(("Error", "Abort"))]
        if "ComprehensiveSR" in verdict:
            found += re.findall(r"^[EW]: (?!The VR checker does not support).*", tool("dsrdump", path), re.M)
        if "GrayscaleSoftcopy" in verdict and "Test passed" not in (said := tool("dcmpschk", path)):
            found.append(said)
        return found

    return check


@pytest.fixture
def rendered(tool, tmp_path):
    """A film as DCMTK shows it under a presentation state, from 0 to 1."""

    def render(film, state):
        tool("dcmp2pgm", "-p", state, film, tmp_path / "shown.pgm")
        return np.array(Image.open(tmp_path / "shown.pgm")) / 255

    return render
