"""A run that is not yet whole. It is written beside the earlier one, and then takes its place."""

import hashlib
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hilum.film.provenance import PICTURES, UNFINISHED, is_signed, picture_path
from hilum.reading.reading import READINGS
from hilum.workflows.read.folder import EARLIER
from hilum.workflows.read.journal import JOURNAL, Journal, Record, open_journal, stamp


@dataclass(frozen=True)
class StagingDir:
    """A run's own `folder`, within the one that it will fill."""

    folder: Path
    journal: Journal

    def has_files(self, record: Record) -> bool:
        """Whether the files of a record are here as they were written.

        Those that had been moved into place when a kill came are fetched back.
        """
        for name, written in record.files.items():
            here, in_place = self.folder / name, self.folder.parent / name
            if not _is_same(here, written):
                if not ((self.folder / EARLIER).exists() and _is_same(in_place, written)):
                    return False
                here.parent.mkdir(exist_ok=True)
                in_place.replace(here)
        return True

    def tables(self) -> list[Path]:
        """The files that speak of all films, with the readings last."""
        files = (path for path in self.folder.iterdir() if path.is_file())
        tables = (path for path in files if not path.name.startswith((JOURNAL, EARLIER)))
        return sorted(tables, key=lambda path: path.name == READINGS)

    def publish(self, names: Sequence[str], folders: Collection[str]) -> list[Path]:
        """Move the results into place, and return the files and folders that they are.

        In `folders`, no earlier picture stays under the films' `names`, where it would pass for theirs.
        """
        out, filled = self.folder.parent, set()
        if (out / READINGS).exists():
            (out / READINGS).replace(self.folder / EARLIER)  # they must not be seen with this run's masks
        (self.folder / EARLIER).touch()
        kinds = [kind for kind, folder in PICTURES.items() if folder in folders]
        for film, record in zip(names, self.journal, strict=True):
            for name in {picture_path(film, kind) for kind in kinds} - record.files.keys():
                if is_signed(out / name):
                    (out / name).unlink()
        for name in (name for record in self.journal for name in record.files):
            if (folder := name.partition("/")[0]) not in filled:
                (out / folder).mkdir(exist_ok=True)
                filled.add(folder)
            (self.folder / name).replace(out / name)
        moved = [path.replace(out / path.name) for path in self.tables()]
        return sorted([*moved, *(out / folder for folder in filled)])


def _is_same(path: Path, written: list[int] | None) -> bool:
    now = stamp(path)
    return bool(now and written and now[:2] == written[:2])


@contextmanager
def drafting(out: Path, settings: object) -> Iterator[StagingDir]:
    """The draft that a run of the same `settings` left in `out`, or a new one. Success removes it.

    If the block fails, the readings made so far stay, and a note on the exception says so.
    """
    folder = out / f"{UNFINISHED}{hashlib.sha256(ascii(settings).encode()).hexdigest()[:8]}"
    folder.mkdir(parents=True, exist_ok=True)
    with open_journal(folder) as journal:
        draft = StagingDir(folder, journal)
        try:
            for path in draft.tables():
                path.unlink()
            yield draft
        except BaseException as error:
            if journal.is_empty():
                shutil.rmtree(folder, ignore_errors=True)
            else:
                kept = "" if (folder / EARLIER).exists() else "Earlier results are untouched. "
                error.add_note(
                    f"{kept}The readings so far are in {folder}. The same command goes on from them."
                )
            raise
    shutil.rmtree(folder, ignore_errors=True)
