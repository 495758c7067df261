"""Readings in the formats that others score: COCO results, and a SIIM-FISABIO-RSNA submission for Kaggle."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from statistics import fmean

from hilum.data import coco_ids, write_table
from hilum.data.coco_ids import has_known_boxes
from hilum.data.inputs import InputFilm
from hilum.evaluation.siim import none_confidence, study_of
from hilum.film.names import output_names
from hilum.reading.reading import Reading
from hilum.reading.run import Run
from hilum.reading.wording import plural
from hilum.report.patients import Facts
from hilum.vocabulary import OPACITY, PNEUMONIA

_KAGGLE_ID = re.compile(r"[0-9a-f]{12}")
_NO_BOX = "0 0 1 1"


def write_coco(path: Path, run: Run, films: Sequence[InputFilm]) -> list[str]:
    """Write a result for each lesion, to score against `hilum data export`; return notes for the user.

    Among films with known boxes, the export leaves the others out, and pycocotools refuses their results.
    It also ignores a category that the export lacks, so where the true boxes are untyped, so are these.
    """
    known = [bool(film.row and has_known_boxes(film.row)) for film in films]
    readings = compress(run, known) if any(known) else run
    true_types = {box.type for film in films if film.row for box in film.row.boxes or ()}
    results = (result for reading in readings for result in _coco_results(reading, true_types))
    with path.open("w", encoding="utf-8") as file:
        file.write("[")
        for number, result in enumerate(results):
            file.write(("," if number else "") + "\n" + json.dumps(result))
        file.write("\n]\n")
    if all(known) or not any(known):
        return []
    return [f"{path.name} leaves out {plural(known.count(False), 'film')} whose true boxes are unknown."]


def _coco_results(reading: Reading, true_types: Collection[str]) -> Iterator[dict[str, object]]:
    """Pneumonia's lesions go by their types, and the others by their finding."""
    for name, finding in reading.findings.items():
        for lesion in finding.lesions or ():
            untyped = OPACITY in true_types and lesion.type not in true_types
            kind = name if name != PNEUMONIA else OPACITY if untyped else lesion.type
            image, category = coco_ids(reading.source, kind)
            x0, y0, x1, y1 = lesion.box
            box = [x0, y0, round(x1 - x0, 3), round(y1 - y0, 3)]
            yield {"image_id": image, "category_id": category, "bbox": box, "score": lesion.score}


def write_siim(path: Path, run: Run, films: Sequence[InputFilm], headers: Iterable[Facts]) -> list[str]:
    """Write a row for each film and each study; return notes for the user.

    Kaggle wants every row, so a film that was not read has its rows too, at confidence 0.
    """
    grades = run.card.classes["grade"]
    studies = list(map(_study_of, films, headers))

    def rows() -> Iterator[tuple[str, str]]:
        by_study: dict[str, list[list[float]]] = defaultdict(list)
        names = output_names(film.path for film in films)
        for reading, name, study in zip(run, names, studies, strict=True):
            yield f"{name}_image", _image_prediction(reading)
            of_study = by_study[study or name]
            if reading.classes:
                of_study.append([reading.classes["grade"][grade] for grade in grades])
        for study, of_study in by_study.items():
            means = map(fmean, zip(*(of_study or [[0.0] * len(grades)]), strict=True))
            predictions = (f"{grade} {mean:.6f} {_NO_BOX}" for grade, mean in zip(grades, means, strict=True))
            yield f"{study}_study", " ".join(predictions)

    write_table(path, ["id", "PredictionString"], rows())
    if all(studies):
        return []
    return [
        f"{path.name} has {plural(studies.count(None), 'film')} of no known study, each as a study of its "
        "own name. Kaggle needs the real ids: give them in a manifest's column `study`."
    ]


def _image_prediction(reading: Reading) -> str:
    lesions = reading.lesions or ()
    probability = reading.pneumonia.probability if reading.pneumonia else None
    grades, scores = (reading.classes or {}).get("grade", {}), (lesion.score for lesion in lesions)
    clear = none_confidence(probability, grades, scores) if reading.status == "ok" else 0
    boxes = ["opacity {:.6f} {:.1f} {:.1f} {:.1f} {:.1f}".format(each.score, *each.box) for each in lesions]
    return " ".join([*boxes, f"none {clear:.6f} {_NO_BOX}"])


def _study_of(film: InputFilm, header: Facts) -> str | None:
    """A film's study: from its manifest, from Kaggle's `STUDY/SERIES/IMAGE` folders, or from its header."""
    if film.row and (study := study_of(film.row)):
        return study.removesuffix("_study")
    folders = film.path.absolute().parts[-3:-1]
    if len(folders) == 2 and all(map(_KAGGLE_ID.fullmatch, folders)):
        return folders[0]
    return header.get("study") or None
