"""What hilum 0.4.0 stored opens whole. `make_0_4_0.py` made the files. The service tests its own store."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import hilum
from hilum.data import Box, read_manifest, write_manifest
from hilum.film import load_mask
from hilum.model.card import load_card
from hilum.reading.orientation import Orientation
from hilum.reading.reading import load_readings

STORED = Path(__file__).parent / "0.4.0"


def lines_of(path):
    return list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))


def lost(old, new, path=""):
    """The places where `new` lacks a value of `old`, or has another. It may have further keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [place for key in old for place in lost(old[key], new.get(key, "absent"), f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [
            place
            for n, pair in enumerate(zip(old, new, strict=True))
            for place in lost(*pair, f"{path}[{n}]")
        ]
    return [] if old == new else [f"{path}: {old!r} became {new!r}"]


def test_a_manifest_keeps_its_meaning_and_every_cell(tmp_path):
    shutil.copy(STORED / "films.csv", tmp_path)
    first, proposed, third, adjusted, *_ = rows = read_manifest(tmp_path / "films.csv").rows
    assert [*map(first.label, ("finding", "Ward", "remark"))] == ["Cardiomegaly|Effusion", "Süd, 3", "=1+1"]
    assert (first.boxes, proposed.opacity_mask, adjusted.mask_origin) == ((), None, "adjusted")
    assert proposed.boxes[1] == Box(60, 44.38, 84, 53.88, "consolidation", "model", 0.372)
    assert adjusted.boxes_of("pneumonia") == (Box(20.5, 40, 41, 61, "ggo"),)
    assert [row.finding("chest_drain") for row in (first, third)] == [False, True]
    write_manifest(tmp_path / "again.csv", rows)
    old, new = (
        list(csv.DictReader((tmp_path / name).read_text(encoding="utf-8").splitlines()))
        for name in ("films.csv", "again.csv")
    )
    assert old == new


@pytest.mark.parametrize("folder", ["readings", "model-readings"])
def test_readings_keep_every_field(folder):
    path = STORED / folder / "readings.jsonl"
    again = [json.loads(reading.to_json()) for reading in load_readings(path)]
    assert lost(lines_of(path), again) == []


def test_readings_gain_findings_an_orientation_and_faint_lesions():
    blank, damaged, plain, turned = load_readings(STORED / "readings/readings.jsonl")
    assert [(each.status, each.priority) for each in (blank, damaged)] == [
        ("unsuitable", None),
        ("error", None),
    ]
    assert (list(plain.found()), plain.priority, plain.appearance) == (["pneumonia"], "urgent", None)
    assert [lesion.faint for lesion in plain.lesions] == [False, False, True, True]
    assert isinstance(turned.orientation, Orientation)
    assert turned.orientation.sentences() == ("turned 90° clockwise", "inverted from a negative")
    for path in turned.masks.values():
        assert load_mask(STORED / "readings" / path).shape == (turned.height, turned.width)


@pytest.mark.parametrize("folder", ["model", "shipped"])
def test_a_card_keeps_every_field(folder, tmp_path):
    old = json.loads((STORED / folder / "card.json").read_text(encoding="utf-8"))
    load_card(STORED / folder).save(tmp_path)
    new = load_card(tmp_path).model_dump(mode="json")
    new["calibration"] |= new["calibration"]["findings"]["pneumonia"]
    assert lost(old | {"format": 2}, new) == []
    assert list(load_card(tmp_path).findings) == ["pneumonia"]


def test_a_model_keeps_its_digest_and_its_readings():
    reader = hilum.Reader(STORED / "model")
    for old in lines_of(STORED / "model-readings/readings.jsonl"):
        new = reader.read(STORED / old["source"])
        assert new.model == old["model"]
        assert new.pneumonia.model_dump(exclude_none=True) == pytest.approx(old["pneumonia"], abs=1e-3)
        assert new.classes == {"chest_drain": pytest.approx(old["classes"]["chest_drain"], abs=1e-3)}
        assert new.severity.extent == old["severity"]["extent"]
        assert [each.box for each in new.lesions] == [
            pytest.approx(each["box"], abs=0.2) for each in old["lesions"]
        ]


def test_training_goes_on_from_a_model_with_all_that_it_knew(hilum_command, tmp_path):
    """At a learning rate of almost nothing, the new model must still see the drains that the old one did."""
    rows = read_manifest(STORED / "films.csv").rows
    write_manifest(tmp_path / "films.csv", [row.updated(split="train", chest_drain=None) for row in rows])
    settings = [
        f"start_from={STORED / 'model'}",
        "max_steps=1",
        "batch_size=8",
        "optimiser.learning_rate=1e-9",
    ]
    options = [word for setting in settings for word in ("--set", setting)]
    result = hilum_command(
        "train", "fine-tune", "--data", "films.csv", "--out", "new", *options, cwd=tmp_path
    )
    assert result.returncode == 0, result.stderr
    reader = hilum.Reader(tmp_path / "new")
    for row in rows:
        reading = reader.read(row.path)
        as_finding = reading.findings.get("chest_drain")
        drain = as_finding.probability if as_finding else reading.classes["chest_drain"]["1"]
        assert (drain > 0.5) == row.finding("chest_drain")


def test_an_audit_still_says_all_that_it_said(hilum_command, tmp_path):
    """No command reads an audit, but users' programs do."""
    result = hilum_command("data", "audit", "films.csv", "--model", "model", "--out", tmp_path, cwd=STORED)
    old, new = (json.loads((folder / "audit.json").read_text()) for folder in (STORED / "audit", tmp_path))
    assert result.returncode == 1
    assert old["leaks"]
    assert old.keys() <= new.keys()
    for key in ("notes", "labels"):  # today more is checked, and said
        del old[key]
    assert lost(old, new) == []


def test_stored_readings_are_scored_against_a_stored_manifest(hilum_command, tmp_path):
    command = ["evaluate", "model-readings/readings.jsonl", "--truth", "films.csv", "--resamples", 0]
    assert hilum_command(*command, "--out", tmp_path, cwd=STORED).returncode == 0
    assert '"pneumonia.auc"' in (tmp_path / "evaluation.json").read_text()
