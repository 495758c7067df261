import json

import numpy as np
from audit_phantoms import manifest_of, textured

from hilum.data import read_manifest

MARKUP = "<img src=x>[bold]{{1}}.png"


def test_a_leak_exits_1_and_names_the_files_but_not_the_patient(tmp_path, hilum_command):
    rows = [
        {"file": MARKUP, "pixels": textured(100), "split": "train"},
        {"file": "crop.jpg", "pixels": textured(100)[12:, :-9], "split": "test"},
        {"file": "monday.png", "patient": "Jane Roe", "split": "train", "boxes": "[[100, 9, 5000, 80]]"},
        {"file": "friday.png", "patient": "Jane Roe", "split": "val"},
        {"file": "black.png", "pixels": np.zeros((1, 900), np.uint8), "split": "val"},
    ]
    manifest = manifest_of(tmp_path, rows)
    (tmp_path / "friday.png").unlink()
    result = hilum_command("data", "audit", manifest, "--out", tmp_path / "out")
    page, record = ((tmp_path / "out" / name).read_text() for name in ("audit.html", "audit.json"))
    assert result.returncode == 1
    assert f"one film: {MARKUP} (train), crop.jpg (test)" in result.stdout
    assert "one patient: monday.png (train), friday.png (val)" in result.stdout
    assert [leak["kind"] for leak in json.loads(record)["leaks"]] == ["film", "patient"]
    assert "<img src=x>" not in page
    assert "&lt;img src=x&gt;[bold]{{1}}.png" in page
    assert page.count("data:image/jpeg") == 7  # three of leaks, two of copies, the blank film and the box
    assert "jane" not in (result.stdout + result.stderr + record).lower()
    assert "Jane Roe" not in page
    mended = read_manifest(tmp_path / "out" / "without-leaks.csv")
    assert [row.path.name for row in mended] == ["crop.jpg", "friday.png", "black.png"]


def test_a_confounded_label_is_reported_and_exits_0(tmp_path, hilum_command):
    rows = [
        {"pixels": textured(n) // (1 + n % 2), "source": "ab"[n % 2], "triage": ["covid", "normal"][n % 2]}
        | {"pneumonia": n // 2 % 2, "split": "test" if n < 8 else "train"}
        for n in range(40)
    ]
    result = hilum_command("data", "audit", manifest_of(tmp_path, rows), "--out", tmp_path)
    record = json.loads((tmp_path / "audit.json").read_text())
    assert result.returncode == 0
    assert record["confounded"] == {"triage": ["source", "blanked lungs"]}
    assert record["labels"]["triage"]["by_source"] == {"a": {"covid": 20}, "b": {"normal": 20}}
    assert "confounded: triage (by source, blanked lungs)" in result.stdout
    assert (tmp_path / "audit.html").read_text().count('alt="A film without its lungs"') == 12


def test_a_clean_audit_removes_an_old_mended_manifest_unless_that_is_what_it_audits(tmp_path, hilum_command):
    def audit(manifest):
        return hilum_command("data", "audit", manifest, "--out", tmp_path / "out")

    rows, mended = (
        [{"patient": "p", "split": "train"}, {"patient": "p", "split": "test"}],
        tmp_path / "out/without-leaks.csv",
    )
    assert audit(manifest_of(tmp_path, rows)).returncode == 1
    assert (audit(mended).returncode, mended.exists()) == (0, True)
    assert (audit(manifest_of(tmp_path, rows[:1])).returncode, mended.exists()) == (0, False)
    mended.write_text("mine")
    assert "--overwrite" in audit(manifest_of(tmp_path, rows)).stderr
    assert mended.read_text() == "mine"


def test_an_audit_that_could_open_no_film_does_not_pass(tmp_path, hilum_command):
    (tmp_path / "films.csv").write_text("file,split\na.png,train\nb.png,test\n")
    result = hilum_command("data", "audit", tmp_path / "films.csv", "--out", tmp_path)
    assert result.returncode == 2
    assert "could be opened" in result.stderr


def test_an_out_that_is_a_file_is_refused_and_kept(tmp_path, hilum_command):
    manifest = manifest_of(tmp_path, [{}])
    before = manifest.read_bytes()
    result = hilum_command("data", "audit", manifest, "--out", manifest)
    assert (result.returncode, manifest.read_bytes()) == (2, before)
    assert "need a folder" in result.stderr
