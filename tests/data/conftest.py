import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from hilum.data import read_manifest
from hilum.data.importing import ImportOptions, import_labels


@pytest.fixture
def picture(tmp_path):
    """Write a grey picture of a given size under the test's folder."""

    def write(name, width=100, height=80, value=90):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.full((height, width), value, np.uint8)).save(path)
        return path

    return write


@pytest.fixture
def dicom(tmp_path):
    """Write a small DICOM film with these attributes under the test's folder."""

    def write(name, **attributes):
        film = Dataset()
        film.file_meta = FileMetaDataset()
        film.SOPClassUID = uid.DigitalXRayImageStorageForPresentation
        film.set_pixel_data(np.arange(8000, dtype=np.uint16).reshape(80, 100), "MONOCHROME2", 16)
        film.update(attributes)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        film.save_as(tmp_path / name, enforce_file_format=True)
        return tmp_path / name

    return write


@pytest.fixture
def text_file(tmp_path):
    def write(name, *lines):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return path

    return write


@pytest.fixture
def imported(tmp_path):
    """Import sources, and give the manifest's rows and the notes as one text."""

    def run(*sources, **options):
        outcome = import_labels(sources, tmp_path / "imported/films.csv", ImportOptions(**options))
        return read_manifest(outcome.files[0]).rows, "\n".join(outcome.notes)

    return run
