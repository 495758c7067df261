"""The service's pool of workers, and what each makes of a film for the store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hilum.reading import Reader, Reading
from hilum.service.derived import reading_files, result_name
from hilum.service.monitoring.image_quality import image_quality
from hilum.service.settings import RESULT_KINDS
from hilum.vocabulary import PNEUMONIA
from hilum.workflows.worker import Result, Task, WorkerPool

_SAMPLE = Path(__file__).parents[1] / "sample" / "synthetic-chest.dcm"
_SECONDS = 120  # for one film


@dataclass(frozen=True)
class Examined:
    """The reading without its arrays, files by name, their kinds of DICOM result, and image quality."""

    reading: Reading
    files: dict[str, bytes]
    kinds: tuple[str, ...]
    quality: dict[str, float]


def open_reader(models: Sequence[str]) -> Reader:
    """A reader that gives a heat map, if the model has a head for one."""
    reader = Reader(models or None)
    if PNEUMONIA in reader.card.heads.classes:
        reader.explained = PNEUMONIA, "1"
    return reader


def open_pool(models: Sequence[str], reader: Callable[[Sequence[str]], Reader]) -> WorkerPool[Task, Examined]:
    warm_up_task = Task(path=_SAMPLE, source=_SAMPLE.name, dicom=RESULT_KINDS)
    return WorkerPool(partial(reader, models), store_files, _SECONDS, warm_up_task=warm_up_task)


def store_files(task: Task, result: Result) -> Examined:
    files = reading_files(result.reading) | {result_name(kind): data for kind, data in result.dicom.items()}
    quality = image_quality(result.reading.film.pixels) if result.reading.film else {}
    return Examined(
        Reading.model_validate_json(result.reading.to_json()), files, tuple(result.dicom), quality
    )
