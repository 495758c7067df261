"""Running the loop: the device, the precision, checkpoints and logs."""

import logging
import signal
import time
import warnings
from pathlib import Path

from lightning import Trainer
from lightning.pytorch.callbacks import LambdaCallback
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities.exceptions import SIGTERMException

from hilum.errors import HilumError
from hilum.parallel import Progress
from hilum.training import processes
from hilum.training.loop import Loop
from hilum.training.precision import chosen_precision, device

CHECKPOINT = "last.ckpt"

_VALIDATIONS, _LEAST_STEPS_BETWEEN = 8, 200


def fit(loop: Loop, folder: Path, progress: Progress) -> int:
    """Train to the end of the schedule, resuming from the checkpoint in `folder`. Gives the steps made."""
    recipe, checkpoint = loop.recipe, folder / CHECKPOINT
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)

    saved, between = time.monotonic(), max(loop.steps // _VALIDATIONS, _LEAST_STEPS_BETWEEN)

    def after_part(trainer: Trainer, *_: object) -> None:
        nonlocal saved
        if loop.parts_done % loop.parts:  # a checkpoint inside a step would lose that step's gradients
            return
        progress(f"Training {recipe.name}", trainer.global_step, loop.steps)
        if trainer.global_step % between == 0:  # a run resumed from here would skip the coming validation
            return
        if processes.once(lambda: time.monotonic() - saved > recipe.checkpoint_seconds):
            _save(trainer, checkpoint)
            saved = time.monotonic()

    trainer = Trainer(
        accelerator=device(),
        **processes.layout(),
        use_distributed_sampler=False,
        precision=chosen_precision(recipe.precision),
        benchmark=True,
        max_steps=loop.steps,
        accumulate_grad_batches=loop.parts,
        # Clipping would cut down just the steps that hold a rare film, and so undo its class's weight.
        gradient_clip_val=None if recipe.balance == "class-weights" else 5.0,
        val_check_interval=between * loop.parts,
        check_val_every_n_epoch=None,
        num_sanity_val_steps=0,
        callbacks=[loop.timer, LambdaCallback(on_train_batch_end=after_part)],
        logger=TensorBoardLogger(folder, name="logs", version="", default_hp_metric=False),
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")  # advice on loaders that does not apply
        try:
            trainer.fit(loop, ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True)
        except SIGTERMException:  # Lightning would exit with status 0, as if there were a model
            raise SystemExit(128 + signal.SIGTERM) from None
        if not all(weights.isfinite().all() for weights in loop.average.parameters()):
            raise HilumError("training diverged: lower optimiser.learning_rate")
        _save(trainer, checkpoint)
    return trainer.global_step


def _save(trainer: Trainer, checkpoint: Path) -> None:
    temporary = checkpoint.with_suffix(".temporary")
    trainer.save_checkpoint(temporary, weights_only=False)  # every process takes part, and the first writes
    processes.once(lambda: temporary.replace(checkpoint))
