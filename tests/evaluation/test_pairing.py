import pytest
from evaluation.scoring_phantoms import manifest, readings, said

from hilum import HilumError
from hilum.evaluation import evaluate

ROWS = [{"file": "a/1.png", "pneumonia": 1}, {"file": "b/1.png", "pneumonia": 0}]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("a", "b"):
        (tmp_path / "data" / name).mkdir(parents=True)
        (tmp_path / "data" / name / "1.png").write_text(name)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "data"


def score(truth, *sources, **options):
    found = readings(said(0.9 - 0.8 * (n % 2)) | {"source": str(name)} for n, name in enumerate(sources))
    return evaluate(found, truth, resamples=0, **options)


@pytest.mark.parametrize(
    ("pattern", "loose"),
    [
        ("{}/1.png", False),
        (".\\{}\\1.png", False),
        ("data/{}/1.png", False),
        ("HOME/{}/1.png", False),
        ("link/{}/1.png", False),
        ("../../data/{}/1.png", True),
        ("/mnt/copy/{}/1.png", True),
        ("D:\\films\\{}\\1.png", True),
    ],
)
def test_a_reading_finds_its_film_however_it_was_read(folder, pattern, loose):
    (folder.parent / "link").symlink_to(folder)
    sources = [pattern.format(name).replace("HOME", str(folder)) for name in "ab"]
    result = score(manifest(folder, ROWS), *sources)
    assert result.overall.values["pneumonia.accuracy"] == 1
    assert any("end of the path" in note for note in result.notes) == loose


def test_a_name_that_fits_two_films_is_an_error_even_across_splits(folder):
    truth = manifest(folder, [ROWS[0] | {"split": "test"}, ROWS[1] | {"split": "train"}])
    with pytest.raises(HilumError, match=r"could be of 2 films, such as a/1\.png and b/1\.png"):
        score(truth, "1.png", split="test")


def test_another_film_of_the_same_name_is_not_taken_for_it(folder):
    truth = manifest(folder / "a", [{"file": "1.png", "pneumonia": 1}])
    with pytest.raises(HilumError, match="no reading is of a film"):
        score(truth, "data/b/1.png")
    result = score(truth, "data/a/1.png", "/elsewhere/1.png", "2.png")
    assert result.overall.values["pneumonia.sensitivity"] == 1
    assert "not in the manifest: 2 films" in result.notes[0]


def test_two_readings_of_a_film_must_agree(folder):
    truth = manifest(folder, ROWS)
    assert score(truth, "a/1.png", "b/1.png", "a/1.png").overall.counts["ok"] == 2
    with pytest.raises(HilumError, match="two readings that differ"):
        score(truth, "a/1.png", "data/a/1.png")


@pytest.mark.parametrize("names", [("é.png", "e\u0301.png"), ("e\u0301.png", "é.png")])
def test_an_accent_matches_as_macos_stores_it(folder, names):
    result = score(manifest(folder, [{"file": names[0], "pneumonia": 1}, ROWS[1]]), names[1], "b/1.png")
    assert result.overall.counts["ok"] == 2
