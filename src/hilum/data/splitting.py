"""Splits in which no patient, and no copy of a film, is on both sides."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hilum.data.columns import UNKNOWN_PATIENT
from hilum.data.grouping import assign_groups, group_rows, strata_of
from hilum.data.manifest import Manifest, ManifestSource, read_manifest, write_manifest
from hilum.data.outcome import Outcome
from hilum.data.row import Row
from hilum.data.table import refuse_workbook
from hilum.errors import HilumError
from hilum.outputs import output_file
from hilum.parallel import Progress, silent

_CLASSES = ("pneumonia", "grade", "triage")

Groups = Sequence[Sequence[int]]
Plan = dict[int, str]
"""The split of each row, by its index. A row that is missing is left out."""


@dataclass(frozen=True, kw_only=True)
class SplitOptions:
    """The options of `hilum data split`, which docs/how-to/data.md describes."""

    val: float = 0.1
    test: float | None = None
    folds: int | None = None
    leave_source_out: bool = False
    keep_test: bool = False
    stratify: Sequence[str] = ()
    group: Sequence[str] = ()
    copies: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if not (self.val >= 0 and self.test_share >= 0 and self.val + self.test_share < 1):
            raise HilumError(
                "`val` and `test` are shares, such as 0.1 and 0.2, that leave some films to train on"
            )
        if self.folds is not None and self.folds < 2:
            raise HilumError("`folds` is 2 or more")
        if self.leave_source_out and (self.folds or self.keep_test or self.test):
            raise HilumError("`leave_source_out` does not go with `folds`, `test` or `keep_test`")
        if self.keep_test and self.test:
            raise HilumError("`keep_test` does not go with `test`")

    @property
    def test_share(self) -> float:
        if self.test is None:
            return 0 if self.folds or self.leave_source_out or self.keep_test else 0.2
        return self.test


def split_manifest(
    path: ManifestSource,
    out: str | Path,
    options: SplitOptions | None = None,
    progress: Progress = silent,
    *,
    overwrite: bool = False,
) -> Outcome:
    """Write the manifest with a new `split` column to `out`; or, for folds and sources, one for each."""
    manifest, out, options = read_manifest(path), Path(out).expanduser(), options or SplitOptions()
    refuse_workbook(out)
    _check(manifest, options)
    splitter = _Splitter(manifest, options)
    targets = {name: _target(out, name) for name in splitter.names}
    # Each kind of split keeps its own record, so that folds do not remove a single split of the same name.
    command = "split folds" if options.folds else "split sources" if options.leave_source_out else "split"
    place = _target(out, "")
    with output_file(place, command, inputs=[manifest.path], overwrite=overwrite, in_place=True) as outputs:
        outputs.claim(
            target.name for target in [*targets.values(), *(_old_folds(out) if options.folds else ())]
        )
        groups, notes = group_rows(manifest.rows, options.group, options.copies, progress)
        plans = {targets[name]: plan for name, plan in splitter.plans(groups)}
        if manifest.splits and not options.keep_test:
            notes.append("the manifest's own splits are replaced; `keep_test` keeps its test films")
        for target, plan in plans.items():
            with outputs.writing(target.name) as temporary:
                write_manifest(temporary, (splitter.row(index, plan[index]) for index in sorted(plan)))
            notes.append(_summary(target, plan, len(manifest)))
            notes += splitter.untested(plan)
    return Outcome(list(plans), notes + outputs.notes)


def _old_folds(out: Path) -> Iterator[Path]:
    """The folds of any earlier split, which would leak if they were taken for this one's."""
    for path in _target(out, "").parent.glob("*fold*"):
        if any(path == _target(out, name) for name in re.findall(r"fold\d+", path.name)):
            yield path


def _check(manifest: Manifest, options: SplitOptions) -> None:
    if not manifest.rows:
        raise HilumError(f"{manifest.path} lists no film")
    manifest.require([*options.stratify, *options.group])
    sources = {_folded(row, "source") for row in manifest}
    if options.leave_source_out and ("" in sources or len(sources) < 2):
        raise HilumError(
            f"`leave_source_out` needs a source in every row of {manifest.path}, and two or more"
        )
    if options.keep_test:
        manifest.select("test")


def _folded(row: Row, column: str) -> str:
    return (row.label(column) or "").lower()


def _target(out: Path, name: str) -> Path:
    suffix = re.search(r"\.csv(\.gz)?$", out.name, re.IGNORECASE)
    if suffix is None:
        return out / f"{name or 'films'}.csv"
    return out.with_name(f"{out.name[: suffix.start()]}-{name}{suffix[0]}") if name else out


def _sources(rows: Sequence[Row]) -> dict[str, str]:
    """Each source of real films, by a name that is safe in a file's."""
    taken: Counter[str] = Counter()
    sources = {}
    for source in sorted({_folded(row, "source") for row in rows if not row.synthetic}):
        name = re.sub(r"[^\w-]", "_", source)[:80]
        taken[name] += 1
        sources[name + (f".{taken[name]}" if taken[name] > 1 else "")] = source
    return sources


def _summary(target: Path, plan: Plan, total: int) -> str:
    counts = Counter(plan.values())
    sizes = ", ".join(f"{counts[split]:,} {split}" for split in ("train", "val", "test") if counts[split])
    left_out = f"; left out for sharing a patient or a film with a held-out one: {total - len(plan):,}"
    return f"wrote {target}, rows: {sizes}" + (left_out if len(plan) < total else "")


class _Splitter:
    """Assigns whole groups of rows to splits, in the ways that the options ask for."""

    def __init__(self, manifest: Manifest, options: SplitOptions) -> None:
        self.rows, self.options = manifest.rows, options
        self.folds: Plan = {}
        self.findings = manifest.findings
        labelled = self.findings or any(row.label(column) for row in self.rows for column in _CLASSES)
        asked = options.stratify or ("source", "frontal", *(_CLASSES if labelled else ["finding"]))
        apart = [name for name in self.findings if name not in _CLASSES and not options.stratify]
        self.strata = strata_of(self.rows, asked, apart)
        folds = [f"fold{number + 1}" for number in range(options.folds or 0)]
        self.names = list(_sources(self.rows)) if options.leave_source_out else folds or [""]

    def untested(self, plan: Plan) -> Iterator[str]:
        """Say which findings a split has no film with, since they cannot be calibrated or scored there."""
        for split in sorted(set(plan.values())):
            rows = [self.rows[index] for index in plan if plan[index] == split]
            absent = [name for name in self.findings if not any(row.finding(name) for row in rows)]
            if absent := [name for name in absent if any(row.finding(name) for row in self.rows)]:
                yield f"no film in {split} has {', '.join(absent)}"

    def row(self, index: int, split: str) -> Row:
        """A row in its split and, when cross-validating, with the `fold` that holds it out."""
        cells = {"fold": self.folds.get(index)} if self.options.folds else {}
        return self.rows[index].updated(split=split, **cells)

    def plans(self, groups: Groups) -> Iterator[tuple[str, Plan]]:
        """A film rendered from a CT tests nothing: it is in train, or left out if its patient is held out."""
        synthetic = {index for index, row in enumerate(self.rows) if row.synthetic}
        trained = _plan(train=[group for group in groups if synthetic.issuperset(group)])
        real = [group for group in groups if group[0] not in trained]
        for name, plan in self._by_source(real) if self.options.leave_source_out else self._by_share(real):
            kept = {i: split for i, split in plan.items() if split == "train" or i not in synthetic}
            yield name, kept | trained

    def _by_share(self, groups: Groups) -> Iterator[tuple[str, Plan]]:
        options = self.options
        test: Plan = {}
        if options.keep_test:
            test, groups = self._set_aside(groups, "split", "test")
        elif options.test_share:
            parts = self._assign(groups, {"rest": 1 - options.test_share, "test": options.test_share})
            test, groups = _plan(test=parts["test"]), parts["rest"]
        val = options.val / (1 - options.test_share)
        if not options.folds:
            yield "", test | self._train_and_val(groups, val)
            return
        folds = self._assign(groups, dict.fromkeys(self.names, 1 / options.folds))
        self.folds = _plan(**folds)
        for name, held in folds.items():
            rest = [group for other, fold in folds.items() if other != name for group in fold]
            if test:
                yield name, test | _plan(train=rest, val=held)
            else:
                yield name, _plan(test=held) | self._train_and_val(rest, val)

    def _by_source(self, groups: Groups) -> Iterator[tuple[str, Plan]]:
        for name, source in _sources(self.rows).items():
            test, rest = self._set_aside(groups, "source", source)
            yield name, test | self._train_and_val(rest, self.options.val)

    def _set_aside(self, groups: Groups, column: str, value: str) -> tuple[Plan, Groups]:
        """The rows with a value as test, and the groups that have no such row."""
        test = {index: "test" for index, row in enumerate(self.rows) if _folded(row, column) == value}
        return test, [group for group in groups if test.keys().isdisjoint(group)]

    def _train_and_val(self, groups: Groups, val: float) -> Plan:
        return _plan(**self._assign(groups, {"train": 1 - val, "val": val} if val else {"train": 1}))

    def _assign(self, groups: Groups, shares: Mapping[str, float]) -> dict[str, Groups]:
        if len(groups) < len(shares):
            raise HilumError(
                "too few patients to give each split one, once the films of a patient and copies of a film "
                f"are kept together. Check the patient column; all rows with {UNKNOWN_PATIENT!r} count as "
                "one person"
            )
        parts = assign_groups(self.rows, groups, self.strata, list(shares.values()), self.options.seed)
        return dict(zip(shares, parts, strict=True))


def _plan(**splits: Groups) -> Plan:
    return {index: split for split, groups in splits.items() for group in groups for index in group}
