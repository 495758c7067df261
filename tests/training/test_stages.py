"""Runs without their export, which is slow: what they learn from, how they go on, and what they refuse."""

import errno
import os
from dataclasses import replace
from functools import partial
from itertools import cycle

import cv2
import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

from hilum import HilumError, load
from hilum.data import Row, read_manifest
from hilum.model.card import Card, Heads, Input, load_card
from hilum.model.folder import WEIGHTS
from hilum.parallel import silent
from hilum.training import fit, load_recipe, run, train
from hilum.training.inheritance import inherit
from hilum.training.network import saved_network
from hilum.training.network.encoder import new_encoder
from hilum.training.plan import manifest_of, plan
from hilum.training.prepared import prepare
from hilum.training.publish import _without_folders
from hilum.training.recipe import SHAPE
from hilum.training.stages import Stages


@pytest.fixture
def loop_of(tmp_path, tiny, chests, monkeypatch):
    """Trains for a step, with `cells` changed in each row, and gives the last loop."""
    loops, teach = [], Stages.teach
    monkeypatch.setattr(Stages, "teach", lambda *arguments: loops.append(teach(*arguments)) or loops[-1])
    monkeypatch.setattr(run, "_finish", lambda *_: None)
    manifest = read_manifest(chests)
    few = [*manifest.select("train").rows[:8], *manifest.select("val").rows[:2]]

    def trained(*changes, cells=lambda row: {}, out="out", say=print, **options):
        recipe = load_recipe(tiny, ["max_steps=1", "batch_size=2", *changes])
        rows = [row.updated(**cells(row)) for row in few]
        train(recipe, replace(manifest, rows=rows), tmp_path / out, say=say, **options)
        return loops[-1] if loops else None

    return trained


@pytest.fixture
def start(tmp_path, loop_of):
    loop, folder = loop_of(out="start"), tmp_path / "start"
    loop.average.save(folder / WEIGHTS)
    network = {"encoder": "test_resnet", "width": 32}
    Card(name="start", terms="", input=loop.recipe.input, network=network, heads=loop.network.heads).save(
        folder
    )
    return folder


def test_labels_all_of_one_class_do_not_teach_a_head_that_every_film_is(loop_of, start):
    notes = []
    loop = loop_of(f"start_from={start}", cells=lambda row: {"pneumonia": 1}, say=notes.append)
    assert (loop.examples.labels("pneumonia") == -1).all()
    assert "only one class of pneumonia" in notes[0]
    alone = {"pneumonia": 1, "boxes": None, "lung_mask": None, "opacity_mask": None}
    with pytest.raises(HilumError, match="add films of another class"):
        loop_of(f"start_from={start}", cells=lambda row: alone)
    with pytest.raises(HilumError, match="two classes"):
        loop_of(f"start_from={start}", "balance=mini-sets", cells=lambda row: {"pneumonia": 1})


@pytest.mark.parametrize(("column", "flip"), [("lesion_side", 0), ("Left_base", 0), ("bright", 0.5)])
def test_films_are_not_mirrored_if_a_label_names_a_side(loop_of, column, flip):
    def cells(row):
        return {column: row.label(column) or row.label("pneumonia")}

    assert loop_of("augment.flip=0.5", f"heads.classes=[{column}]", cells=cells).recipe.augment.flip == flip


def test_a_run_killed_just_before_a_validation_cuts_its_rate_as_an_unbroken_one(loop_of, monkeypatch):
    changes = ["max_steps=6", "optimiser.schedule=plateau", "checkpoint_seconds=1e-9"]
    monkeypatch.setattr(fit, "_LEAST_STEPS_BETWEEN", 2)
    seen, kills = [], iter([False, True])

    def observe(schedule, loss):
        if next(kills, False):
            raise InterruptedError
        seen.append(loss)

    monkeypatch.setattr("hilum.training.schedule.Schedule.observe", observe)
    with pytest.raises(InterruptedError):
        loop_of(*changes, out="killed")
    loop_of(*changes, out="killed")
    loop_of(*changes, out="whole")
    assert seen[:3] == seen[3:]


def test_a_val_without_labels_is_no_plateau(loop_of, monkeypatch):
    monkeypatch.setattr(fit, "_LEAST_STEPS_BETWEEN", 1)
    bare = dict.fromkeys(["pneumonia", "boxes", "lung_mask", "opacity_mask"])
    loop = loop_of("max_steps=3", cells=lambda row: bare if row.split == "val" else {})
    assert loop.schedule.cuts == 0


def test_more_steps_lengthen_a_teacher_that_takes_its_students(tmp_path, loop_of):
    kept = []
    for steps in (1, 1, 3):
        loop_of(f"max_steps={steps}", "teachers.first.seed=1")
        kept.append((tmp_path / "out/training/teachers/first" / WEIGHTS).read_bytes())
    assert kept[0] == kept[1] != kept[2]


def test_one_process_trains_inside_a_slurm_job_of_several_tasks(loop_of, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "4")
    assert loop_of().global_step == 1


def test_folds_whose_raters_disagree_end_with_their_models(tmp_path, loop_of, monkeypatch):
    def disagree(*_):
        raise HilumError("rows 2, 3 differ")

    notes = []
    monkeypatch.setattr(run, "fold_figures", disagree)
    loop_of("folds=2", say=notes.append)
    assert "no figures: rows 2, 3 differ" in notes[-1]
    assert not (tmp_path / "out/training/.prepared").exists()


def test_what_cannot_be_trained_is_named(loop_of, start):
    with pytest.raises(HilumError, match="first must have the input and network of"):
        loop_of(f"teachers.first.start_from='{start}'", "network.width=64")
    with pytest.raises(HilumError, match="first has no film to learn from"):
        loop_of("teachers.first.sources.unnamed.weight=0")
    (start / WEIGHTS).write_bytes(b"cut short")
    with pytest.raises(HilumError, match="is damaged"):
        loop_of(f"start_from={start}")


def test_a_fold_without_labels_cannot_be_balanced(loop_of):
    def cells(row):
        return {"patient": "one"} if row.file in ("train0.png", "train1.png") else {"pneumonia": None}

    with pytest.raises(HilumError, match=r"fold\d has no film with a label"):
        loop_of("folds=2", "balance=mini-sets", cells=cells)


def test_rounds_do_not_pass_over_a_new_sensitivity(tmp_path, loop_of, monkeypatch):
    monkeypatch.setattr(
        run, "train_in_rounds", lambda one, recipe, stages, out: (stages.work / "last.ckpt").touch()
    )
    loop_of("annotation.rounds=1")
    with pytest.raises(HilumError, match="another recipe or other films"):
        loop_of("annotation.rounds=1", "sensitivity=0.95")


def test_a_second_run_into_a_folder_is_refused_at_once(loop_of):
    def second(note):
        with pytest.raises(HilumError, match="another run is writing"):
            loop_of("seed=2")
        refused.append(note)

    refused = []
    loop_of("heads.classes=[pneumonia,grade]", say=second)
    assert refused


def test_overwrite_replaces_another_run_and_leaves_none_of_its_folds(tmp_path, loop_of, monkeypatch):
    def finish(recipe, trained, film, stages, out):
        trained.save(out / WEIGHTS)
        (out / "card.json").write_text(recipe.name)

    monkeypatch.setattr(run, "_finish", finish)
    monkeypatch.setattr(run, "fold_figures", lambda *_: "{}")
    loop_of("folds=3")
    with pytest.raises(HilumError, match="overwrite"):
        loop_of("folds=2")
    loop_of("folds=2", overwrite=True)
    assert sorted(path.name for path in (tmp_path / "out").glob("fold?")) == ["fold1", "fold2"]
    loop_of(overwrite=True)
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {"card.json", WEIGHTS, "training"}


def test_a_full_disk_while_films_are_prepared_is_named(loop_of, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array_header_2_0", full)
    with pytest.raises(HilumError, match="full"):
        loop_of()


def test_freeze_trains_the_new_layers_and_changes_no_other_tensor(loop_of, start):
    changes = [
        f"start_from={start}",
        "freeze=true",
        "max_steps=3",
        "network.branch=8",
        "heads.findings=[spot]",
    ]
    loop = loop_of(*changes, cells=lambda row: {"spot": row.label("pneumonia")})
    before, after = load_file(start / WEIGHTS), loop.average.state_dict()
    assert all(torch.equal(after[name], tensor.to(after[name].dtype)) for name, tensor in before.items())
    assert after["branch.fine.1.running_mean"].any()
    with pytest.raises(HilumError, match="nothing to learn"):
        loop_of(f"start_from={start}", "freeze=true", out="other")


def test_a_new_head_starts_from_a_linear_fit(tmp_path, tiny, chests, start):
    """The start is nearly random, and its features still tell a bright disc and where it is."""
    manifest = read_manifest(chests)
    rows = [row.updated(spot=row.label("pneumonia"), size=10 + 5 * len(row.boxes)) for row in manifest]
    recipe, card = inherit(
        load_recipe(tiny, [f"start_from={start}", "heads.findings=[spot]", "heads.numbers=[size]"])
    )
    stages = Stages(
        plan(recipe, replace(manifest, rows=rows), card, print), tmp_path, tmp_path, silent, print
    )
    examples, held_out = stages.examples(recipe), np.arange(40, 64)
    outputs = stages.new_network(recipe, examples).eval()(examples[held_out].films / 255)
    truth = examples.labels("spot")[held_out]
    assert (outputs["class.spot"].argmax(1).numpy() == truth).mean() > 0.9
    assert np.abs(outputs["value.size"].detach().numpy() - (10 + 5 * truth)).mean() < 1.5


def test_a_film_blanked_outside_its_lungs_teaches_no_finding_that_may_lie_there(loop_of):
    changes = ["heads.findings=[drain,spot]", "findings.spot.region=lungs", "heads.masks=[lungs,heart]"]
    loop = loop_of(
        *changes,
        cells=lambda row: (
            dict.fromkeys(["drain", "spot"], row.label("pneumonia")) | {"heart_mask": row.lung_mask}
        ),
    )
    assert set(loop.task.beyond_lungs) == {"drain", "drain_boxes", "heart_mask"}


def test_a_file_of_weights_must_be_the_encoders(tmp_path, tiny):
    file = tmp_path / "encoder.safetensors"
    settings = load_recipe(tiny, [f"network.pretrained={file}"]).network
    save_file(timm.create_model("test_resnet").state_dict(), file)
    assert torch.equal(
        new_encoder(settings, 3, 64)[0].state_dict()["conv1.0.weight"], load_file(file)["conv1.0.weight"]
    )
    save_file({f"encoder.{name}": each.clone() for name, each in load_file(file).items()}, file)
    with pytest.raises(HilumError, match="does not hold the weights of the encoder"):
        new_encoder(settings, 1, 64)


def test_a_cache_tells_apart_films_of_one_name_size_and_date(tmp_path):
    found = []
    for folder, ramp in zip("ab", np.mgrid[:64, :64], strict=True):
        (tmp_path / folder).mkdir()
        cv2.imwrite(
            str(tmp_path / folder / "1.tif"), ramp.astype(np.uint8), [cv2.IMWRITE_TIFF_COMPRESSION, 1]
        )
        os.utime(tmp_path / folder / "1.tif", (0, 0))
        (tmp_path / folder / "films.csv").write_text("file\n1.tif")
        rows = read_manifest(tmp_path / folder / "films.csv").rows
        found.append(prepare(rows, Input(size=64), Heads(), None, tmp_path, silent).films[0])
    assert not np.array_equal(*found)


def test_a_card_names_no_folder_even_for_a_teacher():
    table = {"cache": "/home/ann/c", "teachers": {"a": {"cache": "/home/ann/c", "start_from": "/home/ann/m"}}}
    assert _without_folders(table) == {"teachers": {"a": {"start_from": "m"}}}


def spotted(row):
    return {"spot": row.label("pneumonia")}


def test_a_frozen_network_imitates_a_teacher_in_its_new_heads(loop_of, start):
    changes = [f"start_from={start}", "freeze=true", "heads.findings=[spot]", "teachers.first.seed=1"]
    assert len(loop_of(*changes, cells=spotted).task.teachers) == 1


def test_a_teacher_is_not_imitated_in_a_head_that_it_had_no_labels_for(loop_of, start):
    changes = [f"start_from={start}", "imitate_start=false", "heads.findings=[spot]", "teachers.first.seed=1"]
    changes += ["optimiser.weight_decay=0"]
    loop = loop_of(*changes, cells=lambda row: spotted(row) | {"pneumonia": None})
    assert torch.equal(loop.network.classes[0].bias, load_file(start / WEIGHTS)["classes.0.bias"])


def test_a_resumed_run_does_not_fit_its_new_heads_again(loop_of, start, monkeypatch):
    fits = []
    monkeypatch.setattr("hilum.training.stages.fit_new_heads", lambda network, heads, *_: fits.append(heads))
    for steps in (1, 2):
        loop_of(f"start_from={start}", "heads.findings=[spot]", f"max_steps={steps}", cells=spotted)
    assert fits == [["spot"]]


def test_a_users_own_folder_named_training_is_never_taken_over(tmp_path, loop_of):
    (tmp_path / "out/training").mkdir(parents=True)
    (tmp_path / "out/training/a.png").write_text("mine")
    with pytest.raises(HilumError, match="holds your own files"):
        loop_of(overwrite=True)
    assert [path.name for path in (tmp_path / "out/training").iterdir()] == ["a.png"]


def test_a_finding_named_in_any_script_is_learnt_with_its_boxes_in_two_streams(loop_of):
    def cells(row):
        boxes = [box._replace(type="导管") for box in row.boxes] or None
        return {"导管": row.label("pneumonia"), "导管_mask": row.opacity_mask, "finding_boxes": boxes}

    loop = loop_of("heads.findings=[导管]", "network.branch=8", "input.streams=[[],['clahe']]", cells=cells)
    batch = loop.examples[np.arange(2)]
    assert batch.boxes.any()
    assert torch.equal(batch.finding_boxes["导管"], batch.boxes)
    assert {"class.导管", "mask.导管", "box.score.导管"} <= loop.average(batch.films / 255).keys()


def test_a_white_disc_on_real_films_is_told_before_the_first_step(tmp_path, shared):
    """The shipped model's pooled features ignore such a mark."""
    films, random, rows = read_manifest(shared / "films/films.csv"), np.random.default_rng(0), []
    for place, row in enumerate([row for row in films if row.source in ("rsna", "quex")][:64]):
        pixels = cv2.resize(np.uint8(load(row.path).pixels * 255), (256, 256), interpolation=cv2.INTER_AREA)
        if place % 2:
            cv2.circle(pixels, random.integers(50, 206, 2).tolist(), 13, 255, -1)
        cv2.imwrite(str(path := tmp_path / f"{place}.png"), pixels)
        rows.append(Row.of(path, disc=place % 2, split="val" if place % 8 < 2 else "train"))
    recipe, card = inherit(load_recipe("fine-tune", ["heads.findings=[disc]"]))
    stages = Stages(plan(recipe, manifest_of(rows), card, print), tmp_path, tmp_path, silent, print)
    examples, held_out = stages.examples(recipe), np.arange(48, 64)
    with torch.no_grad():
        logits = stages.new_network(recipe, examples).eval()(examples[held_out].films / 255)["class.disc"]
    assert (logits.argmax(1).numpy() == examples.labels("disc")[held_out]).sum() >= 13


SECOND = """
freeze = true
max_steps = 500
batch_size = 4
network = { branch = 8, branch_blocks = 1 }
heads = { classes = [], findings = ["effusion"], masks = ["lungs", "heart"], checks = false }
"""


@pytest.fixture
def two_stages(tmp_path, loop_of, monkeypatch):
    """Trains by a recipe with a second stage. Gives the last loop, and saves each model without a graph."""

    def finish(recipe, trained, film, stages, out):
        trained.save(out / WEIGHTS)
        network = recipe.network.model_dump(include=SHAPE)
        Card(name="", terms="", input=recipe.input, network=network, heads=stages.plan.heads).save(out)

    monkeypatch.setattr(run, "_finish", finish)
    (tmp_path / "second.toml").write_text(SECOND)
    changes = f"then={tmp_path / 'second.toml'}", "network.encoder=test_efficientnet", "max_steps=4"
    return partial(loop_of, *changes)


def test_a_second_stage_adds_findings_to_the_first_and_keeps_its_exclusions(two_stages, tmp_path):
    sources = cycle(["main", "main", "main", "extra", "barred"])
    loop = two_stages(
        "sources.extra.later=true",
        "sources.barred.weight=0",
        "heads.masks=[]",
        cells=lambda row: {"effusion": row.label("pneumonia"), "source": next(sources)},
    )
    first, both = (load_file(tmp_path / "out" / folder / WEIGHTS) for folder in ("first-stage", ""))
    assert all(torch.equal(both[name], weights) for name, weights in first.items())
    assert loop.network.heads.findings == ("pneumonia", "effusion")
    assert "lungs" not in loop.network.heads.masks
    assert {row.source for row in loop.examples.prepared.rows} == {"main", "extra"}
    assert loop.global_step == 2  # as many films as the first stage saw

    copied, own = first["encoder.blocks.4.0.conv_pw.weight"], both["branch.encoder.0.conv_pw.weight"]
    assert 0 < (own - copied).abs().max() < 0.01


def test_a_third_stage_goes_on_from_the_second_at_another_size(two_stages, tmp_path):
    third = 'extends = "second.toml"\nfreeze = false\nresize = 96\npredict_once = true'
    (tmp_path / "third.toml").write_text(third)
    stages = f"then=[{tmp_path / 'second.toml'}, {tmp_path / 'third.toml'}]"
    loop = two_stages(stages, cells=lambda row: {"effusion": row.label("pneumonia")})
    cards = [load_card(tmp_path / "out" / folder) for folder in ("first-stage", "second-stage", "")]
    assert [(card.input.size, len(card.heads.findings)) for card in cards] == [(64, 1), (64, 2), (96, 2)]
    assert "class.effusion" in loop.examples[np.arange(2)].targets


def test_a_second_stage_without_labels_is_left_out(two_stages, tmp_path):
    notes = []
    assert two_stages(say=notes.append).network.heads.findings == ("pneumonia",)
    assert "is left out" in notes[0]
    assert not (tmp_path / "out" / "first-stage").exists()
    with pytest.raises(HilumError, match="holds a model"):
        two_stages(cells=lambda row: {"effusion": row.label("pneumonia")})
    assert not (tmp_path / "out" / "first-stage").exists()


def test_stored_predictions_are_the_starting_models_at_its_own_size(loop_of, start):
    changes = f"start_from={start}", "predict_once=true", "precision=32-true"
    own = loop_of(*changes, out="same size").examples[np.arange(8)]
    card = load_card(start)
    with torch.no_grad():
        expected = saved_network(card.network, card.input, card.heads, start / WEIGHTS).eval()(
            own.films / 255
        )
    resized = loop_of(*changes, "resize=128").examples[np.arange(8)]
    assert (resized.films.shape[-1], resized.targets["mask.lungs"].shape[-1]) == (128, 64)
    for found, wanted in (
        (resized.targets["class.pneumonia"], expected["class.pneumonia"].softmax(1)),
        (resized.targets["box.corners"], expected["box.corners"]),
        (own.targets["mask.lungs"], expected["mask.lungs"].sigmoid()),
    ):
        torch.testing.assert_close(found, wanted, atol=0.003, rtol=0)


@pytest.mark.parametrize(
    ("changes", "is_stored"),
    [
        ([], True),
        (["max_steps=1"], False),
        (["epochs=1"], False),
        (["max_minutes=60"], False),
        (["augment.mosaic=0.5"], False),
    ],
)
@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU predicts in every step")
def test_a_starting_model_predicts_once_where_films_are_drawn_twice(loop_of, start, changes, is_stored):
    loop = loop_of(f"start_from={start}", "max_steps=2", "batch_size=8", *changes)
    assert ("class.pneumonia" in loop.examples[np.arange(2)].targets) == is_stored
    assert len(loop.task.teachers) == (0 if is_stored else 1)


def test_a_teacher_that_predicts_once_has_its_own_size_and_teaches_only_on_its_sources(loop_of):
    sources = cycle(["near", "far"])
    teacher = "teachers.large={input.size=96, sources.far.weight=0}"
    loop = loop_of("predict_once=true", teacher, cells=lambda row: {"source": next(sources)})
    targets = loop.examples[np.arange(8)].targets
    assert list(targets) == ["class.pneumonia"]
    assert targets["class.pneumonia"].sum(1).tolist() == pytest.approx([1, 0] * 4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["resize=128"], "resize needs predict_once"),
        (["resize=128", "predict_once=true"], "needs that model as start_from"),
        (["predict_once=true", "augment.mosaic=0.5"], "no mosaic"),
        (["predict_once=true", "teachers.a.heads.boxes=true"], "only its student's classes"),
        (["predict_once=true", "teachers.a.heads.findings=[mass]"], "only its student's classes"),
        (["predict_once=true", "teachers.a.sources.unnamed.weight=0"], "no source to learn from"),
    ],
)
def test_what_stored_predictions_cannot_do_is_refused(loop_of, changes, message):
    with pytest.raises(HilumError, match=message):
        loop_of(*changes)


def test_a_run_does_not_go_on_from_a_starting_model_that_has_changed(loop_of, start):
    loop_of(f"start_from={start}")
    save_file({name: each + 1 for name, each in load_file(start / WEIGHTS).items()}, start / WEIGHTS)
    with pytest.raises(HilumError, match="another recipe"):
        loop_of(f"start_from={start}")


def test_the_first_layers_can_be_frozen(loop_of, start):
    before = load_file(start / WEIGHTS)
    after = loop_of(f"start_from={start}", "freeze_stride=8", "max_steps=3").network.state_dict()
    changed = {
        name.split(".")[1] for name in before if "encoder." in name and (before[name] != after[name]).any()
    }
    assert changed == {"layer3", "layer4"}


def test_a_pretrained_encoders_first_layers_can_be_frozen_but_not_a_random_ones(tmp_path, loop_of):
    save_file(timm.create_model("test_resnet").state_dict(), weights := tmp_path / "encoder.safetensors")
    for pretrained, frozen in ((f"'{weights}'", {"conv1", "bn1", "layer1"}), ("false", set())):
        loop = loop_of(f"network.pretrained={pretrained}", "freeze_stride=4", overwrite=True)
        parameters = loop.network.named_parameters()
        assert {name.split(".")[1] for name, each in parameters if not each.requires_grad} == frozen


def test_a_noisy_student_learns_its_teachers_probabilities_where_a_film_has_no_label(loop_of):
    def cells(row):
        return {} if row.path.stem in ("train0", "train1", "val0", "val1") else {"pneumonia": None}

    loop = loop_of("semi.method=noisy-student", cells=cells)
    soft, (extra,) = loop.examples.soft_labels, loop.extras
    assert soft.sum(1) == pytest.approx([0, 0, *[1] * 6, 0, 0])
    assert 0 < soft[2:8].min() <= soft.max() < 1
    logits = torch.zeros(8, 2, requires_grad=True)
    extra(torch.zeros(8), {"class.pneumonia": logits}, loop.examples[np.arange(8)], 0).sum().backward()
    assert logits.grad[2:].numpy() == pytest.approx(0.5 - soft[2:8], abs=1e-6)
    assert not logits.grad[:2].any()


def test_the_few_films_with_a_mask_keep_their_share_of_the_draws(loop_of):
    def cells(row):  # the first film's mask is empty
        return {} if row.path.stem in ("train0", "train1") else {"opacity_mask": None}

    drawn = loop_of("mask_share=0.5", cells=cells).task.draws.take(0, 400)
    assert (drawn == 1).mean() == pytest.approx(0.5)


def test_synthetic_films_keep_their_share_beside_the_real_films_with_a_mask(loop_of):
    def cells(row):
        return {"train3": {"synthetic": 1}, "train1": {}}.get(row.path.stem, {"opacity_mask": None})

    # One real mask lowers the synthetic films' share by a 26th.
    drawn = loop_of("mask_share=0.5", "synthetic_share=0.52", cells=cells).task.draws.take(0, 400)
    assert [(drawn == film).mean() for film in (3, 1)] == pytest.approx([0.5, 0.25])
