"""The one training loop."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, cast

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import Timer
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader

from hilum.training import processes
from hilum.training.augment import blank_outside, changed, corrupt, mosaic, some, vary_appearance, vary_pose
from hilum.training.batch import Batch
from hilum.training.distillation import soft_targets
from hilum.training.draws import Draws
from hilum.training.examples import Examples
from hilum.training.extra_losses import extra_losses
from hilum.training.losses import implied_losses, labelled, teacher_losses, total
from hilum.training.network import Network
from hilum.training.network.cpu_gradients import QuickGradients
from hilum.training.outputs import IS_FRONTAL, Outputs
from hilum.training.recipe import Recipe
from hilum.training.schedule import Schedule
from hilum.vocabulary import LUNGS

_AVERAGE_SPAN = 10  # the running average of the weights looks back over about this fraction of the steps
_LOG_EVERY = 20
_MOST_VAL_FILMS = 300  # val films whose losses are logged during a run; calibration takes them all


@dataclass(frozen=True)
class Task:
    """What one stage of training learns from: the `examples` in the order of `draws`, and `teachers`.

    `val` are the indices of the examples whose losses are only logged. `beyond_lungs` are the keys of the
    losses whose evidence may lie outside the lungs.
    """

    examples: Examples
    draws: Draws
    val: np.ndarray
    teachers: Sequence[Network] = ()
    beyond_lungs: Collection[str] = ()


class Loop(lightning.LightningModule):
    """Trains `network`, and keeps the running `average` of its weights.

    A step's films and random numbers follow from the seed and the step alone, so resuming changes nothing.
    """

    def __init__(self, recipe: Recipe, network: Network, task: Task) -> None:
        super().__init__()
        self.recipe, self.task, self.examples = recipe, task, task.examples
        self.network = network.to(memory_format=torch.channels_last)
        self.averaged = AveragedModel(self.network, multi_avg_fn=_average, use_buffers=True)
        self.averaged.eval().requires_grad_(False)
        self.schedule = Schedule(recipe.optimiser)
        self.extras = nn.ModuleList(extra_losses(recipe, task.examples, task.draws.films))
        own = max(recipe.batch_size // processes.count(), 2)
        self.parts = 1 if torch.cuda.is_available() else math.ceil(own / network.cpu_batch)
        self.part_size = own // self.parts
        films_a_step = processes.count() * self.parts * self.part_size
        by_epochs = (recipe.epochs or math.inf) * task.draws.length / films_a_step
        self.steps = math.ceil(min(recipe.max_steps, by_epochs))
        self.timer = Timer(timedelta(minutes=recipe.max_minutes) if recipe.max_minutes else None)
        self.seen: dict[str, list[Tensor]] = defaultdict(list)

    @property
    def average(self) -> Network:
        return cast(Network, self.averaged.module)

    def share_done(self) -> float:
        """How far the schedule is: by steps, or by the clock where that is further."""
        minutes = self.recipe.max_minutes
        by_clock = processes.once(self.timer.time_elapsed) / 60 / minutes if minutes else 0
        return min(max((self.global_step + 0.5) / self.steps, by_clock), 1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.schedule.optimiser(self.network)

    def train_dataloader(self) -> DataLoader[Batch]:
        def indices() -> Any:  # a generator, so that it asks for the step after a checkpoint is restored
            for part in itertools.count(self.global_step * self.parts):
                yield self.task.draws.take(_own(part) * self.part_size, self.part_size)

        return DataLoader(
            self.examples, batch_size=None, sampler=indices(), pin_memory=torch.cuda.is_available()
        )

    def val_dataloader(self) -> DataLoader[Batch]:
        indices = self.task.val[:: len(self.task.val) // _MOST_VAL_FILMS + 1]
        parts = [indices[start : start + self.part_size] for start in range(0, len(indices), self.part_size)]
        return DataLoader(self.examples, batch_size=None, sampler=parts)

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        return replace(batch, films=batch.films / 255, masks=batch.masks / 255)

    def on_train_start(self) -> None:
        self.first_part = self.global_step * self.parts
        self.parts_done = 0
        for teacher in self.task.teachers:
            teacher.eval().to(self.device).to(memory_format=torch.channels_last)
        if self.recipe.compile and self.device.type == "cuda":
            for network in (self.network, *self.task.teachers):
                network.compile(dynamic=False)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        part = _own(self.first_part + self.parts_done)
        torch.manual_seed(hash((self.recipe.seed, part)) % 2**32)
        self.parts_done += 1
        batch, targets, blanked = self._augment(batch, part)
        with QuickGradients() if self.device.type == "cpu" else nullcontext():
            losses, outputs = self.network.losses(batch)
        for extra in self.extras:
            head = self.recipe.first_head
            losses[head] = extra(losses[head], outputs, batch, self.share_done())
        if self.recipe.implied_labels:
            losses |= {head: losses[head] + loss for head, loss in implied_losses(outputs, batch).items()}
        targets = {name: each for name, each in targets.items() if name in outputs}  # frozen heads give none
        imitated = teacher_losses(outputs, targets, self.network.heads.numbers)
        for head, loss in imitated.items():
            if head in self._untrained(part):
                continue
            weight = torch.where(labelled(batch, head), self.recipe.imitation, 1.0) * batch.known[IS_FRONTAL]
            losses[head] = self.recipe.label_weight * losses[head] + loss * weight
        losses |= {
            head: losses[head].index_fill(0, blanked, 0) for head in self.task.beyond_lungs if head in losses
        }
        if self.logger and self.global_step % _LOG_EVERY == 0:
            self.logger.log_metrics(
                {f"train/{n}": v.mean().item() for n, v in losses.items()}, self.global_step
            )
        return total(losses, batch.mask_names)

    @torch.no_grad()
    def _augment(self, batch: Batch, part: int) -> tuple[Batch, Outputs, Tensor]:
        """The changed batch, a teacher's prediction for it, and the films that are blank outside the lungs.

        The teacher sees the films moved but not degraded.
        """
        settings = self.recipe.augment
        with torch.autocast(self.device.type, enabled=False):
            batch = vary_pose(mosaic(batch, settings.mosaic) if settings.mosaic else batch, settings)
        targets = batch.targets
        if self.task.teachers:
            targets = soft_targets(self._teacher(part), batch.films, self.network.heads)
        blanked = some(batch.films, settings.blank_outside * ("lungs" in self.network.heads.masks))
        films = changed(
            blanked, lambda f: blank_outside(f, self._lungs(batch, targets, blanked, part)), batch.films
        )
        with torch.autocast(self.device.type, enabled=False):
            batch = replace(batch, films=vary_appearance(films, settings))
            learns_checks = self.recipe.heads.checks and not self.recipe.freeze
            return corrupt(batch) if learns_checks else batch, targets, blanked

    def _lungs(self, batch: Batch, targets: Outputs, films: Tensor, part: int) -> Tensor:
        """Found by a network, since the films that have masks may be of one class."""
        if "mask.lungs" in targets and LUNGS not in self._untrained(part):
            return targets["mask.lungs"][films]
        return self.average(batch.films[films])["mask.lungs"].sigmoid()

    def _teacher(self, part: int) -> Network:
        """They take turns. Cross-entropy is linear in its target, so the student still learns their mean."""
        return self.task.teachers[part % len(self.task.teachers)]

    def _untrained(self, part: int) -> Collection[str]:
        return self._teacher(part).untrained if self.task.teachers else ()

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        self.schedule.set_rates(optimizer, self.share_done())

    def optimizer_step(self, *arguments: Any, **options: Any) -> None:
        super().optimizer_step(*arguments, **options)
        self.averaged.update_parameters(self.network)

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        for head, loss in self.average.losses(batch)[0].items():
            self.seen[head].append(loss[labelled(batch, head)])

    def on_validation_epoch_end(self) -> None:
        losses = {f"val/{head}": torch.cat(each).mean().item() for head, each in self.seen.items()}
        losses = {name: loss for name, loss in losses.items() if not math.isnan(loss)}
        if losses:
            self.schedule.observe(processes.once(lambda: sum(losses.values())))
        if self.logger:
            self.logger.log_metrics(losses, self.global_step)
        self.seen.clear()


def _average(averaged: Sequence[Tensor], current: Sequence[Tensor], steps: Tensor | int) -> None:
    for old, new in zip(averaged, current, strict=True):
        if old.is_floating_point():
            old.lerp_(new, _AVERAGE_SPAN / (_AVERAGE_SPAN + steps))


def _own(part: int) -> int:
    """The place of this process's part among those of all the processes."""
    return part * processes.count() + processes.rank()
