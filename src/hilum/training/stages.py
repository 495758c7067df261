"""The stages of training that make one model: its teachers', any on pseudo-labels, and its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from hilum.errors import HilumError
from hilum.model.card import Heads, Input, load_card
from hilum.model.folder import WEIGHTS, model_folder
from hilum.model.model import Model
from hilum.parallel import Progress
from hilum.training.distillation import Predictor, StoredTargets
from hilum.training.examples import Examples
from hilum.training.fit import CHECKPOINT, fit
from hilum.training.linear_probe import fit_new_heads
from hilum.training.loop import Loop, Task
from hilum.training.model_labels import save_labels
from hilum.training.network import Network, new_network, saved_network
from hilum.training.network.base import is_learning
from hilum.training.outputs import FIRST_MASKS, boxes_key, mask_key
from hilum.training.plan import Plan
from hilum.training.precision import device
from hilum.training.prepared import fingerprint, prepare
from hilum.training.processes import once
from hilum.training.pseudo_labels import class_probabilities, top_k
from hilum.training.recipe import BRANCH, NOISY_STUDENT, SHAPE, TAUGHT, Recipe
from hilum.training.sampling import draws_of
from hilum.vocabulary import LUNGS, PNEUMONIA, finding_spec

MODEL_LABELLED = "model-labelled.csv"

_MODEL, _STUDENT = "model", "student"  # the folders of two stages
_PROBE_FILMS = 200, 2000  # for the linear fit of new heads: a quarter of what the run will see, within these
_LEAST_DRAWS = 2  # of each film on average, for storing the starting model's predictions to save time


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
        prepared = prepare(
            [*self.plan.train, *self.plan.val],
            recipe.input,
            self.plan.heads,
            guide,
            self.cache,
            self.progress,
        )
        examples = Examples(prepared, self.plan.heads, recipe.implied_labels, recipe.ellipses)
        examples.ignore_labels(self.plan.ignored)
        return examples

    def new_network(self, recipe: Recipe, examples: Examples | None = None) -> Network:
        """The network before its first step. With `examples`, its new heads start from a linear fit."""
        torch.manual_seed(recipe.seed)
        if not recipe.start_from:
            network = new_network(recipe.network, recipe.input, self.plan.heads)
            if recipe.freeze_stride and recipe.network.pretrained and not recipe.network.is_transformer:
                network.freeze(network.early_layers(recipe.freeze_stride))
            return network
        folder, settings = (
            model_folder(recipe.start_from),
            recipe.network.model_copy(update={"pretrained": False}),
        )
        start = load_card(folder)
        on_branch = [
            {*heads.findings, *heads.masks} - {PNEUMONIA, *FIRST_MASKS}
            for heads in (start.heads, self.plan.heads)
        ]
        shape = SHAPE if set.intersection(*on_branch) else SHAPE - BRANCH
        if start.input.channels != recipe.input.channels or any(
            getattr(start.network, key) != getattr(settings, key) for key in shape
        ):
            raise HilumError(
                f"{recipe.name} must have the input and network of {recipe.start_from}, its starting model"
            )
        network = new_network(settings, recipe.input, self.plan.heads)
        loaded = network.load(folder / WEIGHTS, start.heads)
        if examples and start.network.branch == settings.branch:  # a new branch has no features yet
            once(partial(self._fit_new_heads, recipe, network, loaded, examples))
        if recipe.freeze:
            network.freeze(loaded)
            if not is_learning(network):
                raise HilumError(
                    f"freeze leaves nothing to learn: {recipe.start_from} has all of these heads"
                )
        elif recipe.freeze_stride:
            network.freeze(network.early_layers(recipe.freeze_stride))
        return network

    def has_checkpoint(self) -> bool:
        """Whether the model's own training has begun, so that its first weights no longer matter."""
        return once(lambda: any((self.work / stage / CHECKPOINT).exists() for stage in (_STUDENT, _MODEL)))

    def _fit_new_heads(self, recipe: Recipe, network: Network, loaded: set[str], examples: Examples) -> None:
        names: dict[torch.Tensor, str] = {weights: name for name, weights in network.named_parameters()}
        heads = [
            head
            for head in (*examples.classes, *examples.numbers)
            if any(names[layer.weight] not in loaded for layer in network.last_layers(head))
        ]
        most = int(np.clip(recipe.max_steps * recipe.batch_size // 4, *_PROBE_FILMS))
        fit_new_heads(network, heads, examples, self._films(), most, self.progress)

    def teach(self, recipe: Recipe, network: Network, examples: Examples) -> Loop:
        """Train a network by all of a recipe's methods. Its starting model is a teacher too."""
        teachers = []
        if recipe.predict_once or self._is_quicker_stored(recipe):
            examples = examples.with_targets(self._stored_targets(recipe))
        else:
            teachers = self._teachers(recipe, network, examples)
        if recipe.semi.method not in TAUGHT:
            return self._fit(_MODEL, recipe, network, examples, self._films(), teachers)

        head = recipe.first_head
        labelled = self._films()[examples.labels(head)[self._films()] >= 0]
        pool = np.setdiff1d(self._films(), labelled)
        probabilities = self._teachers_classes(recipe, labelled, pool)
        keep = 1 if recipe.semi.method == NOISY_STUDENT else recipe.semi.keep
        pseudo_labels = {int(pool[film]): label for film, label in top_k(probabilities, keep)}
        once(partial(self._save_classes, head, pseudo_labels))
        if recipe.semi.method == NOISY_STUDENT:
            examples = examples.with_soft_labels(pool, probabilities)
            return self._fit(_MODEL, recipe, network, examples, self._films(), teachers)

        student = recipe.model_copy(update={"name": "on the teacher's labels"})
        pretrained = self._fit(
            _STUDENT,
            student,
            network,
            examples.relabelled(head, pseudo_labels),
            np.array([*pseudo_labels]),
            teachers,
        )
        return self._fit(_MODEL, recipe, _with_weights_of(pretrained), examples, labelled, teachers)

    def _teachers(self, recipe: Recipe, student: Network, examples: Examples) -> list[Network]:
        """The networks that predict in each step, which see the student's own films."""
        start = [_start(recipe)[0]] if _imitates_start(recipe) and not student.ranks_boxes else []
        return [
            *start,
            *(self._teacher(own, examples, self._films()) for own in self._worth_training(recipe)),
        ]

    def _worth_training(self, recipe: Recipe) -> Iterator[Recipe]:
        for own in map(recipe.teacher, recipe.teachers):
            if own.max_steps <= recipe.max_steps or (self.work / "teachers" / own.name / WEIGHTS).exists():
                yield own
            else:
                self.say(f"The teacher {own.name} is left out: it would train for longer than its student.")

    def _is_quicker_stored(self, recipe: Recipe) -> bool:
        """Whether the only teacher is the starting model, and it would predict each film several times.

        A GPU's pass costs little, and a run that ends by the clock may draw few films.
        """
        draws_a_film = min(recipe.max_steps * recipe.batch_size / len(self._films()), recipe.epochs or np.inf)
        return (
            _imitates_start(recipe)
            and recipe.can_predict_once
            and not (recipe.teachers or recipe.max_minutes)
            and device() == "cpu"
            and draws_a_film >= _LEAST_DRAWS
        )

    def _stored_targets(self, recipe: Recipe) -> StoredTargets:
        stored = [self._predicted_by_start(recipe, self._films())] if _imitates_start(recipe) else []
        stored += [self._predicted_by_teacher(own, recipe) for own in self._worth_training(recipe)]
        return StoredTargets(stored)

    def _predicted_by_start(self, recipe: Recipe, films: np.ndarray) -> tuple[Path, np.ndarray]:
        """The file of the starting model's predictions for some films, and those films."""
        network, settings = _start(recipe)
        return self._predicted(recipe, network, settings, self.plan.heads, films), films

    def _predicted_by_teacher(self, own: Recipe, student: Recipe) -> tuple[Path, np.ndarray]:
        """Train a teacher of classes. Gives the file of its predictions, and the films of its sources."""
        films = np.array([film for film in self._films() if own.source(self.plan.train[film].source).weight])
        heads = self.plan.heads.only_classes(own.heads.class_heads)
        if not len(films) or not heads.classes:
            raise HilumError(
                f"the teacher {own.name} has no source to learn from, or no class or finding to learn"
            )
        ignored = [head for head in self.plan.ignored if head in heads.classes]
        rows = [self.plan.train[film] for film in films]
        stages = replace(self, plan=replace(self.plan, train=rows, heads=heads, held=(), ignored=ignored))
        teacher = stages._teacher(own, stages.examples(own), stages._films())
        taught = heads.only_classes({*heads.classes} - {*teacher.untrained})
        return self._predicted(student, teacher, own.input, taught, films), films

    def _predicted(
        self, student: Recipe, teacher: Network, settings: Input, heads: Heads, films: np.ndarray
    ) -> Path:
        rows, mask_size = [self.plan.train[film] for film in films], student.input.size // 2
        guide = Model(student.guide) if settings.needs_lungs else None
        path = self.cache / f"{fingerprint(rows, heads, teacher.digest(), settings, heads, mask_size)}.npy"
        predictor = Predictor(teacher, settings, guide, heads, student.precision)
        once(partial(predictor.write, path, rows, mask_size, self.progress))
        return path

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
        draws = draws_of(recipe, self.plan, examples, films)
        val = np.arange(len(self.plan.train), len(examples))
        loop = Loop(recipe, network, Task(examples, draws, val, teachers, self._beyond_lungs()))
        fit(loop, self.work / stage, self.progress)
        return loop

    def _beyond_lungs(self) -> list[str]:
        heads = self.plan.heads
        specs = (self.plan.specs.get(name) or finding_spec(name) for name in heads.findings)
        anywhere = [spec.name for spec in specs if spec.region != LUNGS]
        masks = [
            name for name in heads.masks if name in anywhere or name not in (*heads.findings, *FIRST_MASKS)
        ]
        return [*anywhere, *heads.numbers, *map(boxes_key, anywhere), *map(mask_key, masks)]

    def _teacher(self, recipe: Recipe, examples: Examples, films: np.ndarray) -> Network:
        weights = self.work / "teachers" / recipe.name / WEIGHTS
        # A finished teacher resumes from its checkpoint, since the run may have been given more steps.
        has_begun = once(weights.with_name(CHECKPOINT).exists)
        if has_begun or not once(weights.exists):
            network = self.new_network(recipe, None if has_begun else examples)
            loop = self._fit(f"teachers/{recipe.name}", recipe, network, examples, films)
            once(lambda: loop.average.save(weights))
        teacher = saved_network(recipe.network, recipe.input, self.plan.heads, weights)
        teacher.untrained = examples.unlabelled(films)
        return teacher.requires_grad_(False).eval()

    def _teachers_classes(self, recipe: Recipe, labelled: np.ndarray, pool: np.ndarray) -> np.ndarray:
        """The probabilities that a teacher of the `labelled` films gives to the classes of the `pool`."""
        head, labeller = recipe.first_head, recipe.labeller()
        if not len(pool):
            raise HilumError(
                f"{recipe.semi.method} has no film to label: {head} is given or implied for them all"
            )
        examples = self.examples(labeller)
        teacher = self._teacher(labeller, examples, labelled)
        mirror = recipe.semi.method == NOISY_STUDENT and recipe.augment.flip > 0
        return once(partial(class_probabilities, teacher, examples, pool, head, mirror, self.progress))

    def _save_classes(self, head: str, labels: dict[int, int]) -> None:
        classes = self.plan.heads.classes[head]
        rows = (self.plan.train[film].updated(**{head: classes[label]}) for film, label in labels.items())
        save_labels(self.work / MODEL_LABELLED, rows, head)


def _imitates_start(recipe: Recipe) -> bool:
    return bool(recipe.start_from) and recipe.imitate_start and not recipe.freeze


def _start(recipe: Recipe) -> tuple[Network, Input]:
    """The starting model's network, and its input."""
    card = load_card(folder := model_folder(recipe.start_from))
    return saved_network(card.network, card.input, card.heads, folder / WEIGHTS), card.input


def _with_weights_of(loop: Loop) -> Network:
    """The loop's network, with what was frozen still frozen, and with the running average as its weights."""
    loop.network.load_state_dict(loop.average.state_dict())
    return loop.network
