"""Getting a record of every film into a run's journal, by reading those that are not there yet."""

import json
import math
from bisect import insort
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from contextlib import closing

from hilum.data.inputs import Entry
from hilum.film.provenance import DICOM_KINDS
from hilum.parallel import Progress
from hilum.reading.reading import READINGS
from hilum.workflows.read.film_files import Done, Job
from hilum.workflows.read.journal import Record, stamp
from hilum.workflows.read.staging import StagingDir
from hilum.workflows.worker import ModelInfo

Spread = Callable[[Iterable[Job]], Generator[Done, None, None]]
"""Does jobs somewhere, in order."""

MAX_PICTURES = 200

_NO_CUTOFF = (math.inf,)


class Rounds:
    """`films` go by `names` in the draft. The `pictured` most urgent of them are drawn for the report."""

    def __init__(
        self,
        draft: StagingDir,
        films: Sequence[Entry],
        names: Sequence[str],
        model: ModelInfo,
        formats: Collection[str],
    ) -> None:
        self._draft, self._journal, self._films, self._names = draft, draft.journal, films, names
        self._model, self._formats = model, formats
        self._pictured = MAX_PICTURES if "html" in formats else 0
        self._urgent: list[tuple[float, ...]] = []
        self.recalled = 0

    def make(self, spread: Spread, progress: Progress) -> Counter[str]:
        """Write `readings.jsonl`, and return the films by outcome."""
        unread = self._recall(progress)
        self.recalled = len(self._films) - len(unread)
        self._write_readings()
        progress("Reading", self.recalled, len(self._films))
        with (
            (self._draft.folder / READINGS).open("a", encoding="utf-8", newline="\n", buffering=1) as lines,
            closing(spread(self._job(number, self._cutoff()) for number in unread)) as results,
        ):
            for count, done in enumerate(results, self.recalled + 1):
                self._keep(done)
                self._rank(done.job.number, done.record)
                lines.write(done.record.line + "\n")
                progress("Reading", count, len(self._films))
        # A film that has changed may have given its place among the most urgent to one that was not drawn.
        if undrawn := [number for number in self.urgent if not self._journal.picture(number)]:
            for done in spread(self._job(number, _NO_CUTOFF) for number in undrawn):
                self._keep(done)
        return self._write_readings()

    @property
    def urgent(self) -> list[int]:
        """The numbers of the films to picture."""
        return [int(rank[-1]) for rank in self._urgent]

    def _recall(self, progress: Progress) -> Sequence[int]:
        """Take over what an earlier attempt read, and return the numbers of the other films.

        An error is tried again, since its cause may have been the machine's.
        """
        if self._journal.is_empty():
            return range(len(self._films))
        unread = []
        for number, name in enumerate(self._names):
            record = self._journal.earlier(name, self._state(number))
            if record and record.outcome != "error" and self._draft.has_files(record):
                self._journal.adopt(number, name)
                self._rank(number, record)
            else:
                unread.append(number)
            progress("Checking what was read", number + 1, len(self._names))
        return unread

    def _state(self, number: int) -> str:
        film = self._films[number]
        return json.dumps([film.source, str(film.path.absolute()), stamp(film.path)])

    def _job(self, number: int, cutoff: tuple[float, ...]) -> Job:
        film = self._films[number]
        return Job(
            path=film.path.absolute(),
            source=film.source,
            dicom=DICOM_KINDS if "dicom" in self._formats else (),
            digest=self._model.digest,
            number=number,
            name=self._names[number],
            state=self._state(number),
            folder=self._draft.folder.absolute(),
            formats=self._formats,
            cutoff=cutoff,
        )

    def _keep(self, done: Done) -> None:
        self._journal.add(done.job.number, done.job.name, done.job.state, done.record, done.picture)

    def _rank(self, number: int, record: Record) -> None:
        if self._pictured and record.outcome not in ("unsuitable", "error"):
            insort(self._urgent, (*record.rank, number))
            if len(self._urgent) > self._pictured:
                self._journal.drop_picture(int(self._urgent.pop()[-1]))

    def _cutoff(self) -> tuple[float, ...]:
        return self._urgent[-1] if 0 < self._pictured == len(self._urgent) else _NO_CUTOFF

    def _write_readings(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        with (self._draft.folder / READINGS).open("w", encoding="utf-8", newline="\n") as lines:
            for record in self._journal:
                lines.write(record.line + "\n")
                counts[record.outcome] += 1
        return counts
