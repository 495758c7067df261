"""Whether a pneumonia's COVID-19 appearance may be named."""

from collections.abc import Mapping

from hilum.reading.reading import Finding, Severity

_ADULT = 18  # years; the grades were defined, and learnt, on adults' films
_LEAST_INVOLVED = 0.01  # the opaque share from which a lung counts as involved


def appearance(
    grades: Mapping[str, float],
    pneumonia: Finding,
    severity: Severity | None,
    age: float | None,
    least: Mapping[str, float],
) -> str | None:
    """The likeliest grade, if its probability reaches the `least` at which it was reliable on held-out films.

    `typical` also needs opacity in both lungs.
    """
    if pneumonia.decision != "positive" or (age is not None and age < _ADULT):
        return None
    grade = max(grades, key=grades.__getitem__, default=None)
    if grade is None or grade not in least or grades[grade] < least[grade]:
        return None
    return None if grade == "typical" and not _in_both_lungs(pneumonia, severity) else grade


def _in_both_lungs(pneumonia: Finding, severity: Severity | None) -> bool:
    if severity and severity.lungs:
        return min(severity.lungs.values()) >= _LEAST_INVOLVED
    return {lesion.side for lesion in pneumonia.lesions or () if not lesion.faint} >= {"right", "left"}
