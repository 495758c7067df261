"""The papers' recipes, shrunk, from the manifest to a reading."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from hilum import Reader
from hilum.data import read_manifest
from hilum.data.table import read_table
from hilum.training import FilmDataset, load_network, load_recipe, train
from hilum.training.pseudo_labels import top_k

SMALL = ["network.encoder=test_resnet", "network.pretrained=false", "input.size=64", "batch_size=4"]


@pytest.fixture(scope="module")
def films(shared):
    """Twelve real films with a label and boxes, and six without."""
    manifest = read_manifest(shared / "films/films.csv")
    rsna = [row for row in manifest if row.source == "rsna"]
    sick, well = ([row for row in rsna if row.label("pneumonia") == label] for label in "10")
    bare = [row.updated(pneumonia=None, boxes=None) for row in well[8:14]]
    return replace(manifest, rows=[row.updated(split="train") for row in [*sick[:4], *well[:8], *bare]])


def test_a_transformer_trains_and_reads_as_its_torch_network_does(tmp_path, films):
    changes = [*SMALL, "network.encoder=vit_tiny_patch16_224", "max_steps=1"]
    train(load_recipe("quick", changes), films, tmp_path)
    dataset = FilmDataset(films, model=tmp_path)
    network, images = load_network(tmp_path), torch.stack([dataset[0]["image"], dataset[5]["image"]])
    readings = list(Reader(tmp_path).read_many(films.rows[index].path for index in (0, 5)))
    read = [reading.pneumonia.probability for reading in readings]
    assert read == pytest.approx(network.probabilities(images)["pneumonia"].tolist(), abs=1e-5)
    # After one step the probabilities may be alike, but a film's features are still its own.
    features = network.features(images).detach().numpy()
    own, other = (np.abs(readings[0].embedding - each).max() for each in features)
    assert own < other / 10


def test_top_k_keeps_the_surest_of_each_class():
    probabilities = np.array([0.9, 0.6, 0.99, 0.7, 0.2, 0.8, 0.55, 0.65])
    assert top_k(np.stack([1 - probabilities, probabilities], 1), keep=0.25) == [(4, 0), (2, 1), (0, 1)]


def test_transfer_to_transfer_takes_one_pass_and_sees_only_the_lungs(tmp_path, films):
    films = replace(films, rows=[row.updated(split="val") if row is films.rows[0] else row for row in films])
    (card,) = train(load_recipe("transfer-to-transfer", SMALL), films, tmp_path)
    assert card.recipe["max_steps"] == 2 * 8 // 4
    reader = Reader(tmp_path, explain="pneumonia")
    reading = reader.read(films.rows[0].path)
    assert reading.lungs.any()
    assert reading.explanation.label == "1"
    assert reader.read(replace(reading.film, pixels=1 - reading.film.pixels)).corrections


@pytest.mark.parametrize(("method", "all_kept"), [("noisy-student", True), ("teacher-student", False)])
def test_a_two_stream_teacher_labels_films_for_a_one_stream_student(tmp_path, films, method, all_kept):
    films = replace(films, rows=[films.rows[0].updated(split="val"), *films.rows[1:]])
    changes = [*SMALL, "max_steps=2", f"semi.method={method}", "semi.keep=0.4"]
    (card,) = train(load_recipe("local-phase", changes), films, tmp_path)
    assert card.input.streams == ((),)
    guessed = read_table(tmp_path / "training/model-labelled.csv", ["row"])
    unlabelled = {row.line for row in films if not row.label("pneumonia")}
    assert guessed.columns == ("row", "pneumonia") and all(label for _, label in guessed.rows)
    assert set() < (lines := {int(line) for line, _ in guessed.rows}) <= unlabelled
    assert (lines == unlabelled) == all_kept
    assert Reader(tmp_path).read(films.rows[0].path).pneumonia


def test_streams_that_are_trained_apart_learn_as_each_would_alone(tmp_path, films):
    changes = [*SMALL, "max_steps=2", "heads.classes=[pneumonia]", "guide=''", "optimiser.learning_rate=0.1"]
    train(load_recipe("local-phase-paper", changes), films, tmp_path / "both")
    train(load_recipe("local-phase-paper", [*changes, "input.streams=[[]]"]), films, tmp_path / "plain")
    both, plain = (load_file(tmp_path / name / "weights.safetensors") for name in ("both", "plain"))
    assert all(torch.equal(both[f"streams.0.{name}"], weights) for name, weights in plain.items())
    assert (tmp_path / "both/training/stream2/model-labelled.csv").exists()
    assert Reader(tmp_path / "both").read(films.rows[0].path).pneumonia


def test_grading_makes_folds_and_detectors_that_read_as_one(tmp_path, films):
    members = "members.grader={folds=2, input.size=64, heads.classes=['pneumonia']}"
    changes = [*SMALL, "max_steps=2", members, "members.detector.input.size=64"]
    recipe = load_recipe("grading", changes)
    recipe.members.pop("colour-detector")
    cards = train(recipe, films, tmp_path)
    assert [card.name for card in cards] == ["grader-fold1", "grader-fold2", "detector"]
    figures = json.loads((tmp_path / "grader/folds.json").read_text())
    assert set(figures["by"]["fold"]) == {"fold1", "fold2"}
    assert {"low", "high"} < set(figures["figures"]["pneumonia.brier"])

    film = films.rows[0].path
    reading = Reader(tmp_path, min_score=0).read(film)
    each = [
        Reader(tmp_path / "grader" / fold).read(film).pneumonia.probability for fold in ("fold1", "fold2")
    ]
    assert reading.pneumonia.probability == pytest.approx(np.mean(each), abs=1e-5)
    assert reading.lesions
