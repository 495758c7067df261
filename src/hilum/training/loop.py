"""The one training loop."""

import copy
import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import Timer
from torch import Tensor
from torch.utils.data import DataLoader

from hilum.training.augment import blank_outside, spoil, vary_appearance, vary_pose
from hilum.training.batch import Batch
from hilum.training.examples import Draws, Examples
from hilum.training.losses import implied_losses, label_losses, labelled, teacher_losses, total
from hilum.training.network import Network, Outputs
from hilum.training.recipe import Recipe

_AVERAGE_SPAN = 10  # the running average of the weights looks back over about this fraction of the steps
_LOG_EVERY = 20
_CPU_BATCH = 16  # a CPU takes a larger batch in parts, to bound its memory


class Loop(lightning.LightningModule):
    """Trains `network` on the first `train` examples, and watches the losses of `average` on the rest.

    A step's films and random numbers follow from the seed and the step alone, so resuming changes nothing.
    """

    def __init__(
        self, recipe: Recipe, network: Network, teachers: Sequence[Network], examples: Examples, train: int
    ) -> None:
        super().__init__()
        self.recipe, self.examples, self.train_count = recipe, examples, train
        self.network = network.to(memory_format=torch.channels_last)
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        self.teachers = tuple(teachers)  # no submodules, so that they stay out of checkpoints
        self.parts = 1 if torch.cuda.is_available() else math.ceil(recipe.batch_size / _CPU_BATCH)
        self.part_size = recipe.batch_size // self.parts
        self.timer = Timer(timedelta(minutes=recipe.max_minutes) if recipe.max_minutes else None)
        self.seen: dict[str, list[Tensor]] = defaultdict(list)

    def share_done(self) -> float:
        """How far the schedule is: by steps, or by the clock where that is further."""
        by_clock = self.timer.time_elapsed() / 60 / (self.recipe.max_minutes or math.inf)
        return min(max((self.global_step + 0.5) / self.recipe.max_steps, by_clock), 1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        settings = self.recipe.optimiser
        groups: dict[tuple[bool, bool], list[Tensor]] = defaultdict(list)
        for name, weights in self.network.named_parameters():
            groups[name.startswith("encoder."), weights.ndim > 1].append(weights)
        return torch.optim.AdamW(
            {
                "params": weights,
                "peak": settings.learning_rate * (settings.encoder_rate if in_encoder else 1),
                "weight_decay": settings.weight_decay * decays,
            }
            for (in_encoder, decays), weights in groups.items()
        )

    def train_dataloader(self) -> DataLoader[Batch]:
        rows = self.examples.prepared.rows[: self.train_count]
        draws = Draws(np.array([self.recipe.source(row.source).weight for row in rows]), self.recipe.seed)

        def indices() -> Any:  # a generator, so that it asks for the step after a checkpoint is restored
            for part in itertools.count(self.global_step * self.parts):
                yield draws.take(part * self.part_size, self.part_size)

        return DataLoader(
            self.examples, batch_size=None, sampler=indices(), pin_memory=torch.cuda.is_available()
        )

    def val_dataloader(self) -> DataLoader[Batch]:
        indices = np.arange(self.train_count, len(self.examples.prepared.rows))
        parts = [indices[start : start + self.part_size] for start in range(0, len(indices), self.part_size)]
        return DataLoader(self.examples, batch_size=None, sampler=parts)

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        return replace(batch, films=batch.films / 255, masks=batch.masks / 255)

    def on_train_start(self) -> None:
        self.first_part = self.global_step * self.parts
        self.parts_done = 0
        for teacher in self.teachers:
            teacher.eval().to(self.device).to(memory_format=torch.channels_last)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        torch.manual_seed(hash((self.recipe.seed, self.first_part + self.parts_done)) % 2**32)
        self.parts_done += 1
        batch, taught = self._augment(batch)
        outputs = self.network(batch.films)
        losses = label_losses(outputs, batch)
        extras = implied_losses(outputs, batch) if self.recipe.implied_labels else {}
        for head, loss in teacher_losses(outputs, taught).items():
            weight = torch.where(labelled(batch, head), self.recipe.imitation, 1.0) * batch.known["chest"]
            losses[head] = losses[head] + loss * weight
        losses |= {head: losses[head] + loss for head, loss in extras.items()}
        if self.logger and self.global_step % _LOG_EVERY == 0:
            self.logger.log_metrics(
                {f"train/{n}": v.mean().item() for n, v in losses.items()}, self.global_step
            )
        return total(losses)

    @torch.no_grad()
    def _augment(self, batch: Batch) -> tuple[Batch, Outputs]:
        """The changed batch, and what the teachers say of it. They see the films moved but not degraded."""
        settings = self.recipe.augment
        with torch.autocast(self.device.type, enabled=False):
            batch = vary_pose(batch, settings)
        taught = self._teach(batch.films)
        with torch.autocast(self.device.type, enabled=False):
            lungs = taught.get("mask.lungs", batch.masks[:, 0])
            films = blank_outside(batch.films, lungs, settings.blank_outside)
            batch = replace(batch, films=vary_appearance(films, settings))
            return spoil(batch) if self.recipe.heads.checks else batch, taught

    def _teach(self, films: Tensor) -> Outputs:
        """The teachers' mean probabilities and boxes, for the heads that they share with the student."""
        heads, said = self.network.heads, defaultdict(list)
        for teacher in self.teachers:
            outputs = teacher(films)
            for name, classes in teacher.heads.classes.items():
                if heads.classes.get(name) == classes and name in self.examples.classes:
                    said[f"class.{name}"].append(outputs[f"class.{name}"].softmax(1))
            for name in (name for name in teacher.heads.masks if name in heads.masks):
                said[f"mask.{name}"].append(outputs[f"mask.{name}"].sigmoid())
            if heads.boxes and teacher.heads.boxes:
                said["box.score"].append(outputs["box.score"].sigmoid())
                said["box.corners"].append(outputs["box.corners"])
        return {name: torch.stack(each).mean(0) for name, each in said.items()}

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        done, warm_up = self.share_done(), self.recipe.optimiser.warm_up
        factor = min(done / warm_up, 1) * (0.51 + 0.49 * math.cos(math.pi * done))
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * factor

    def optimizer_step(self, *arguments: Any, **options: Any) -> None:
        share = _AVERAGE_SPAN / (_AVERAGE_SPAN + self.global_step)
        super().optimizer_step(*arguments, **options)
        average, current = (
            [each.detach() for each in (*net.parameters(), *net.buffers()) if each.is_floating_point()]
            for net in (self.average, self.network)
        )
        torch._foreach_lerp_(average, current, share)

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        for head, loss in label_losses(self.average(batch.films), batch).items():
            self.seen[head].append(loss[labelled(batch, head)])

    def on_validation_epoch_end(self) -> None:
        losses = {f"val/{head}": torch.cat(each) for head, each in self.seen.items()}
        if self.logger:
            self.logger.log_metrics(
                {n: v.mean().item() for n, v in losses.items() if len(v)}, self.global_step
            )
        self.seen.clear()
