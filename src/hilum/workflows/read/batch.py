"""From paths to a folder of results: all that `hilum read` does, in one call."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from hilum.data.inputs import Inputs, gather_inputs
from hilum.data.manifest import ManifestSource
from hilum.errors import HilumError
from hilum.model.card import Card
from hilum.model.ensemble import Models
from hilum.model.folder import SHIPPED, named_folder
from hilum.outputs import output_folder
from hilum.parallel import Progress, cores, silent, threaded
from hilum.parallel.cluster import clustered
from hilum.reading import Reader
from hilum.reading.run import Run
from hilum.report.table import write_csv
from hilum.workflows.read.embeddings import write_embeddings
from hilum.workflows.read.film_files import write_film_files
from hilum.workflows.read.folder import (
    FORMATS,
    TABLES,
    claim_names,
    folder_notes,
    keep_other_films,
    table_names,
)
from hilum.workflows.read.journal import Journal
from hilum.workflows.read.resume import Batch, JobRunner
from hilum.workflows.read.staging import staged
from hilum.workflows.worker import WorkerPool

_WORTH_A_PROCESS = 8  # films, which take about half as long as it takes to start
_AHEAD = 32  # films for each process, so that the others go on while one is slow
_CHUNK = 8  # films in a cluster's task, which costs the scheduler about a millisecond
_FATAL = (HilumError, OSError, ImportError)  # these are no film's fault, and stop the run


def read_batch(
    paths: "ManifestSource | Iterable[ManifestSource]",
    out: str | Path,
    *,
    formats: str | Iterable[str] = (),
    model: Models = None,
    split: str | None = None,
    workers: int | None = None,
    timeout: float = 60,
    cluster: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Run:
    """Read films, folders and manifests, and write `readings.jsonl`, masks and the `formats` into `out`.

    A pandas DataFrame serves as a manifest, with paths from the working directory.
    Films are read in `workers` processes, by default one for each core, or on the dask scheduler at the
    address `cluster`. A film that is bad, crashes its process or takes over `timeout` seconds costs only its
    own line. Earlier results in `out` stay whole until this run is, and if it is stopped, the same call goes
    on from there. `overwrite` lets it replace files that it did not write, or that were edited since.
    `options` are those of `Reader`, such as `min_score`.
    """
    out, wanted = Path(out).expanduser(), _parse_formats(formats)
    _check_work(workers, timeout, cluster)
    inputs = gather_inputs(paths, split=split, progress=progress)
    films = len(inputs.films)
    threads = min(workers or cores(), 4) if films == 1 else 1
    open_reader = partial(Reader, _absolute(model), threads=threads, **options)
    open_pool = partial(WorkerPool, open_reader, write_film_files, timeout, fatal=_FATAL)
    tables = table_names(wanted)

    with (
        output_folder(out, "read", tables, inputs=inputs.paths(), overwrite=overwrite) as outputs,
        open_pool() as pool,
    ):
        about = pool.start()
        _check_model(about.card, wanted)
        if cluster:
            pool.close()
            run_jobs = cast(JobRunner, partial(clustered, open_pool, address=cluster, chunk=_CHUNK))
        else:
            processes = workers or min(cores(), math.ceil(films / _WORTH_A_PROCESS))
            run_jobs = cast(
                JobRunner, partial(threaded, pool, threads=processes, ahead=_AHEAD, abort=pool.close)
            )
        chosen = sorted(each for each in options.items() if each[1] is not None and each[1] is not False)
        names = claim_names(outputs, inputs.films, about.card, wanted)
        kept = keep_other_films(outputs, inputs.films, names)
        with staged(out, (about.digest, chosen, sorted(wanted), inputs.places, split)) as staging:
            batch = Batch(staging, inputs.films, names, about, wanted)
            batch.read(run_jobs, progress)
            pool.close()
            run = Run(staging.folder, about.name, about.card, strays=inputs.strays, roots=inputs.roots)
            for record in staging.journal:
                run.count(record.tally)
            notes = _write_tables(run, wanted, inputs, staging.journal, batch.urgent)
            files = tuple(staging.publish(outputs, tables))
    notes += [*(() if cluster else about.notes), *batch.notes(), *kept, *folder_notes(outputs, files)]
    return replace(run, folder=out, files=files, notes=tuple(notes))


def _check_work(workers: int | None, timeout: float, cluster: str | None) -> None:
    if workers is not None and cluster:
        raise HilumError("a cluster's workers are set where they are started, not by `workers`")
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
    for name, has_boxes in {"coco": card.heads.boxed, "siim": card.heads.boxes}.items():
        if name in wanted and not has_boxes:
            raise HilumError(f"format {name} needs boxes, which the model {card.name} does not give")
    if "siim" in wanted and "grade" not in card.classes:
        raise HilumError(f"format siim needs grades, which the model {card.name} does not give")


def _write_tables(
    run: Run, wanted: Collection[str], inputs: Inputs, journal: Journal, urgent: list[int]
) -> list[str]:
    """Write the files that speak of all films, and return what a user should know about them.

    What is slow to import is imported only if its format is wanted.
    """
    films, notes = inputs.films, []
    if "html" in wanted:
        from hilum.reading.page import Picture
        from hilum.report.patients import find_trends
        from hilum.report.worklist import write_report

        drawn = ((films[number].source, journal.picture(number)) for number in urgent)
        pictures = {source: Picture(*picture) for source, picture in drawn if picture}
        trends = find_trends(run, films, (record.header for record in journal))
        write_report(run.folder / TABLES["html"], run, pictures, trends)
    if "csv" in wanted:
        write_csv(run.folder / TABLES["csv"], run)
    if "embedding" in wanted:
        write_embeddings(run.folder / TABLES["embedding"], journal, len(films))
    if "coco" in wanted:
        from hilum.report.challenges import write_coco

        notes += write_coco(run.folder / TABLES["coco"], run, films)
    if "siim" in wanted:
        from hilum.report.challenges import write_siim

        notes += write_siim(run.folder / TABLES["siim"], run, films, (record.header for record in journal))
    return notes
