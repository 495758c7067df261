"""A run that is not yet whole. It is written beside the earlier one, and then takes its place."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from hilum.film.provenance import UNFINISHED
from hilum.outputs import Outputs
from hilum.reading.reading import READINGS
from hilum.workflows.read.journal import Journal, Record, open_journal, stamp

_EARLIER = "earlier-readings.jsonl"  # in the staging folder from the moment that files begin to move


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
                if not ((self.folder / _EARLIER).exists() and _is_same(in_place, written)):
                    return False
                here.parent.mkdir(exist_ok=True)
                in_place.replace(here)
        return True

    def publish(self, outputs: Outputs, tables: Sequence[str]) -> list[Path]:
        """Move the results into place, the `tables` last, and return the files and folders that they are."""
        out, filled = outputs.folder, set()
        outputs.claim(tables)  # again, since one may have been edited while the films were read
        if (out / READINGS).exists():
            (out / READINGS).replace(self.folder / _EARLIER)  # they must not be seen with this run's masks
        (self.folder / _EARLIER).touch()
        for name in chain((name for record in self.journal for name in record.files), tables):
            outputs.put(self.folder / name, name)
            filled.add(name.partition("/")[0])
        return sorted(out / name for name in filled)


def _is_same(path: Path, written: list[int] | None) -> bool:
    now = stamp(path)
    return bool(now and written and now[:2] == written[:2])


@contextmanager
def staged(out: Path, settings: object) -> Iterator[StagingDir]:
    """The staging folder that a run of the same `settings` left in `out`, or a new one. Success removes it.

    If the block fails, the readings made so far stay, and a note on the exception says so.
    """
    folder = out / f"{UNFINISHED}{hashlib.sha256(ascii(settings).encode()).hexdigest()[:8]}"
    folder.mkdir(parents=True, exist_ok=True)
    with open_journal(folder) as journal:
        try:
            yield StagingDir(folder, journal)
        except BaseException as error:
            if journal.is_empty():
                shutil.rmtree(folder, ignore_errors=True)
            else:
                kept = "" if (folder / _EARLIER).exists() else "Earlier results are untouched. "
                error.add_note(
                    f"{kept}The readings so far are in {folder}. The same command goes on from them."
                )
            raise
    shutil.rmtree(folder, ignore_errors=True)
