"""All the work on one film of a run. It is done in a worker process, which the pixels never leave."""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from hilum.errors import HilumError
from hilum.film.provenance import picture_path, write_signed
from hilum.model.card import Card
from hilum.parallel.processes import Isolated, Lost
from hilum.reading import Reader, Reading
from hilum.reading.priority import outcome, urgency
from hilum.workflows.read.embeddings import FLOAT
from hilum.workflows.read.folder import save_masks
from hilum.workflows.read.journal import Record, stamp


class About(NamedTuple):
    """A desk's model. WorkerPool of one `digest` give a film the same reading."""

    model: str
    card: Card
    digest: str
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Job:
    """Read the file at `path` into `folder`, under `name`, at a desk of this `digest`.

    `film` tells this state of the file from any other. It is drawn for the report if it ranks before
    `cutoff`.
    """

    number: int
    path: str
    source: str
    name: str
    film: str
    folder: str
    model: str
    digest: str
    cutoff: tuple[float, ...]


class Done(NamedTuple):
    job: Job
    record: Record
    picture: list[str] | None = None


class Worker:
    """A reader, and the formats that are wanted. The libraries of a format are imported only if it is."""

    def __init__(self, open_reader: Callable[[], Reader], formats: Collection[str]) -> None:
        self._reader, self._formats = open_reader(), formats
        name, card = self._reader.name, self._reader.card
        digest = hashlib.sha256(f"{version('hilum')} {name} {card.model_dump_json()}".encode()).hexdigest()
        self._about = About(name, card, digest, self._reader.notes)

    def about(self) -> About:
        return self._about

    def read(self, job: Job) -> Done:
        if job.digest != self._about.digest:
            raise HilumError(
                f"a worker has the model {self._about.model} in hilum {version('hilum')}, and the run began "
                f"with {job.model}. The model, its card and hilum's version must be the same for all"
            )
        if not Path(job.folder).is_dir():
            raise HilumError(f"a worker cannot see {job.folder}; all must share the films and --out")
        try:
            return self._read(job)
        except (HilumError, OSError, ImportError):
            raise
        except MemoryError:
            return _failed(job, "it needs more memory than is free")
        except Exception as error:  # its message may quote the header
            return _failed(job, f"hilum met an unforeseen {type(error).__name__}")

    def _read(self, job: Job) -> Done:
        path, folder = Path(job.path), Path(job.folder)
        reading = save_masks(self._reader.read(path), folder, job.name)
        reading = reading.model_copy(update={"source": job.source})
        shown = reading.without_faint_lesions()
        written = [*(reading.masks or {}).values(), *self._save(path, shown, folder, job.name)]
        record = _record(reading)._replace(
            files={name: stamp(folder / name) for name in written}, header=self._header(path)
        )
        if "embedding" in self._formats and reading.embedding is not None:
            record = record._replace(embedding=reading.embedding.astype(FLOAT).tobytes())
        if "html" in self._formats and reading.status == "ok" and (*record.rank, job.number) < job.cutoff:
            from hilum.report.worklist import draw_picture

            return Done(job, record, list(draw_picture(shown)))
        return Done(job, record)

    def _save(self, path: Path, shown: Reading, folder: Path, name: str) -> list[str]:
        written = []
        if "png" in self._formats and shown.status == "ok":
            from hilum.reading.overlay import overlay_png

            written.append(picture_path(name, "overlay"))
            write_signed(folder / written[0], overlay_png(shown))
        if "dicom" in self._formats:
            from hilum.report.dicom import save_dicom_results

            written += save_dicom_results(path, shown, folder, name)
        return written

    def _header(self, path: Path) -> dict[str, str]:
        if "html" not in self._formats and "siim" not in self._formats:
            return {}
        from hilum.report.patients import header_facts

        return header_facts(path)


def _record(reading: Reading) -> Record:
    return Record(reading.to_json(), outcome(reading), list(urgency(reading)), {}, {})


def _failed(job: Job, cause: object) -> Done:
    reason = f"the file could not be read: {cause}"
    return Done(job, _record(Reading(source=job.source, status="error", reason=reason, model=job.model)))


class WorkerPool:
    """A `Worker` in a process of its own for each thread that calls. A film that ends one gets an error."""

    def __init__(self, open_reader: Callable[[], Reader], formats: Collection[str], seconds: float) -> None:
        self._ask: Isolated[Callable[[Worker], Any], Any]
        self._ask = Isolated(partial(_open_desk, open_reader, formats), seconds)
        self.close = self._ask.close

    def about(self) -> About:
        return self._ask(Worker.about)

    def __call__(self, job: Job) -> Done:
        try:
            return self._ask(partial(Worker.read, job=job))
        except Lost as cause:
            return _failed(job, cause)


def _open_desk(open_reader: Callable[[], Reader], formats: Collection[str]) -> Callable[[Any], Any]:
    if "dicom" in formats:
        from hilum.report.dicom.standard import lighten_highdicom

        lighten_highdicom()
    desk = Worker(open_reader, formats)
    return lambda method: method(desk)
