"""From paths to a folder of results: all that `hilum read` does, in one call."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from hilum.data.inputs import Inputs, gather_inputs
from hilum.errors import HilumError
from hilum.film.provenance import PICTURES, is_unfinished
from hilum.model.card import Card
from hilum.model.ensemble import Models
from hilum.model.folder import SHIPPED, named_folder
from hilum.parallel import Progress, cores, silent, threaded
from hilum.parallel.cluster import clustered
from hilum.reading import Reader
from hilum.reading.reading import READINGS
from hilum.reading.run import Run
from hilum.reading.wording import plural
from hilum.workflows.read.embeddings import write_embeddings
from hilum.workflows.read.film_files import write_film_files
from hilum.workflows.read.folder import check_folder, free_names
from hilum.workflows.read.resume import Rounds, Spread
from hilum.workflows.read.staging import StagingDir, drafting
from hilum.workflows.worker import WorkerPool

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

_WORTH_A_PROCESS = 8  # films, which take about half as long as it takes to start
_AHEAD = 32  # films for each process, so that the others go on while one is slow
_CHUNK = 8  # films in a cluster's task, which costs the scheduler about a millisecond
_FATAL = (HilumError, OSError, ImportError)  # these are no film's fault, and stop the run


def read_batch(
    paths: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    formats: str | Iterable[str] = (),
    model: Models = None,
    split: str | None = None,
    workers: int | None = None,
    timeout: float = 60,
    cluster: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Run:
    """Read films, folders and manifests, and write `readings.jsonl`, masks and the `formats` into `out`.

    Films are read in `workers` processes, by default one for each core, or on the dask scheduler at the
    address `cluster`. A film that is bad, crashes its process or takes over `timeout` seconds costs only its
    own line. Earlier results in `out` stay whole until this run is, and if it is stopped, the same call goes
    on from there. `options` are those of `Reader`, such as `min_score`.
    """
    out, wanted = Path(out).expanduser(), _parse_formats(formats)
    _check_work(workers, timeout, cluster)
    named = list(map(Path, [paths] if isinstance(paths, str | Path) else paths))
    inputs = gather_inputs(named, split=split, progress=progress)
    check_folder(out, [READINGS, *(FORMATS[name] for name in wanted if name not in ("png", "dicom"))], inputs)
    films = len(inputs.films)
    threads = min(workers or cores(), 4) if films == 1 else 1
    open_reader = partial(Reader, _absolute(model), threads=threads, **options)
    open_pool = partial(WorkerPool, open_reader, write_film_files, timeout, fatal=_FATAL)

    with open_pool() as pool:
        about = pool.start()
        _check_model(about.card, wanted)
        if cluster:
            pool.close()
            spread = cast(Spread, partial(clustered, open_pool, address=cluster, chunk=_CHUNK))
        else:
            processes = workers or min(cores(), math.ceil(films / _WORTH_A_PROCESS))
            spread = cast(Spread, partial(threaded, pool, threads=processes, ahead=_AHEAD, abort=pool.close))
        places = sorted({str((path if path.is_dir() else path.parent).absolute()) for path in named})
        chosen = sorted(each for each in options.items() if each[1] is not None and each[1] is not False)
        with drafting(out, (about.digest, chosen, sorted(wanted), places, split)) as draft:
            names = list(free_names(out, inputs))
            rounds = Rounds(draft, inputs.films, names, about, wanted)
            run = Run(draft.folder, about.name, about.card, rounds.make(spread, progress), inputs.strays)
            pool.close()
            notes = [
                *(() if cluster else about.notes),
                *_write_formats(run, wanted, inputs, draft, rounds.urgent),
            ]
            files = tuple(draft.publish(names, {PICTURES["lungs"], *(FORMATS[name] for name in wanted)}))
    if rounds.recalled:
        notes.append(f"Went on from an unfinished run, which had read {plural(rounds.recalled, 'film')}.")
    return replace(run, folder=out, files=files, notes=(*notes, *_leftovers(out, files, inputs)))


def _check_work(workers: int | None, timeout: float, cluster: str | None) -> None:
    if workers is not None and cluster:
        raise HilumError("a cluster's workers are set where they are started, not by --workers")
    if workers is not None and workers < 1:
        raise HilumError(f"there must be at least one worker, not {workers}")
    if not 0 < timeout <= 86_400:
        raise HilumError(f"a film's time limit must be above 0 and at most 86400 seconds, not {timeout:g}")


def _absolute(model: Models) -> Models:
    """Models as a worker in another folder can find them. The name of a shipped one stays as it is."""
    named = [model] if isinstance(model, str | Path) else model or []
    return [name if (folder := named_folder(name)).parent == SHIPPED else folder.absolute() for name in named]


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


def _write_formats(
    run: Run, wanted: Collection[str], inputs: Inputs, draft: StagingDir, urgent: list[int]
) -> list[str]:
    """Write the files that speak of all films, and return what a user should know about them."""
    if not wanted:  # their libraries would slow every start
        return []
    from hilum.report import worklist
    from hilum.report.challenges import write_coco, write_siim
    from hilum.report.csv_table import write_csv
    from hilum.report.patients import find_trends

    films, journal, notes = inputs.films, draft.journal, []
    if "html" in wanted:
        drawn = ((films[number].source, journal.picture(number)) for number in urgent)
        pictures = {source: worklist.Picture(*picture) for source, picture in drawn if picture}
        trends = find_trends(run, films, (record.header for record in journal))
        worklist.write_report(run.folder / FORMATS["html"], run, pictures, trends)
    if "csv" in wanted:
        write_csv(run.folder / FORMATS["csv"], run)
    if "embedding" in wanted:
        write_embeddings(run.folder / FORMATS["embedding"], journal, len(films))
    if "coco" in wanted:
        notes += write_coco(run.folder / FORMATS["coco"], run, films)
    if "siim" in wanted:
        notes += write_siim(run.folder / FORMATS["siim"], run, films, (record.header for record in journal))
    return notes


def _leftovers(out: Path, written: Collection[Path], inputs: Inputs) -> list[str]:
    """An earlier run's report would otherwise pass for this one's."""
    others = [out / name for name in FORMATS.values() if out / name not in written]
    others += sorted(filter(is_unfinished, out.iterdir()))
    names = [path.name for path in others if path.exists() and path not in inputs]
    return [f"Not from this run, and left as found: {', '.join(names)}."] if names else []
