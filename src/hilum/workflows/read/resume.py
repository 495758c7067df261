"""Getting a record of every film into a run's journal, by reading those that are not there yet."""

import json
import math
from bisect import insort
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from contextlib import closing
from pathlib import Path

from hilum.data.inputs import InputFilm
from hilum.film.provenance import DICOM_KINDS
from hilum.parallel import Progress
from hilum.reading.reading import READINGS
from hilum.reading.wording import plural
from hilum.workflows.read.film_files import Done, Job
from hilum.workflows.read.journal import Record, stamp
from hilum.workflows.read.staging import StagingDir
from hilum.workflows.worker import ModelInfo

JobRunner = Callable[[Iterable[Job]], Generator[Done, None, None]]
"""Does jobs somewhere, in order."""

MAX_PICTURES = 200

_NO_CUTOFF = (math.inf,)


class Batch:
    """A run's `films`, whose files go by `names`. The most urgent are drawn if a report is wanted."""

    def __init__(
        self,
        staging: StagingDir,
        films: Sequence[InputFilm],
        names: Sequence[str],
        model: ModelInfo,
        formats: Collection[str],
    ) -> None:
        self._staging, self._journal, self._films, self._names = staging, staging.journal, films, names
        self._model, self._formats = model, formats
        self._pictured = MAX_PICTURES if "html" in formats else 0
        self._urgent: list[tuple[float, ...]] = []
        self._recalled = 0
        self._raw_twins = _raw_twins(films) if "dicom" in formats else ()

    def read(self, run_jobs: JobRunner, progress: Progress) -> None:
        """Write `readings.jsonl`, and a record of each film in the journal."""
        unread = self._recall(progress)
        self._recalled = len(self._films) - len(unread)
        self._write_readings()
        progress("Reading", self._recalled, len(self._films))
        with (
            (self._staging.folder / READINGS).open("a", encoding="utf-8", newline="\n", buffering=1) as lines,
            closing(run_jobs(self._job(number, self._cutoff()) for number in unread)) as results,
        ):
            for count, done in enumerate(results, self._recalled + 1):
                self._keep(done)
                self._rank(done.job.number, done.record)
                lines.write(done.record.line + "\n")
                progress("Reading", count, len(self._films))
        # A film that has changed may have given its place among the most urgent to one that was not drawn.
        if undrawn := [number for number in self.urgent if not self._journal.picture(number)]:
            for done in run_jobs(self._job(number, _NO_CUTOFF) for number in undrawn):
                self._keep(done)
        self._write_readings()

    def notes(self) -> list[str]:
        """What a user should know about how the films were read."""
        notes = []
        if self._raw_twins:
            notes.append(
                f"No DICOM results for {plural(len(self._raw_twins), 'For Processing film')} whose exposure "
                "has them on its For Presentation film."
            )
        if self._recalled:
            notes.append(f"Went on from an unfinished run, which had read {plural(self._recalled, 'film')}.")
        return notes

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
            if record and record.tally.decision != "error" and self._staging.has_files(record):
                self._journal.adopt(number, name)
                self._rank(number, record)
            else:
                unread.append(number)
            progress("Checking what was read", number + 1, len(self._names))
        return unread

    def _state(self, number: int) -> str:
        film = self._films[number]
        known = film.age_and_view(), self._dicom_kinds(film)
        return json.dumps([film.source, str(film.path.absolute()), stamp(film.path), *known])

    def _dicom_kinds(self, film: InputFilm) -> tuple[str, ...]:
        return DICOM_KINDS if "dicom" in self._formats and film.path not in self._raw_twins else ()

    def _job(self, number: int, cutoff: tuple[float, ...]) -> Job:
        film = self._films[number]
        age, view = film.age_and_view()
        return Job(
            path=film.path.absolute(),
            source=film.source,
            age=age,
            view=view,
            dicom=self._dicom_kinds(film),
            digest=self._model.digest,
            number=number,
            name=self._names[number],
            state=self._state(number),
            folder=self._staging.folder.absolute(),
            formats=self._formats,
            cutoff=cutoff,
        )

    def _keep(self, done: Done) -> None:
        self._journal.add(done.job.number, done.job.name, done.job.state, done.record, done.picture)

    def _rank(self, number: int, record: Record) -> None:
        if self._pictured and record.tally.decision not in ("unsuitable", "error"):
            insort(self._urgent, (*record.rank, number))
            if len(self._urgent) > self._pictured:
                self._journal.drop_picture(int(self._urgent.pop()[-1]))

    def _cutoff(self) -> tuple[float, ...]:
        return self._urgent[-1] if 0 < self._pictured == len(self._urgent) else _NO_CUTOFF

    def _write_readings(self) -> None:
        with (self._staging.folder / READINGS).open("w", encoding="utf-8", newline="\n") as lines:
            lines.writelines(record.line + "\n" for record in self._journal)


def _raw_twins(films: Sequence[InputFilm]) -> Collection[Path]:
    from hilum.report.dicom.exposure import raw_twins

    return raw_twins(film.path for film in films).keys()
