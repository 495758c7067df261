"""The files of a model folder, and finding and copying such folders."""

import shutil
from pathlib import Path

from hilum.errors import HilumError
from hilum.files import replacing

CARD, GRAPH, WEIGHTS = "card.json", "model.onnx", "weights.safetensors"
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


def copy_model(source: Path, target: Path, names: tuple[str, ...] = (WEIGHTS, GRAPH, CARD)) -> None:
    """Copy a model's guide, and those of its files in `names` that it has."""
    if (source / GUIDE).is_dir():
        copy_model(source / GUIDE, target / GUIDE, (GRAPH, CARD))
    for name in (name for name in names if (source / name).exists()):
        with replacing(target / name) as draft:
            shutil.copyfile(source / name, draft)
