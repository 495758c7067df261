"""All that one run of `hilum evaluate` found."""

from dataclasses import dataclass
from typing import Any, get_args

from hilum.evaluation import Comparison, Evaluation, Study, worst_cases
from hilum.model.seen_films import Use
from hilum.reading.wording import plural

_STATUSES = {"ok": "read", "unsuitable": "refused", "error": "with an error", "missing": "without a reading"}


@dataclass(frozen=True)
class Assessment:
    """`worst` is how many films are named for each kind of mistake."""

    evaluation: Evaluation
    comparison: Comparison | None = None
    study: Study | None = None
    worst: int = 4

    @property
    def summary(self) -> str:
        counts = self.evaluation.overall.counts
        statuses = ", ".join(f"{counts[status]:,} {words}" for status, words in _STATUSES.items())
        return f"{plural(counts['films'], 'film')} of {plural(counts['patients'], 'patient')}: {statuses}."

    @property
    def method(self) -> str:
        bootstrap = self.evaluation.bootstrap
        if not bootstrap.resamples:
            return "No intervals were asked for."
        return f"95% intervals from {bootstrap.resamples:,} resamples of patients, seed {bootstrap.seed}."

    @property
    def notes(self) -> list[str]:
        notes = list(self.evaluation.notes)
        if self.comparison:
            notes += [f"Second reader. {note}" for note in self.comparison.second.notes if note not in notes]
        return notes + (self.study.notes if self.study else [])

    def to_dict(self) -> dict[str, Any]:
        worst = {
            kind: [{"file": mistake.case.row.file, "mistake": mistake.says} for mistake in mistakes]
            for kind, mistakes in worst_cases(self.evaluation, self.worst).items()
        }
        unanswered = {
            status: [case.row.file for case in self.evaluation.cases if case.status == status]
            for status in _STATUSES
            if status != "ok"
        }
        seen = {
            use: [case.row.file for case in self.evaluation.cases if case.seen == use]
            for use in get_args(Use)
        }
        changed = [case.row.file for case in self.evaluation.cases if case.changed]
        films = {"worst": worst, "not_read": unanswered, "seen": seen, "changed": changed}
        parts = {"comparison": self.comparison, "study": self.study}
        optional = {name: part.to_dict() for name, part in parts.items() if part}
        return {"format": 1, **self.evaluation.to_dict(), **optional, **films}
