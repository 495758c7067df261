"""What a student learns from teachers that say one thing of every film, and how films are drawn for it."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from hilum.data import read_manifest
from hilum.model.card import Input
from hilum.parallel import silent
from hilum.training import load_recipe
from hilum.training.distillation import Predictor, StoredTargets
from hilum.training.network import Network
from hilum.training.plan import plan
from hilum.training.stages import Stages

CLASSIFIER = ["heads.masks=[]", "heads.boxes=false", "network.width=0"]


class Constant(Network):
    def __init__(self, heads, pneumonia):
        super().__init__(heads)
        self.logits = torch.nn.Parameter(torch.tensor([1 - pneumonia, pneumonia]).log())

    def forward(self, films):
        return {"class.pneumonia": self.logits.expand(len(films), -1)}


def stages_of(recipe, manifest, folder):
    return Stages(plan(recipe, manifest, None, print), folder, folder, silent, print)


def test_teachers_that_take_turns_teach_their_mean(tmp_path, tiny, chests):
    """The student ignores its film too, so nothing rests on chance. Mean logits would give 0.21."""
    optimiser = "optimiser={kind='sgd', learning_rate=0.15}"
    recipe = load_recipe(tiny, [*CLASSIFIER, optimiser, "max_steps=90", "batch_size=2", "label_weight=0"])
    stages = stages_of(recipe, read_manifest(chests), tmp_path)
    student, *teachers = (Constant(stages.plan.heads, pneumonia) for pneumonia in (0.5, 0.05, 0.1, 0.75))
    loop = stages._fit("model", recipe, student, stages.examples(recipe), np.arange(8), teachers)
    assert loop.average.logits.softmax(0)[1].item() == pytest.approx(0.3, abs=0.02)


def test_a_sources_positives_are_drawn_as_much_more_often_as_asked(tmp_path, tiny, chests):
    recipe = load_recipe(tiny, [*CLASSIFIER, "max_steps=1", "sources.ward.positives=3"])
    manifest = read_manifest(chests)
    manifest = replace(manifest, rows=[row.updated(source="Ward") for row in manifest])
    stages = stages_of(recipe, manifest, tmp_path)
    examples = stages.examples(recipe)
    drawn = stages.teach(recipe, stages.new_network(recipe), examples).task.draws.take(0, 4000)
    times, labels = np.bincount(drawn), examples.labels("pneumonia")[: len(stages.plan.train)]
    assert times[labels == 1].mean() / times[labels == 0].mean() == pytest.approx(3, rel=0.05)


def test_a_student_learns_the_mean_of_the_teachers_that_saw_a_film(tmp_path, tiny, chests):
    optimiser = "optimiser={kind='sgd', learning_rate=0.15}"
    recipe = load_recipe(tiny, [*CLASSIFIER, optimiser, "max_steps=120", "batch_size=2", "label_weight=0"])
    stages = stages_of(recipe, read_manifest(chests), tmp_path)
    heads, stored = stages.plan.heads, []
    for pneumonia, films in ((0.1, np.arange(1, 12)), (0.5, np.array([2, 5, 11, 13]))):
        predictor = Predictor(Constant(heads, pneumonia), Input(size=64), None, heads, "32-true")
        stored.append((tmp_path / f"{pneumonia}.npy", films))
        predictor.write(stored[-1][0], [stages.plan.train[film] for film in films], 32, silent)
    targets = StoredTargets(stored)
    expected = [[0.7, 0.3], [0.9, 0.1], [0, 0], [0.5, 0.5], [0, 0]]
    assert targets[np.array([5, 1, 0, 13, 14])]["class.pneumonia"].numpy() == pytest.approx(
        np.array(expected)
    )

    examples = stages.examples(recipe).with_targets(targets)
    loop = stages._fit("model", recipe, Constant(heads, 0.8), examples, np.array([0, 2, 5, 11]))
    assert loop.average.logits.softmax(0)[1].item() == pytest.approx(0.3, abs=0.02)
