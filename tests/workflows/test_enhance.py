import csv
import shutil

import numpy as np
import pytest
from film.phantoms import levels, phantom, save_dicom
from PIL import Image

from hilum.errors import HilumError
from hilum.film import load, save_image
from hilum.film.enhance import ENHANCEMENTS
from hilum.workflows.enhance import enhance_batch


@pytest.fixture
def films(tmp_path):
    save_image(tmp_path / "films/ward/a.png", phantom()[::-1])
    save_dicom(tmp_path / "films/a.dcm", levels(12))
    return tmp_path / "films"


def test_the_command_writes_each_picture_and_goes_on_after_a_bad_film(hilum_command, films, tmp_path):
    (films / "0.png").touch()
    (films / "notes.txt").write_text("notes")
    result = hilum_command("enhance", "films", "--method", "local-phase", "--out", "out", cwd=tmp_path)
    assert result.returncode == 1
    assert "'films/0.png': the file is empty" in result.stderr
    assert "2 of 3 film(s); skipped 1" in result.stdout
    bad, *good = csv.DictReader((tmp_path / "out/local-phase.csv").read_text().splitlines())
    assert bad.pop("path") == str(films.resolve() / "0.png")
    assert bad == {"source": "films/0.png", "picture": "", "reason": "the file is empty"}
    assert [row["picture"] for row in good] == ["a.local-phase.png", "a-2.local-phase.png"]
    for row in good:
        expected = ENHANCEMENTS["local-phase"](load(tmp_path / row["source"]).pixels)
        np.testing.assert_allclose(Image.open(tmp_path / "out" / row["picture"]), expected * 255, atol=0.51)


def test_the_help_names_every_method(hilum_command):
    text = hilum_command("enhance", "--help").stdout
    assert all(method in text for method in ENHANCEMENTS)


def test_an_input_is_never_overwritten(films):
    shutil.copy(films / "ward/a.png", films / "a.lce.png")
    results, _ = enhance_batch([films], films, "lce")
    assert (films / "a.lce.png").read_bytes() == (films / "ward/a.png").read_bytes()
    assert len({result.picture for result in results}) == 3


@pytest.mark.parametrize("out", ["out", "."])
def test_a_second_run_does_not_enhance_the_first_s_pictures(films, out):
    for method in ("lce", "clahe", "lce"):
        results, _ = enhance_batch([films], films / out, method)
        assert [result.picture for result in results] == [f"a.{method}.png", f"a-2.{method}.png"]


def test_runs_share_a_folder_without_losing_a_picture_or_a_row(films):
    first, second = films / "a.dcm", films / "ward/a.png"
    for film in (first, second, first):
        enhance_batch([film], films, "lce")
    rows = csv.DictReader((films / "lce.csv").read_text().splitlines())
    pictures = {row["source"]: row["picture"] for row in rows}
    assert pictures == {str(first): "a.lce.png", str(second): "a-2.lce.png"}
    for source, picture in pictures.items():
        expected = ENHANCEMENTS["lce"](load(source).pixels)
        np.testing.assert_allclose(Image.open(films / picture), expected * 255, atol=0.51)
    assert len(enhance_batch([films], films, "clahe")[0]) == 2


def listed(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("together", [False, True])
def test_two_manifests_with_one_name_for_two_films_give_two_pictures(tmp_path, together):
    sites = {tmp_path / "north": phantom(), tmp_path / "south": phantom()[::-1]}
    for site, pixels in sites.items():
        save_image(site / "a.png", pixels)
        (site / "films.csv").write_text("file\na.png\n")
    north, south = (site / "films.csv" for site in sites)
    for manifests in ([north, south] if together else [north], [south], [tmp_path / "south/../south/a.png"]):
        enhance_batch(manifests, tmp_path / "out", "lce")
    for row, site in zip(listed(tmp_path / "out/lce.csv"), sites, strict=True):
        expected = ENHANCEMENTS["lce"](load(site / "a.png").pixels)
        np.testing.assert_allclose(Image.open(tmp_path / "out" / row["picture"]), expected * 255, atol=0.51)
    assert len([*(tmp_path / "out").glob("*.png")]) == 2


def test_a_list_without_paths_goes_by_source_and_keeps_its_reasons(films, tmp_path):
    out = tmp_path / "out"
    save_image(out / "a.lce.png", phantom())
    (out / "lce.csv").write_text(f"source,picture,reason\n{films / 'a.dcm'},a.lce.png,\nb.png,,it is empty\n")
    enhance_batch([films / "a.dcm"], out, "lce", overwrite=True)
    rows = [(row["picture"], row["reason"]) for row in listed(out / "lce.csv")]
    assert rows == [("", "it is empty"), ("a.lce.png", "")]


def test_a_film_that_no_longer_loads_loses_its_picture_and_the_others_keep_theirs(films, tmp_path):
    enhance_batch([films], tmp_path / "out", "lce")
    (films / "a.dcm").write_bytes(b"")
    enhance_batch([films / "a.dcm"], tmp_path / "out", "lce")
    assert [path.name for path in (tmp_path / "out").glob("*.png")] == ["a-2.lce.png"]


def test_a_folder_of_pictures_alone_can_be_enhanced_again(films, tmp_path):
    enhance_batch([films / "a.dcm"], tmp_path / "out", "remove-text")
    (result,), _ = enhance_batch([tmp_path / "out"], tmp_path / "out", "lce")
    assert result.picture == "a.remove-text.lce.png"


def test_a_users_table_is_not_replaced(films):
    (films / "lce.csv").write_text("mine")
    with pytest.raises(HilumError, match="in the way"):
        enhance_batch([films], films, "lce")
    assert (films / "lce.csv").read_text() == "mine"


def test_a_split_of_a_manifest(films):
    (films / "lce.csv").write_text("file,split\na.dcm,train\nward/a.png,val\n")
    results, _ = enhance_batch([films / "lce.csv"], films / "out", "lce", split="val")
    assert [result.source for result in results] == ["ward/a.png"]
    with pytest.raises(HilumError, match="is an input"):
        enhance_batch([films / "lce.csv"], films, "lce")


def test_an_unknown_method_lists_the_known_ones(films):
    with pytest.raises(HilumError, match=r"no method 'sharp'.*unsharp"):
        enhance_batch([films], films / "out", "sharp")
