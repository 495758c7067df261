import json

import pytest
from audit_phantoms import manifest_of
from drawn_models import write_chest_model
from evaluation.scoring_phantoms import REFUSED, cohort, manifest, readings, said

from hilum import Reader
from hilum.data import read_manifest
from hilum.evaluation import evaluate
from hilum.vocabulary import FINDINGS


def save(path, findings):
    path.write_text("\n".join(reading.to_json() for reading in readings(findings)))
    return path


def test_one_run_compares_studies_and_writes_what_python_gives(tmp_path, hilum_command):
    rows, findings = cohort(45, types=("ggo", "consolidation"))
    truth = manifest(tmp_path, rows)
    first, second = (
        save(tmp_path / "a.jsonl", [REFUSED, *findings[1:]]),
        save(tmp_path / "b.jsonl", cohort(45, 1)[1]),
    )
    rated = [
        {"file": f"{n}.png", "rater": who, "rating": n % k}
        for who, k in (("A", 3), ("B", 4))
        for n in range(30)
    ]
    ratings = manifest(tmp_path, rated, "ratings.csv").path
    options = ["--compare", second, "--ratings", ratings, "--resamples", 100, "--lesion-threshold", 0.3]
    result = hilum_command("evaluate", first, "--truth", truth.path, "--out", tmp_path / "out", *options)
    assert result.returncode == 0, result.stderr
    record = json.loads((tmp_path / "out/evaluation.json").read_text())
    expected = evaluate(first, truth, resamples=100, lesion_threshold=0.3)
    assert record["figures"] == expected.overall.to_dict()["figures"]
    assert record["not_read"] == {"unsuitable": ["0.png"], "error": [], "missing": []}
    assert 0 < record["comparison"]["figures"]["pneumonia.auc"]["p"] <= 1
    assert len(record["study"]["agreement"]) == 3
    page, auc = (tmp_path / "out/evaluation.html").read_text(), expected.overall.figures["pneumonia.auc"]
    for text in (result.stdout, page):
        for words in (f"{auc.low:.3f} to {auc.high:.3f}", "1 refused", "By source", "The model", "A and B"):
            assert words in text
        assert "target." not in text
    assert all(f"<h3>{plot}</h3>" in page for plot in ("ROC", "Calibration", "Precision and recall", "FROC"))


def test_a_users_file_in_the_way_is_kept_unless_told_otherwise(tmp_path, hilum_command):
    found, truth = save(tmp_path / "r.jsonl", [said(0.9)]), manifest(tmp_path, [{"pneumonia": 1}]).path
    command, page = ("evaluate", found, "--truth", truth, "--out", tmp_path), tmp_path / "evaluation.html"
    page.write_text("mine")
    assert "--overwrite" in hilum_command(*command).stderr
    assert page.read_text() == "mine"
    assert [hilum_command(*command, *more).returncode for more in (["--overwrite"], [])] == [0, 0]


def test_many_findings_take_a_line_each(tmp_path, hilum_command):
    truth = manifest_of(tmp_path, [dict.fromkeys([*FINDINGS, "chest_drain"], n % 2) for n in range(4)])
    reader = Reader(write_chest_model(tmp_path / "model"))
    (tmp_path / "r.jsonl").write_text(
        "\n".join(reader.read(row.path).to_json() for row in read_manifest(truth))
    )
    result = hilum_command(
        "evaluate", tmp_path / "r.jsonl", "--truth", truth, "--out", tmp_path, "--worst", 1
    )
    lines = [line.split() for line in result.stdout.splitlines()]
    assert ["Pneumothorax", "2", "2", "0.500", "1.000", "0.000", "0.500", "1.000"] in lines
    assert len(lines) < 45
    hilum_command("read", truth, "--model", tmp_path / "model", "--format", "csv", "--out", tmp_path / "read")
    whole, table = (
        evaluate(tmp_path / f"read/readings.{kind}", truth, resamples=0) for kind in ("jsonl", "csv")
    )
    assert table.findings == whole.findings
    assert table.overall.values.items() <= whole.overall.values.items()
    assert "<summary>Chest drain missed" in (tmp_path / "evaluation.html").read_text()


def test_several_readings_are_folds(tmp_path, hilum_command):
    rows, findings = cohort(30)
    folds = save(tmp_path / "1.jsonl", findings[:15]), save(tmp_path / "2.jsonl", [None] * 15 + findings[15:])
    result = hilum_command("evaluate", *folds, "--truth", manifest(tmp_path, rows).path, "--resamples", 0)
    assert "Over the folds" in result.stdout
    assert "30 read" in result.stdout


def test_the_worst_real_films_are_pictured_unless_none_is_asked_for(tmp_path, shared, hilum_command):
    truth = read_manifest(shared / "films/films.csv")
    found = save(tmp_path / "readings.jsonl", [said(0.1) | {"source": str(row.path)} for row in truth])
    for worst in (3, 0):
        hilum_command("evaluate", found, "--truth", truth.path, "--out", tmp_path, "--worst", worst)
        assert (tmp_path / "evaluation.html").read_text().count("data:image/jpeg") == worst


def test_users_text_stays_text_and_no_patient_id_is_written(tmp_path, hilum_command):
    rows = [{"source": source, "patient": "Doe-1234", "pneumonia": 1} for source in ("<i>[red]x", "\x1b[2Jy")]
    found = save(tmp_path / "readings.jsonl", [said(0.1) | {"model": "<i>m"}] * 2)
    result = hilum_command("evaluate", found, "--truth", manifest(tmp_path, rows).path, "--out", tmp_path)
    page, record = ((tmp_path / f"evaluation.{kind}").read_text() for kind in ("html", "json"))
    assert "<i>[red]x" in result.stdout
    assert "\x1b" not in result.stdout
    assert "&lt;i&gt;[red]x" in page
    assert "<i>" not in page
    assert "doe-1234" not in (result.stdout + page + record).lower()


@pytest.mark.parametrize(
    ("name", "text", "options", "cause"),
    [
        ("readings.jsonl", '{"source": "0.png"', [], "line 1"),
        ("readings.jsonl", "", [], "no reading"),
        ("readings.jsonl", '{"source": "0.png", "classes": {"grade": {"typical": 71}}}', [], "from 0 to 1"),
        (
            "readings.jsonl",
            '{"source": "0.png", "lesions": [{"box": [50, 50, 20, 20], "score": 1}]}',
            [],
            "corners",
        ),
        ("readings.jsonl", "", ["--where", "siim"], "source=siim"),
        ("readings.jsonl", "", ["--target", "triage=covid"], "--target needs --ratings"),
        ("readings.jsonl", "", ["--compare-threshold", "0.3"], "needs --compare"),
        ("evaluation.json", '{"source": "0.png"}', [], "is an input"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, hilum_command, name, text, options, cause):
    (tmp_path / name).write_text(text)
    truth = manifest(tmp_path, [{"pneumonia": 1}]).path
    result = hilum_command("evaluate", tmp_path / name, "--truth", truth, "--out", tmp_path, *options)
    assert result.returncode == 2
    assert cause in result.stderr
    assert (tmp_path / name).read_text() == text
    assert not (tmp_path / "evaluation.html").exists()


def test_a_target_that_the_readings_lack_is_pointed_out(tmp_path, hilum_command):
    truth = manifest(tmp_path, [{"pneumonia": 1, "triage": triage} for triage in ("covid", "other")]).path
    ratings = manifest(tmp_path, [{"rater": "A", "rating": rating} for rating in (4, 3)], "ratings.csv").path
    command = "evaluate", save(tmp_path / "r.jsonl", [said(0.9)] * 2), "--truth", truth, "--ratings", ratings
    assert "The readings give no triage" in hilum_command(*command, "--target", "triage=covid").stdout
    assert "The readings give no" not in hilum_command(*command).stdout
