"""The folder that a run trains into: its lock, its checkpoints, and the models that end up there."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from hilum.errors import HilumError
from hilum.model.folder import CARD, MEMBERS, WEIGHTS, model_files, model_folder, named_folder
from hilum.outputs import Outputs, output_folder
from hilum.training.plan import Plan
from hilum.training.prepared import fingerprint
from hilum.training.processes import once
from hilum.training.recipe import TAUGHT, Recipe

WORK, PREPARED, FOLD_FIGURES = "training", ".prepared", "folds.json"

_FINGERPRINT = "run.txt"
_CHECKPOINT_FORMAT = 2
_MAY_CHANGE = {"checkpoint_seconds", "precision", "compile", "sensitivity", "cache"}
_LENGTH = {"max_steps", "epochs", "max_minutes"}


class Destination:
    """Only the first process may call its methods. A place is a model's folder, from the run's own."""

    outputs: Outputs

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self.folder, self._overwrite = folder, overwrite

    def claim(self, runs: dict[Path, tuple[Recipe, Plan]]) -> None:
        """Make a folder for each model's checkpoints, once it is sure that no other run's work is lost.

        A model may have taken days, so another run's is replaced only with `overwrite`, even if it is
        unedited.
        """
        fingerprints = {self.folder / place / WORK: _run_fingerprint(*run) for place, run in runs.items()}
        if foreign := next((work for work in fingerprints if _is_users_own(work)), None):
            raise HilumError(
                f"{foreign} holds your own files, and a run keeps its checkpoints there: write elsewhere"
            )
        places = [*runs, *(card.parent.relative_to(self.folder) for card in _cards(self.folder))]
        others = [
            folder
            for folder in dict.fromkeys(self.folder / place for place in places)
            if _holds_work(folder)
            and _stored_fingerprint(folder / WORK) != fingerprints.get(folder / WORK, "")
        ]
        if others and not self._overwrite:
            raise HilumError(
                f"{others[0]} holds a model, or a run of another recipe or other films: write elsewhere, or "
                "use `overwrite` to replace it"
            )
        lists = (
            parent / name for place in places for parent in place.parents for name in (MEMBERS, FOLD_FIGURES)
        )
        self.outputs.claim(
            [*lists, *(place / name for place in places for name in model_files(self.folder / place))]
        )
        for folder in others:
            if _stored_fingerprint(folder / WORK):
                shutil.rmtree(folder / WORK)
        for work, digest in fingerprints.items():
            work.mkdir(parents=True, exist_ok=True)
            (work / _FINGERPRINT).write_text(digest)

    def install(self, finished: Path, place: Path) -> None:
        """Move a finished model into its place."""
        for name in model_files(finished):
            if (finished / name).exists():
                self.outputs.put(finished / name, place / name)
        shutil.rmtree(finished, ignore_errors=True)

    def write(self, name: Path, text: str) -> Path:
        with self.outputs.writing(name) as path:
            path.write_text(text, encoding="utf-8")
        return self.folder / name


@contextmanager
def opened(folder: Path, recipe: Recipe, inputs: Iterable[Path], overwrite: bool) -> Iterator[Destination]:
    """Lock the folder. The models that the recipe starts from or is guided by count among the `inputs`."""
    destination = Destination(folder, overwrite)
    models = [named_folder(model) for model in (recipe.start_from, recipe.guide) if model]
    inputs = [*inputs, *(model / name for model in models for name in model_files(model))]

    def enter(stack: ExitStack) -> None:
        destination.outputs = stack.enter_context(
            output_folder(folder, "train", inputs=inputs, overwrite=overwrite)
        )

    with ExitStack() as stack:
        once(partial(enter, stack))
        yield destination


def _cards(folder: Path) -> Iterator[Path]:
    """The cards of the model in a folder, or of the members that it lists."""
    if (folder / CARD).is_file():
        yield folder / CARD
    if (folder / MEMBERS).is_file():
        listed = (folder / MEMBERS).read_text(encoding="utf-8-sig", errors="replace").splitlines()
        for member in folder.iterdir():
            yield from _cards(member) if member.name in map(str.strip, listed) else ()


def _is_users_own(work: Path) -> bool:
    """Even `overwrite` must not adopt such a folder, since a later run would delete it."""
    if not work.is_dir():
        return work.exists()
    return not _stored_fingerprint(work) and any(
        path.name not in (PREPARED, _FINGERPRINT) for path in work.iterdir()
    )


def _holds_work(folder: Path) -> bool:
    return (folder / CARD).exists() or (folder / WEIGHTS).exists() or any((folder / WORK).rglob("*.ckpt"))


def _stored_fingerprint(work: Path) -> str | None:
    return (work / _FINGERPRINT).read_text() if (work / _FINGERPRINT).is_file() else None


def _run_fingerprint(recipe: Recipe, plan: Plan) -> str:
    """Changes with the films, their labels, the starting weights, and any key that cannot change midway."""
    # Where each stage builds on the last, a longer run has to start again.
    staged = recipe.semi.method in TAUGHT or recipe.annotation.rounds
    settings = recipe.model_dump(
        exclude=_MAY_CHANGE if staged else _MAY_CHANGE | _LENGTH, exclude_defaults=True
    )
    if recipe.annotation.rounds:  # a round's finished model is not calibrated again
        settings["sensitivity"] = recipe.sensitivity
    else:
        settings["findings"] = {name: each.region for name, each in recipe.findings.items() if each.region}
    if recipe.start_from:
        with (model_folder(recipe.start_from) / WEIGHTS).open("rb") as weights:
            settings["start_from"] = hashlib.file_digest(weights, "sha256").hexdigest()
    if plan.held:
        settings["held"] = list(plan.held)
    rows = [*plan.train, *plan.val]
    return fingerprint(rows, plan.heads, _CHECKPOINT_FORMAT, settings, [row.values for row in rows])
