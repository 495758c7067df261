"""What a run writes and records for one film. A format's libraries are imported only if it is wanted."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hilum.errors import HilumError
from hilum.film.provenance import picture_path, write_signed
from hilum.reading import Reading
from hilum.reading.priority import outcome, urgency
from hilum.workflows.read.embeddings import FLOAT
from hilum.workflows.read.folder import save_masks
from hilum.workflows.read.journal import Record, stamp
from hilum.workflows.worker import Result, Task


@dataclass(frozen=True, kw_only=True)
class Job(Task):
    """A task whose files go into `folder`, under `name`.

    `state` tells this state of the film's file from any other. The film is drawn for the report if it ranks
    before `cutoff`.
    """

    number: int
    name: str
    state: str
    folder: Path
    formats: Collection[str]
    cutoff: tuple[float, ...]


class Done(NamedTuple):
    job: Job
    record: Record
    picture: list[str] | None = None


def write_film_files(job: Job, result: Result) -> Done:
    if not job.folder.is_dir():
        raise HilumError(f"a worker cannot see {job.folder}; all must share the films and `out`")
    reading = result.reading
    if result.dicom_error and reading.status != "error":
        reading = Reading(source=job.source, status="error", reason=result.dicom_error, model=reading.model)
    reading = save_masks(reading, job.folder, job.name)
    shown = reading.without_faint_lesions()
    written = [*(reading.masks or {}).values(), *_save_pictures(job, shown, result.dicom)]
    files = {name: stamp(job.folder / name) for name in written}
    record = Record(reading.to_json(), outcome(reading), list(urgency(reading)), files, _header(job))
    if "embedding" in job.formats and reading.embedding is not None:
        record = record._replace(embedding=reading.embedding.astype(FLOAT).tobytes())
    if "html" in job.formats and reading.status == "ok" and (*record.rank, job.number) < job.cutoff:
        from hilum.report.worklist import draw_picture

        return Done(job, record, list(draw_picture(shown)))
    return Done(job, record)


def _save_pictures(job: Job, shown: Reading, dicom: dict[str, bytes]) -> list[str]:
    written = []
    if "png" in job.formats and shown.status == "ok":
        from hilum.reading.overlay import overlay_png

        written.append(picture_path(job.name, "overlay"))
        write_signed(job.folder / written[0], overlay_png(shown))
    for kind, content in dicom.items():
        written.append(name := picture_path(job.name, kind))
        (job.folder / name).parent.mkdir(exist_ok=True)
        (job.folder / name).write_bytes(content)
    return written


def _header(job: Job) -> dict[str, str]:
    if job.failure or not {"html", "siim"} & {*job.formats}:
        return {}
    from hilum.report.patients import header_facts

    return header_facts(job.path)
