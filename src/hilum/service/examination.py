"""What a worker process does with one film: read it, and make the files that the store keeps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path

from hilum.reading import Reader, Reading
from hilum.service.derived import reading_files, result_name
from hilum.service.settings import RESULT_KINDS

_SAMPLE = Path(__file__).parents[1] / "sample" / "synthetic-chest.dcm"


@dataclass(frozen=True)
class Request:
    """`kinds` are the DICOM results to make. With a `failure` the film is not opened, only reported on."""

    film: int
    path: Path
    kinds: tuple[str, ...]
    failure: str | None = None


@dataclass(frozen=True)
class Examined:
    """The reading without its arrays, files by name, and the kinds of the DICOM results among them."""

    reading: Reading
    files: dict[str, bytes]
    kinds: tuple[str, ...] = ()


def open_reader(models: Sequence[str]) -> Reader:
    """A reader that gives a heat map, if the model has a head for one."""
    reader = Reader(models or None)
    if "pneumonia" in reader.card.heads.classes:
        reader.explained = "pneumonia", "1"
    return reader


def start(models: Sequence[str]) -> Callable[[Request | None], Examined | None]:
    """Rehearse on the sample, which loads all that the first film would wait for."""
    from hilum.report.dicom.standard import lighten_highdicom

    lighten_highdicom()
    reader = open_reader(models)
    examine(reader, Request(0, _SAMPLE, RESULT_KINDS))
    return partial(examine, reader)


def examine(reader: Reader, request: Request | None) -> Examined | None:
    """What goes wrong with a film is the reason in its report. None only starts a process."""
    if request is None:
        return None
    reading = failed(request, reader.name)
    if not request.failure:
        try:
            reading = reader.read(request.path).model_copy(update={"source": reading.source})
        except Exception as error:  # only its type is told, since a message can quote the header
            reading = _with_reason(reading, f"the film could not be read ({type(error).__name__})")
    results = _results(request, reading) if request.kinds else {}
    files = reading_files(reading) | {result_name(kind): data for kind, data in results.items()}
    return Examined(Reading.model_validate_json(reading.to_json()), files, tuple(results))


def failed(request: Request, model: str | None = None) -> Reading:
    return Reading(source=f"film {request.film}", status="error", reason=request.failure, model=model)


def _with_reason(reading: Reading, reason: str) -> Reading:
    return Reading(source=reading.source, status="error", reason=reason, model=reading.model)


def _results(request: Request, reading: Reading) -> dict[str, bytes]:
    try:
        return _encoded(request, reading)
    except Exception as error:
        reason = f"no DICOM results could be made of the film ({type(error).__name__})"
    try:
        return _encoded(request, _with_reason(reading, reason))
    except Exception:
        return {}


def _encoded(request: Request, reading: Reading) -> dict[str, bytes]:
    from hilum.report.dicom.results import results

    files = {}
    for kind, dataset in results(request.path, reading).items():
        if kind in (*request.kinds, "film"):  # a stand-in for the film, to which the others refer
            dataset.save_as(file := BytesIO(), enforce_file_format=True)
            files[kind] = file.getvalue()
    return files
