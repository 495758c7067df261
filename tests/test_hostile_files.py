"""Seeded mutants of real files, and one case of each kind of fault that fuzzing or review has found."""

import gzip
import json
import tracemalloc
import warnings
import zlib

import mutations
import numpy as np
import pydicom
import pytest
from PIL import Image, ImageDraw

from hilum import HilumError, load
from hilum.data import read_manifest
from hilum.data.formats.outline import draw_mask, polygons
from hilum.data.header import summarise_header
from hilum.data.importing import import_labels
from hilum.film import FilmError


@pytest.fixture(scope="module")
def films(shared, tmp_path_factory):
    with warnings.catch_warnings(action="ignore"):
        return mutations.write_films(shared, tmp_path_factory.mktemp("specimens") / "films")


def peak_memory(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_mutant_film_loads_validly_or_gives_a_plain_reason(films, tmp_path):
    assert all(load(film).pixels.shape == (80, 72) for film in films)
    loaded = [mutations.try_film(film, seed, tmp_path) for film in films for seed in range(10)]
    assert 0.1 < np.mean(loaded) < 0.9


def test_mutant_labels_give_a_valid_manifest_or_a_plain_reason(shared, tmp_path):
    specimens = mutations.write_labels(shared, tmp_path / "specimens")
    imported = [mutations.try_labels(each, seed, tmp_path) for each in specimens for seed in range(6)]
    assert 0.1 < np.mean(imported) < 0.9


def coco(segmentation, name="opacity"):
    annotation = {"image_id": 1, "category_id": 1, "bbox": [1, 1, 5, 5], "segmentation": segmentation}
    images, categories = [{"id": 1, "file_name": "a.png"}], [{"id": 1, "name": name}]
    return json.dumps({"images": images, "annotations": [annotation], "categories": categories})


def via(filename="a.png", **shape):
    return json.dumps({"a": {"filename": filename, "regions": [{"shape_attributes": shape}] * bool(shape)}})


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
HOSTILE = {
    "far.json": (coco([[0, 0, 1e308, 0, -1e308, 1e308]]), "far beyond"),
    "fractions.json": (coco({"size": [2, 2], "counts": [1.5, 2.5]}), "whole numbers"),
    "endless-run.json": (coco({"size": [2, 2], "counts": "o" * 10**6}), "COCO's code"),
    "surrogate.json": (coco(None, "\ud800"), "not valid JSON"),
    "nameless.json": (via({}), "filename is not text"),
    "circle.json": (via(name="circle", cx=1, cy=1, r=float("inf")), "far beyond"),
    "deep.yaml": ("names:\n" + "- " * 3000, "does not list"),
    "laughs.yaml": (LAUGHS + "names: [*a60]", "name is a list"),
    "null.csv": ("file\na\0.png", "null character"),
    "deep.csv": (
        "filename,file_attributes,region_shape_attributes,region_attributes\na," + "[" * 3000,
        "JSON",
    ),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_labels_are_refused_with_their_cause(tmp_path, name):
    text, cause = HOSTILE[name]
    Image.new("L", (20, 20)).save(tmp_path / "a.png")
    (tmp_path / name).write_text(text)
    with pytest.raises(HilumError, match=cause):
        import_labels([tmp_path / name], tmp_path / "out/films.csv")


def test_a_table_that_inflates_to_one_endless_line_is_refused(tmp_path):
    (tmp_path / "films.csv.gz").write_bytes(gzip.compress(b"a" * 2**20) * 4000)
    with pytest.raises(HilumError, match="no table"):
        read_manifest(tmp_path / "films.csv.gz")


def test_a_deflated_film_is_inflated_only_as_far_as_its_header_warrants(films, tmp_path):
    data = next(film for film in films if film.name == "deflated.dcm").read_bytes()
    start = 144 + int.from_bytes(data[140:144], "little")
    header = zlib.decompress(data[start:], -15).rpartition(b"\xe0\x7f\x10\x00")[0]
    deflater = zlib.compressobj(wbits=-15)
    endless = b"\xe0\x7f\x10\x00OW\0\0" + (2**31).to_bytes(4, "little")
    body = deflater.compress(header + endless) + deflater.flush(zlib.Z_FULL_FLUSH)
    megabyte = deflater.compress(bytes(2**20)) + deflater.flush(zlib.Z_FULL_FLUSH)
    (bomb := tmp_path / "bomb.dcm").write_bytes(data[:start] + body + megabyte * 2048 + deflater.flush())

    def open_it():
        summarise_header(bomb)
        with warnings.catch_warnings(action="ignore"), pytest.raises(FilmError):
            load(bomb)

    assert peak_memory(open_it) < 200e6


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("keyword", ["RescaleSlope", "RescaleIntercept", "WindowCenter"])
def test_a_number_that_would_overflow_counts_as_absent(films, tmp_path, keyword):
    dataset = pydicom.dcmread(next(film for film in films if film.name == "RG1_J2KI.dcm"))
    for name, value in (("absent", None), ("huge", "1e308")):
        setattr(dataset, keyword, value)
        dataset.save_as(tmp_path / name)
    assert np.array_equal(load(tmp_path / "huge").pixels, load(tmp_path / "absent").pixels)


def test_a_polygon_of_very_many_points_is_drawn_in_little_memory():
    angles = np.linspace(0, 2 * np.pi, 100_000)
    circle = polygons([np.column_stack([np.cos(angles), np.sin(angles)]) * 450 + 500])
    masks = []
    assert peak_memory(lambda: masks.append(draw_mask([circle], (1000, 1000), (1, 1)))) < 30e6
    ImageDraw.Draw(expected := Image.new("1", (1000, 1000))).ellipse((50, 50, 949, 949), fill=1)
    assert (masks[0] != np.array(expected)).mean() < 0.002
