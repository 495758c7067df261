"""What a run writes and records for one film. A format's libraries are imported only if it is wanted."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from hilum.errors import HilumError
from hilum.film.provenance import dicom_path, mask_path, overlay_path, with_provenance
from hilum.film.save import mask_png
from hilum.reading import Reading
from hilum.reading.priority import urgency
from hilum.reading.run import Tally
from hilum.workflows.read.embeddings import FLOAT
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
    picture: list[Any] | None = None


def write_film_files(job: Job, result: Result) -> Done:
    if not job.folder.is_dir():
        raise HilumError(f"a worker cannot see {job.folder}; all must share the films and `out`")
    reading = result.reading
    if result.dicom_error and reading.status != "error":
        reading = Reading(source=job.source, status="error", reason=result.dicom_error, model=reading.model)
    masks = {mask: mask_path(job.name, mask) for mask in reading.mask_arrays}
    reading = reading.model_copy(update={"masks": masks or None})
    shown = reading.without_faint_lesions()
    files = {name: _write(job.folder / name, content) for name, content in _files(job, shown, result.dicom)}
    record = Record(reading.to_json(), Tally.of(reading), list(urgency(reading)), files, _header(job))
    if "embedding" in job.formats and reading.embedding is not None:
        record = record._replace(embedding=reading.embedding.astype(FLOAT).tobytes())
    if "html" in job.formats and reading.status == "ok" and (*record.rank, job.number) < job.cutoff:
        from hilum.reading.page import draw_picture

        return Done(job, record, list(draw_picture(shown)))
    return Done(job, record)


def _files(job: Job, shown: Reading, dicom: dict[str, bytes]) -> Iterator[tuple[str, bytes]]:
    for mask, pixels in shown.mask_arrays.items():
        yield mask_path(job.name, mask), with_provenance(mask_png(pixels))
    if "png" in job.formats and shown.status == "ok":
        from hilum.reading.overlay import overlay_png

        yield overlay_path(job.name), with_provenance(overlay_png(shown))
    for kind, content in dicom.items():
        yield dicom_path(job.name, kind), content


def _write(path: Path, content: bytes) -> list[int] | None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return stamp(path)


def _header(job: Job) -> dict[str, Any]:
    if job.failure or not {"html", "siim"} & {*job.formats}:
        return {}
    from hilum.report.patients import header_facts

    return header_facts(job.path)
