"""The stretches of training that make one model: its teachers', its own, and any on a teacher's labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from hilum.data import Row, write_manifest
from hilum.errors import HilumError
from hilum.model.card import load_card
from hilum.model.folder import WEIGHTS, model_folder
from hilum.model.model import Model
from hilum.parallel import Progress
from hilum.training.draws import halved, mini_sets, weighted
from hilum.training.examples import Examples
from hilum.training.fit import CHECKPOINT, fit
from hilum.training.loop import Lesson, Loop
from hilum.training.network import Network, new_network, saved_network
from hilum.training.plan import Plan
from hilum.training.prepared import prepare
from hilum.training.processes import once
from hilum.training.recipe import MIXED, SHAPE, Recipe

MODEL_LABELLED = "model-labelled.csv"

_LABELLED_AT_ONCE = 16


@dataclass(frozen=True)
class Stages:
    """A plan's films, with `work` for checkpoints and `cache` for prepared films."""

    plan: Plan
    work: Path
    cache: Path
    progress: Progress
    say: Callable[[str], None]

    def examples(self, recipe: Recipe) -> Examples:
        """The train films, then the val films."""
        guide = Model(recipe.guide) if recipe.input.needs_lungs else None
        prepared = prepare([*self.plan.train, *self.plan.val], recipe.input, guide, self.cache, self.progress)
        examples = Examples(prepared, self.plan.heads, recipe.implied_labels, recipe.ellipses)
        examples.forget(self.plan.ignored)
        return examples

    def new_network(self, recipe: Recipe) -> Network:
        torch.manual_seed(recipe.seed)
        if not recipe.start_from:
            return new_network(recipe.network, recipe.input, self.plan.heads)
        folder, bare = (
            model_folder(recipe.start_from),
            recipe.network.model_copy(update={"pretrained": False}),
        )
        start = load_card(folder)
        if start.input.channels != recipe.input.channels or any(
            getattr(start.network, key) != getattr(bare, key) for key in SHAPE
        ):
            raise HilumError(
                f"{recipe.name} must have the input and network of {recipe.start_from}, its start"
            )
        network = new_network(bare, recipe.input, self.plan.heads)
        network.load(folder / WEIGHTS, start.heads)
        return network

    def teach(self, recipe: Recipe, network: Network, examples: Examples) -> Loop:
        """Train a network by all of a recipe's methods. The model that it goes on from is a teacher too."""
        teachers = []
        if recipe.start_from and recipe.imitate_start and not network.ranks_boxes:
            start = load_card(folder := model_folder(recipe.start_from))
            teachers.append(saved_network(start.network, start.input, start.heads, folder / WEIGHTS))
        for own in map(recipe.teacher, recipe.teachers):
            if own.max_steps <= recipe.max_steps or (self.work / "teachers" / own.name / WEIGHTS).exists():
                teachers.append(self._teacher(own, examples, self._films()))
            else:
                self.say(f"The teacher {own.name} is left out: it would train for longer than its student.")
        if recipe.semi.method != "teacher-student":
            return self._fit("model", recipe, network, examples, self._films(), teachers)

        head = recipe.first_head
        labelled = self._films()[examples.labels(head)[self._films()] >= 0]
        guesses = self._pseudo_labels(recipe, head, labelled)
        student = recipe.model_copy(update={"name": "on the teacher's labels"})
        taught = self._fit(
            "student", student, network, examples.relabelled(head, guesses), np.array([*guesses]), teachers
        )
        return self._fit(
            "model", recipe, taught.average.train().requires_grad_(), examples, labelled, teachers
        )

    def _films(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.plan.train)), self.plan.held)

    def _fit(
        self,
        stage: str,
        recipe: Recipe,
        network: Network,
        examples: Examples,
        films: np.ndarray,
        teachers: Sequence[Network] = (),
    ) -> Loop:
        if recipe.balance == "mini-sets":
            if (examples.labels(recipe.first_head)[films] < 0).all():
                raise HilumError(
                    f"{recipe.name} has no film with a label for {recipe.first_head}, to balance"
                )
            draws = mini_sets(films, examples.labels(recipe.first_head)[films], recipe.seed)
        else:
            weights = np.array([_weight(recipe, self.plan.train[film]) for film in films])
            if not weights.any():
                raise HilumError(f"{recipe.name} has no film to learn from: all its sources have weight 0")
            if recipe.semi.method in MIXED:
                weights = halved(weights, examples.labels(recipe.first_head)[films] >= 0)
            draws = weighted(films, weights, recipe.seed)
        val = np.arange(len(self.plan.train), len(examples))
        loop = Loop(recipe, network, Lesson(examples, draws, val, teachers))
        fit(loop, self.work / stage, self.progress)
        return loop

    def _teacher(self, recipe: Recipe, examples: Examples, films: np.ndarray) -> Network:
        weights = self.work / "teachers" / recipe.name / WEIGHTS
        # A finished teacher goes on from its checkpoint, since the run may have been given more steps.
        if once(lambda: not weights.exists() or weights.with_name(CHECKPOINT).exists()):
            loop = self._fit(f"teachers/{recipe.name}", recipe, self.new_network(recipe), examples, films)
            once(lambda: loop.average.save(weights))
        return (
            saved_network(recipe.network, recipe.input, self.plan.heads, weights).requires_grad_(False).eval()
        )

    def _pseudo_labels(self, recipe: Recipe, head: str, labelled: np.ndarray) -> dict[int, int]:
        """A teacher's classes for the unlabelled films that it is surest of, which are also written out."""
        examples, pool = self.examples(recipe.labeller()), np.setdiff1d(self._films(), labelled)
        if not len(pool):
            raise HilumError(f"teacher-student has no film to label: {head} is given or implied for them all")
        teacher = self._teacher(recipe.labeller(), examples, labelled)
        return once(lambda: self._label(teacher, examples, pool, head, recipe.semi.keep))

    def _label(
        self, teacher: Network, examples: Examples, pool: np.ndarray, head: str, keep: float
    ) -> dict[int, int]:
        device = "cuda" if torch.cuda.is_available() else "cpu"
        teacher, chances = teacher.to(device), []
        for start in range(0, len(pool), _LABELLED_AT_ONCE):
            films = examples[pool[start : start + _LABELLED_AT_ONCE]].films.to(device) / 255
            chances.append(teacher(films)[f"class.{head}"].softmax(1).cpu().numpy())
            self.progress("Labelling", start + len(films), len(pool))
        guesses = {int(pool[film]): label for film, label in top_k(np.concatenate(chances), keep)}
        classes = self.plan.heads.classes[head]
        rows = (self.plan.train[film].updated(**{head: classes[label]}) for film, label in guesses.items())
        write_manifest(self.work / MODEL_LABELLED, (row.updated(label_origin="model") for row in rows))
        return guesses


def _weight(recipe: Recipe, row: Row) -> float:
    source = recipe.source(row.source)
    return source.weight * (source.positives if row.class_label("pneumonia") == "1" else 1)


def top_k(chances: np.ndarray, keep: float) -> list[tuple[int, int]]:
    """`(film, class)` for the surest of the films put in each class: at most `keep` of all the films each."""
    most, likeliest = max(round(keep * len(chances)), 1), chances.argmax(1)
    return [
        (film, label)
        for label in range(chances.shape[1])
        for film in [each for each in np.argsort(-chances[:, label]) if likeliest[each] == label][:most]
    ]
