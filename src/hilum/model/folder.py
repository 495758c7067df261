"""The files of a model folder, and finding and copying such folders."""

import shutil
from collections.abc import Collection
from pathlib import Path

from hilum.errors import HilumError
from hilum.files import replacing

CARD, GRAPH, WEIGHTS = "card.json", "model.onnx", "weights.safetensors"
SEEN_FILMS = "seen_films.npz"
GUIDE = "guide"  # the folder, inside a model's, of the model that screens films and finds lungs for it
MEMBERS = "members.txt"  # in place of a card: the model folders, beside it, of an ensemble
SHIPPED = Path(__file__).parents[1] / "models"


def named_folder(model: str | Path | None) -> Path:
    """The folder of a model or an ensemble, given as a path or a shipped model's name."""
    model = SHIPPED / "default" if model is None else model
    for folder in (Path(model).expanduser(), SHIPPED / model):
        if (folder / CARD).is_file() or (folder / MEMBERS).is_file():
            return folder
    raise HilumError(f"{model} is not a model folder: it has no {CARD}")


def model_folders(model: str | Path | None) -> list[Path]:
    """The folder of a model, or those of all the models in an ensemble."""
    folder = named_folder(model)
    if (folder / CARD).is_file():
        return [folder]
    return [each for name in _members(folder / MEMBERS) for each in model_folders(folder / name)]


def model_folder(model: str | Path | None) -> Path:
    first, *others = model_folders(model)
    if others:
        raise HilumError(f"{model} is an ensemble, where one model is needed, such as {first}")
    return first


def _members(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines()
    names = list(filter(None, map(str.strip, lines)))
    if not names or any(Path(name).name != name or name == ".." or not name.isprintable() for name in names):
        raise HilumError(f"{path} must list the names of model folders beside it, one to a line, in UTF-8")
    return names


def model_files(folder: Path) -> list[Path]:
    """The names of the files that a model in this folder may have. The card, which completes it, is last."""
    guide = [GUIDE / name for name in model_files(folder / GUIDE)] if (folder / GUIDE).is_dir() else []
    return [*guide, *map(Path, (WEIGHTS, SEEN_FILMS, GRAPH, CARD))]


def copy_model(source: Path, target: Path, without: Collection[str] = ()) -> None:
    """Copy a model with its guide, but for the files of its own that are named in `without`."""
    for name in model_files(source):
        if str(name) not in without and (source / name).exists():
            with replacing(target / name) as temporary:
                shutil.copyfile(source / name, temporary)
