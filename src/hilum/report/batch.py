"""From paths to a folder of results: all that `hilum read` does, in one call."""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hilum.errors import HilumError
from hilum.reading import Reader, Reading
from hilum.reading.card import Card
from hilum.reading.embeddings import saving_embeddings
from hilum.reading.ensemble import Models
from hilum.reading.folder import READINGS, check_folder, free_names, save_masks, staged
from hilum.reading.inputs import Entry, Inputs, gather_inputs
from hilum.reading.run import Run, outcome, without_faint_lesions
from hilum.reading.signed import PICTURES, picture_path, write_signed
from hilum.report.challenges import write_coco, write_siim
from hilum.report.dicom import save_dicom_results
from hilum.report.flat import write_csv
from hilum.report.overlay import overlay_png
from hilum.report.worklist import Gallery, write_report
from hilum.work import Progress, cores, silent, threaded

FORMATS = {
    "png": PICTURES["overlay"],
    "dicom": PICTURES["report"],
    "html": "report.html",
    "csv": "readings.csv",
    "embedding": "embeddings.npy",
    "coco": "coco-results.json",
    "siim": "submission.csv",
}
"""What each format adds to the folder."""


def read_batch(
    paths: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    formats: str | Iterable[str] = (),
    model: Models = None,
    split: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Run:
    """Read films, folders and manifests, and write `readings.jsonl`, masks and the `formats` into `out`.

    A bad film costs only its own line. Earlier results in `out` stay whole until this run is.
    `options` are those of `Reader`, such as `min_score`.
    """
    out, wanted = Path(out).expanduser(), _parse_formats(formats)
    inputs = gather_inputs([paths] if isinstance(paths, str | Path) else paths, split=split)
    check_folder(out, [READINGS, *(FORMATS[name] for name in wanted if name not in ("png", "dicom"))], inputs)
    films = len(inputs.films)
    reader = Reader(model, threads=cores() if films < cores() else 1, **options)
    _check_model(reader.card, wanted)
    gallery = Gallery() if "html" in wanted else None

    with staged(out) as draft:
        work = partial(_read_film, reader, draft, wanted, gallery)
        jobs = enumerate(zip(inputs.films, free_names(out, inputs), strict=True))
        with closing(threaded(work, jobs)) as readings:  # type: ignore[type-var]  # a failure ends the workers
            if "embedding" in wanted:
                readings = saving_embeddings(readings, draft / FORMATS["embedding"], films)
            counts = _write_readings(draft / READINGS, readings, films, progress)
        run = Run(draft, reader.name, reader.card, counts, inputs.strays)
        notes = _write_formats(run, wanted, inputs, gallery)
        files = tuple(out / path.name for path in sorted(draft.iterdir()))
    return replace(run, folder=out, files=files, notes=(*notes, *_leftovers(out, files, inputs)))


def _parse_formats(formats: str | Iterable[str]) -> set[str]:
    text = formats if isinstance(formats, str) else ",".join(formats)
    wanted = set(text.lower().replace(",", " ").split())
    if unknown := sorted(wanted - FORMATS.keys()):
        raise HilumError(f"there is no format {unknown[0]!r}. The formats are {', '.join(FORMATS)}")
    return wanted


def _check_model(card: Card, wanted: Collection[str]) -> None:
    for name in ("coco", "siim"):
        if name in wanted and not card.heads.boxes:
            raise HilumError(f"format {name} needs boxes, which the model {card.name} does not give")
    if "siim" in wanted and "grade" not in card.classes:
        raise HilumError(f"format siim needs grades, which the model {card.name} does not give")


def _read_film(
    reader: Reader,
    folder: Path,
    wanted: Collection[str],
    gallery: Gallery | None,
    job: tuple[int, tuple[Entry, str]],
) -> Reading:
    """All the work on a film's pixels, which go no further than this worker thread."""
    number, (film, name) = job
    reading = save_masks(reader.read(film.path), folder, name).model_copy(update={"source": film.source})
    shown = without_faint_lesions(reading, reader.card)
    if "png" in wanted and reading.status == "ok":
        write_signed(folder / picture_path(name, "overlay"), overlay_png(shown))
    if "dicom" in wanted:
        save_dicom_results(film.path, shown, folder, name)
    if gallery:
        gallery.offer(number, shown)
    return reading.model_copy(update={"film": None, "lungs": None, "opacity": None, "heat": None})


def _write_readings(path: Path, readings: Iterable[Reading], films: int, progress: Progress) -> Counter[str]:
    counts: Counter[str] = Counter()
    progress("Reading", 0, films)
    with path.open("w", encoding="utf-8", newline="\n", buffering=1) as lines:
        for done, reading in enumerate(readings, 1):
            lines.write(reading.to_json() + "\n")
            counts[outcome(reading)] += 1
            progress("Reading", done, films)
    return counts


def _write_formats(run: Run, wanted: Collection[str], inputs: Inputs, gallery: Gallery | None) -> list[str]:
    """Write the files that are made from the readings, and return what a user should know about them."""
    if gallery:
        write_report(run.folder / FORMATS["html"], run, gallery, inputs.films)
    if "csv" in wanted:
        write_csv(run.folder / FORMATS["csv"], run)
    notes = []
    for name, write in (("coco", write_coco), ("siim", write_siim)):
        if name in wanted:
            notes += write(run.folder / FORMATS[name], run, inputs.films)
    return notes


def _leftovers(out: Path, written: Collection[Path], inputs: Inputs) -> list[str]:
    """An earlier run's report would otherwise pass for this one's."""
    others = [out / name for name in FORMATS.values() if out / name not in written]
    names = [path.name for path in others if path.exists() and path not in inputs]
    return [f"Not from this run, and left as found: {', '.join(names)}."] if names else []
