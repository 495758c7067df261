"""A run's folder. A run is written beside the earlier one, and takes its place only when it is whole."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hilum.errors import HilumError
from hilum.film.save import mask_png
from hilum.reading.inputs import Inputs
from hilum.reading.names import output_names
from hilum.reading.reading import Reading
from hilum.reading.signed import PICTURES, is_signed, picture_path, write_signed

READINGS = "readings.jsonl"


def check_folder(out: Path, files: Iterable[str], inputs: Inputs) -> None:
    """Refuse, before any work, a folder in which `files` would replace what is the user's."""
    for folder in (out, *(out / name for name in PICTURES.values())):
        if folder.exists() and not folder.is_dir():
            raise HilumError(f"{folder} is a file, where the results need a folder; choose another --out")
    for path in (out / name for name in files):
        if path in inputs:
            raise HilumError(f"the results would replace the input {path}; choose another --out")
        if path.is_dir() or (path.exists() and not (out / READINGS).exists()):
            raise HilumError(f"{path} is in the way, and is not from an earlier run; choose another --out")


def free_names(out: Path, inputs: Inputs) -> Iterator[str]:
    """A name for each film under which its pictures replace nothing but those of an earlier run."""

    def is_free(name: str) -> bool:
        paths = (out / picture_path(name, kind) for kind in PICTURES)
        return all(is_signed(path) and path not in inputs for path in paths if os.path.lexists(path))

    return output_names((film.path for film in inputs.films), is_free)


def save_masks(reading: Reading, folder: Path, name: str) -> Reading:
    """Write a reading's masks, and return the reading with their paths."""
    paths = {}
    for kind, mask in (("lungs", reading.lungs), ("opacity", reading.opacity)):
        if mask is not None:
            paths[kind] = picture_path(name, kind)
            write_signed(folder / paths[kind], mask_png(mask))
    return reading.model_copy(update={"masks": paths or None})


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yield a new folder whose files move into `out` if the block succeeds.

    If it fails, the readings made so far stay in that folder, and a note on the exception says so.
    """
    draft = out / f"unfinished-{uuid.uuid4().hex[:8]}"
    draft.mkdir(parents=True)
    try:
        yield draft
    except BaseException as error:
        if (draft / READINGS).is_file() and (draft / READINGS).stat().st_size:
            error.add_note(f"Earlier results are untouched. The readings made so far are in {draft}")
        else:
            shutil.rmtree(draft)
        raise
    try:
        _move(draft, out)
    except KeyboardInterrupt:
        _move(draft, out)  # stopping here would leave the earlier readings with this run's masks
        raise


def _move(draft: Path, out: Path) -> None:
    out.mkdir(exist_ok=True)
    for name in sorted(os.listdir(draft), key=READINGS.__eq__):  # noqa: PTH208 (names take less memory)
        if (draft / name).is_dir():
            _move(draft / name, out / name)
        else:
            (draft / name).replace(out / name)
    draft.rmdir()
