import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from hilum import HilumError, Reader, load
from hilum.data import read_manifest
from hilum.evaluation import evaluate
from hilum.film import frame_of, load_mask, preprocess
from hilum.geometry import box_iou
from hilum.model.card import load_card
from hilum.model.folder import SHIPPED, WEIGHTS
from hilum.model.model import Model
from hilum.model.seen_films import SeenFilms
from hilum.training import load_recipe, train
from hilum.training.network import saved_network
from hilum.training.summary import summary


@pytest.fixture(scope="module")
def films(chests):
    """A user's finding, `disc`, has pneumonia's labels, and `number` is 10 where it lies on the right."""

    def with_own_labels(row):
        boxes = [box._replace(type="disc") for box in row.boxes] or None
        right = 10 * (row.label("lesion_side") == "Right")
        return row.updated(
            disc=int(bool(boxes)), finding_boxes=boxes, disc_mask=row.opacity_mask, number=right
        )

    manifest = read_manifest(chests)
    return replace(manifest, rows=[*map(with_own_labels, manifest)])


@pytest.fixture(scope="module")
def notes():
    return []


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny, films, notes):
    out = tmp_path_factory.mktemp("trained")
    changes = ["max_steps=200", "heads.findings=[disc]", "heads.numbers=[number]", "network.branch=16"]
    train(load_recipe(tiny, [*changes, "findings.disc.specificity=0.99"]), films, out, say=notes.append)
    return out


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def test_every_head_learns_drawn_chests(trained, films):
    """Thresholds are put back to a half, as fitted ones may leave a tenth of the sick films under them."""
    card = load_card(trained)
    reader = Reader(trained)
    reader.card = card.model_copy(
        update={"calibration": card.calibration.model_copy(update={"findings": {}})}
    )
    errors = []
    for row in films.select("test"):
        reading = reader.read(row.path)
        assert dice(reading.lungs, load_mask(row.lung_mask)) > 0.8
        errors.append(abs(reading.values["number"] - row.number("number")))
        for name, mask in (("pneumonia", "opacity"), ("disc", "disc")):
            finding = reading.findings[name]
            assert finding.decision == ("positive" if row.boxes else "negative")
            for box in row.boxes:
                assert box_iou(np.array([finding.lesions[0].box]), np.array([box[:4]])) > 0.3
                assert finding.lesions[0].side == row.class_label("lesion_side")
                assert dice(reading.mask_arrays[mask], load_mask(row.opacity_mask)) > 0.5
    assert np.mean(errors) < 2


def test_the_card_has_thresholds_and_figures_from_val_and_the_logs_have_losses(trained, notes):
    card = load_card(trained)
    pneumonia, disc = map(card.calibration.of, ("pneumonia", "disc"))
    assert (card.calibration.films, pneumonia.sensitivity, disc.specificity, disc.decides) == (
        24,
        0.9,
        0.99,
        True,
    )
    assert min(card.results["val"]["all"][f"{name}.auc"] for name in ("pneumonia", "disc")) > 0.95
    assert {"pneumonia", "disc", "number", "lungs", "opacity", "boxes"} <= {note.split()[0] for note in notes}
    assert not any("chance" in note for note in notes)
    assert len(SeenFilms.of(trained).trained) == 40
    logs = EventAccumulator(str(trained / "training/model/logs")).Reload()
    losses = [event.value for event in logs.Scalars("train/lungs")]
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("which", ["trained", "shipped"])
def test_the_graph_gives_what_torch_gives(which, trained, chests):
    model = Model(trained if which == "trained" else None)
    network = saved_network(
        model.card.network, model.card.input, model.card.heads, model.folder / WEIGHTS
    ).eval()
    pixels = load(chests.parent / "test1.png").pixels
    image = preprocess(pixels, frame_of(pixels), model.card.input.size)
    with torch.no_grad():
        expected = network(torch.from_numpy(image)[None])
    for name, found in model(image).items():
        assert np.allclose(found, expected[name][0].numpy(), atol=2e-3, rtol=1e-3), name


KILLED_AT_STEP_4 = """
import os, signal, sys
from hilum.training import load_recipe, train

def progress(what, step, steps):
    if (what, step) == ("Training tiny", 4):
        os.kill(os.getpid(), signal.SIGKILL)

recipe, films, out, *changes = sys.argv[1:]
train(load_recipe(recipe, changes), films, out, progress)
"""


def test_a_killed_run_with_a_teacher_ends_with_the_weights_of_an_unbroken_one(
    tmp_path, tiny, chests, monkeypatch
):
    changes = ["max_steps=8", "batch_size=18", "checkpoint_seconds=1e-9", "heads.checks=true"]
    changes += ["implied_labels=true", "teachers.first.max_steps=3"]
    command = [sys.executable, "-c", KILLED_AT_STEP_4, tiny, chests, tmp_path / "killed", *changes]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    monkeypatch.setattr("hilum.training.run.publish", lambda *_: None)
    steps = {"killed": [], "whole": []}
    for name, seen in steps.items():
        train(
            load_recipe(tiny, changes),
            chests,
            tmp_path / name,
            lambda *report, seen=seen: seen.append(report[:2]),
        )
    assert steps["killed"] == [("Training tiny", step) for step in range(4, 9)]
    assert {("Training tiny", 1), ("Training first", 1)} <= set(steps["whole"])
    killed, whole = (load_file(tmp_path / name / WEIGHTS) for name in steps)
    assert all(torch.equal(killed[name], whole[name]) for name in whole)


def test_a_run_cut_short_gives_a_model_that_reads_rather_than_refuses(tmp_path, tiny, chests):
    changes, notes = ["max_steps=1", "heads.checks=true", "teachers.long.max_steps=99"], []
    train(load_recipe(tiny, changes), read_manifest(chests), tmp_path, say=notes.append)
    assert Reader(tmp_path).read(chests.parent / "test0.png").status == "ok"
    assert "teacher long is left out" in notes[0]
    assert any("will refuse none" in note for note in notes) == (not load_card(tmp_path).screens)


def test_fine_tuning_adds_a_class_of_the_users_own_and_keeps_the_other_heads(tmp_path, shared):
    films = read_manifest(shared / "films" / "films.csv")
    rows = [row for row in films if row.source == "rsna"][:8]
    (tmp_path / "own.csv").write_text("file,sex\n" + "".join(f"{r.path},{r.label('sex')}\n" for r in rows))
    changes = ["heads.classes=[Sex]", f"start_from={SHIPPED / 'default'}", "max_steps=2", "batch_size=4"]
    (card,) = train(load_recipe("fine-tune", changes), read_manifest(tmp_path / "own.csv"), tmp_path / "own")
    before, after = (Reader(model).read(rows[0].path) for model in (None, tmp_path / "own"))
    assert set(after.classes["sex"]) == {"f", "m"}
    assert dice(before.lungs, after.lungs) > 0.95
    assert after.pneumonia.probability == pytest.approx(before.pneumonia.probability, abs=0.15)
    assert card.recipe["start_from"] == "default"
    assert "non-commercial" in card.terms
    assert "siim" in {source.name for source in card.sources}


def test_a_head_that_ranks_films_backwards_is_said_to_be_no_better_than_chance(trained, films):
    rows = [row.updated(disc=1 - int(row.label("disc")), finding_boxes=None) for row in films.select("val")]
    scored = evaluate(
        Reader(trained).read_many(row.path for row in rows), replace(films, rows=rows), resamples=100
    )
    flagged = [line.split()[0] for line in summary(load_card(trained), [], scored) if "chance" in line]
    assert flagged == ["disc"]


def test_another_runs_folder_is_not_overwritten(trained, tiny, chests):
    with pytest.raises(HilumError, match="another recipe or other films"):
        train(load_recipe(tiny, ["seed=5"]), read_manifest(chests), trained)


def test_every_unreadable_file_is_named_before_training(tmp_path, tiny, chests):
    folder = shutil.copytree(chests.parent, tmp_path / "films")
    (folder / "train3.png").write_bytes(b"")
    (folder / "val2.lungs.png").unlink()
    with pytest.raises(HilumError, match=r"(?s)2 film.*row 5, train3.png.*val2.lungs.png"):
        train(load_recipe(tiny), read_manifest(folder / "films.csv"), tmp_path / "out")


def test_the_command_names_a_misspelt_key_and_makes_nothing(tmp_path, chests, hilum_command):
    result = hilum_command("train", "default", "--data", chests, "--out", tmp_path / "out", "--set", "sed=1")
    assert (result.returncode, (tmp_path / "out").exists()) == (2, False)
    assert "did you mean seed" in result.stderr
