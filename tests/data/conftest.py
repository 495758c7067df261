import numpy as np
import pytest
from PIL import Image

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
