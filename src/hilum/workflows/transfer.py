"""From pairs of a CT and a film to a folder of proposed masks: all that `hilum ct transfer` does."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from pydicom import Dataset

from hilum.annotation.rows import NOTE, PRIORITY
from hilum.ct import Chest, Pair, Transfer, load_ct, transfer_mask
from hilum.ct.film_set import series_note
from hilum.ct.scan import Scan, fingerprint, name_of
from hilum.ct.transfer import MIN_SCORE, Criterion
from hilum.data import Row, read_manifest, write_manifest, write_table
from hilum.data.header import is_dicom
from hilum.data.table import has_columns, read_table
from hilum.errors import HilumError
from hilum.film import load, save_mask
from hilum.film.formats.dicom.header import read_header
from hilum.film.names import output_names, printable
from hilum.film.patient import PatientKey
from hilum.film.taken import on_one_clock, taken_with_offset
from hilum.model.ensemble import Models
from hilum.outputs import Outputs, output_folder
from hilum.parallel import Progress, silent
from hilum.reading import Reader
from hilum.report.transfer_picture import transfer_picture

_MANIFEST, _LOG = "films.csv", "transfers.csv"
_OWN_COLUMNS = {_MANIFEST: ["transfer_score"], _LOG: ["film", "picture", "refused"]}
_LOW_SCORE = "a low registration score: check that the mask lies in the right place"


@dataclass(frozen=True)
class Proposal:
    """What became of a pair: a `mask`, or the reason that it was `refused`. Paths are within the folder."""

    film: str
    ct: str
    score: float | None = None
    hours_apart: float | None = None
    mask: str | None = None
    picture: str | None = None
    refused: str | None = None
    note: str | None = None


@dataclass(frozen=True)
class _Prepared:
    scan: Scan
    name: str
    patient: str
    series: str | None
    chest: Chest
    header: Dataset


def transfer_pairs(
    pairs: Sequence[Pair],
    out: Path | str,
    *,
    choose: Criterion = "information",
    max_hours: float = 48,
    min_score: float | None = None,
    same_patient: bool = False,
    model: Models = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> list[Proposal]:
    """Write a mask and a picture for each pair into `out`, with `films.csv` and `transfers.csv`.

    The options are those of `hilum ct transfer`. A refused or unreadable pair does not stop the others.

    A pair counts as one patient's if its DICOM ids agree, if its scan names a `patient`, or with
    `same_patient`. It then gets a mask at any score, and a low score puts it first in review. Any other pair
    must score `MIN_SCORE`. A pair whose DICOM ids differ is refused, unless `same_patient` is given and the
    score confirms it. A `min_score` replaces these limits for every pair.
    """
    if not (max_hours >= 0 and 0 <= (min_score or 0) <= 1):
        raise HilumError("`max_hours` cannot be negative, and `min_score` must be from 0 to 1")
    inputs = _existing_inputs(pairs)
    with output_folder(out, "ct transfer", inputs=inputs, overwrite=overwrite, cumulative=True) as outputs:
        # People edit both tables, and a run adds to them. Only another table of that name is in the way.
        outputs.claim(name for name in _OWN_COLUMNS if not _is_own(outputs.folder / name))
        _earlier_rows(outputs.folder)  # report a badly edited manifest before the work starts
        run = _Run(outputs, Reader(model), choose, max_hours, min_score, same_patient)
        proposals: dict[int, Proposal] = {}
        progress("Transferring", 0, len(pairs))
        try:  # a CT's films come together, so that it is loaded once
            for index in sorted(range(len(pairs)), key=lambda index: repr(pairs[index].scan)):
                proposals[index] = run.propose(pairs[index])
                progress("Transferring", len(proposals), len(pairs))
        finally:
            run.write_manifest()
            listed = [proposals[index] for index in sorted(proposals)]
            _write_log(outputs, listed)
    return listed


def _write_log(outputs: Outputs, proposals: Sequence[Proposal]) -> None:
    """Add to the pairs of earlier runs. A pair that is tried again keeps its cells in the user's columns."""
    if not proposals:
        return
    columns, earlier = [each.name for each in fields(Proposal)], []
    if _is_own(path := outputs.folder / _LOG):
        table = read_table(path, ["film"])
        earlier = [dict(zip(table.columns, cells, strict=True)) for cells in table.rows]
        columns += [column for column in table.columns if column not in columns]
    by_pair = {(row.get("film"), row.get("ct")): row for row in earlier}
    new = [{**by_pair.get((each.film, each.ct), {}), **vars(each)} for each in proposals]
    again = {(each.film, each.ct) for each in proposals}
    kept = [row for row in earlier if (row.get("film"), row.get("ct")) not in again]
    with outputs.updating(_LOG) as temporary:
        write_table(temporary, columns, [*kept, *new])


def _existing_inputs(pairs: Sequence[Pair]) -> list[Path]:
    if not all(pair.scan.mask for pair in pairs):
        raise HilumError("give the CT's lesions with `mask`")
    named = (path for pair in pairs for path in (pair.scan.ct, pair.film, pair.scan.mask, pair.scan.lungs))
    paths = [Path(path) for path in named if path]
    if absent := next((path for path in paths if not path.exists()), None):
        raise HilumError(f"{absent} does not exist")
    return paths


def _is_own(table: Path) -> bool:
    return table.is_file() and has_columns(table, _OWN_COLUMNS[table.name])


def _earlier_rows(folder: Path) -> list[Row]:
    return [*read_manifest(folder / _MANIFEST)] if _is_own(folder / _MANIFEST) else []


@dataclass
class _Run:
    outputs: Outputs
    reader: Reader
    choose: Criterion
    max_hours: float
    min_score: float | None
    same_patient: bool
    rows: list[Row] = field(default_factory=list)
    prepared: _Prepared | None = None

    def propose(self, pair: Pair) -> Proposal:
        proposal = Proposal(printable(pair.film), printable(pair.scan.ct))
        try:
            film, header, ct = load(pair.film), _header(Path(pair.film)), self._prepare(pair.scan)
            hours = _hours_apart(ct.header, header) if pair.hours_apart is None else pair.hours_apart
            keys = PatientKey.of(ct.header), PatientKey.of(header)
            proposal = replace(proposal, hours_apart=hours and round(hours, 2), note=_note(ct, hours, *keys))
            min_score, same_patient = self._limits(pair, *keys)
            if hours is not None and hours > self.max_hours:
                raise HilumError(
                    f"the CT and the film are {hours:.1f} hours apart, "
                    f"over the {self.max_hours:g} of `max_hours`"
                )
            transfer = transfer_mask(ct.chest, film, choose=self.choose, reader=self.reader)
        except HilumError as error:
            return replace(proposal, refused=str(error))
        failure = transfer.failure(min_score, same_patient=same_patient)
        return self._save(pair, ct, transfer, replace(proposal, refused=failure))

    def _limits(self, pair: Pair, ct: PatientKey, film: PatientKey) -> tuple[float | None, bool]:
        """The pair's minimum score, and whether it is known to be one patient's. Raises if the ids differ."""
        if not (ct and film and ct.lookup != film.lookup):
            return self.min_score, self.same_patient or bool(pair.scan.patient) or not ct.doubt(film)
        if not self.same_patient:
            raise HilumError(
                "the CT and the film have different patient ids. "
                "If they are one patient's and were anonymised separately, give `same_patient`"
            )
        return MIN_SCORE if self.min_score is None else self.min_score, False

    def _prepare(self, scan: Scan) -> _Prepared:
        if not self.prepared or self.prepared.scan != scan:
            self.prepared = None  # one CT in memory at a time
            ct = load_ct(scan.ct, series=scan.series)
            self.prepared = _Prepared(
                scan, name_of(ct), scan.patient_of(ct), ct.series, scan.chest(ct), _header(ct.slice_file)
            )
        return self.prepared

    def _save(self, pair: Pair, ct: _Prepared, transfer: Transfer, proposal: Proposal) -> Proposal:
        made_of = fingerprint(ct.name, transfer.film.pixels.tobytes(), transfer.mask.tobytes())
        name = f"{next(output_names([Path(pair.film)]))}-{made_of[:8]}"
        picture, mask = f"pictures/{name}.png", f"masks/{name}.opacity.png"
        if self.outputs.is_free(picture):  # if not, a person has drawn on this very picture
            with self.outputs.writing(picture) as temporary:
                transfer_picture(transfer, bool(proposal.refused)).save(temporary, compress_level=1)
        proposal = replace(proposal, score=round(transfer.score, 3), picture=picture)
        if proposal.refused:
            return proposal
        mask_path = self.outputs.folder / mask
        if not mask_path.exists():  # if it does, it is this mask, or a person has since adjusted it
            with self.outputs.writing(mask) as temporary:
                save_mask(temporary, transfer.mask)
        cells = {
            "patient": ct.patient,
            "frontal": 1,
            "opacity_mask": mask_path,
            "mask_origin": "transferred",
            "transfer_score": proposal.score,
            "lung_overlap": round(transfer.lung_overlap, 3),
            "hours_apart": proposal.hours_apart,
            PRIORITY: f"{1 - transfer.score:.3f}",
            NOTE: _LOW_SCORE if transfer.score < MIN_SCORE else None,
        }
        self.rows.append(Row.of(Path(pair.film), **{**pair.scan.cells, **cells}))
        return replace(proposal, mask=mask)

    def write_manifest(self) -> None:
        """Add the new masks to those of earlier runs, whose rows a person may have edited."""
        earlier = _earlier_rows(self.outputs.folder)
        listed = {row.opacity_mask.name for row in earlier if row.opacity_mask}
        new = {row.opacity_mask.name: row for row in self.rows if row.opacity_mask}
        if added := [row for name, row in new.items() if name not in listed]:
            with self.outputs.updating(_MANIFEST) as temporary:
                write_manifest(temporary, earlier + added, order=["file", "patient"])


def _header(path: Path | None) -> Dataset:
    """The header of a DICOM file that has already loaded, or an empty one for another format."""
    if path is None or not is_dicom(path):
        return Dataset()
    with path.open("rb") as file:
        return read_header(file)[0]


def _hours_apart(ct: Dataset, film: Dataset) -> float | None:
    moments = on_one_clock([*filter(None, map(taken_with_offset, (ct, film)))])
    return abs((moments[1] - moments[0]).total_seconds()) / 3600 if len(moments) == 2 else None


def _note(ct: _Prepared, hours: float | None, ct_key: PatientKey, film_key: PatientKey) -> str | None:
    """What the headers leave in doubt: the CT's series, the time between the two, and the patient."""
    notes = [series_note(ct.series)] if ct.series else []
    if hours is None:
        notes.append(
            "the CT or the film has no DICOM date, so the time between them was not checked "
            "(a table can give it, as hours_apart)"
        )
    if ct_key and film_key and (doubt := ct_key.doubt(film_key)):
        notes.append(f"the headers do not confirm that the CT and the film are one patient's: {doubt}")
    return "; ".join(notes) or None
