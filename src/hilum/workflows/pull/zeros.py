"""Finding the studies of accession numbers and patient ids whose leading zeros a spreadsheet has dropped."""

from collections.abc import Callable, Mapping, Sequence

from hilum.film.patient import one_spelling
from hilum.pacs.archive import Match
from hilum.workflows.pull.selection import Request

Found = Mapping[Request, list[Match]]

_LONGEST = 16  # characters of an accession number
_TRIED = 3  # numbers that are asked for at every width, since a wild card could match most of an archive


def with_leading_zeros(found: Found, ask: Callable[[Sequence[Request]], Found]) -> dict[Request, list[Match]]:
    """The studies of the requests that `found` none, where the PACS pads such numbers to one width.

    A padded number could be someone else's if the table has kept any leading zero, or if the PACS knows a
    shorter number as it stands. Nothing is padded then.
    """
    recovered: dict[Request, list[Match]] = {}
    for column in ("accession", "patient"):
        values = {request: one_spelling(request.value) for request in found if request.column == column}
        if any(value.startswith("0") for value in values.values()):
            continue
        numbers = {request: len(value) for request, value in values.items() if value.isdecimal()}
        missing = [request for request in numbers if not found[request]]
        widest = min([_LONGEST, *(length for request, length in numbers.items() if found[request])])
        tried = missing[:: len(missing) // _TRIED + 1]
        probes = [each.padded(width) for each in tried for width in range(numbers[each] + 1, widest + 1)]
        widths = {len(probe.value) for probe, studies in ask(probes).items() if studies} if probes else set()
        if len(widths) == 1:
            (width,) = widths
            padded = {request: request.padded(width) for request in missing if numbers[request] < width}
            answers = ask([*padded.values()])
            recovered |= {request: answers[each] for request, each in padded.items() if answers[each]}
    return recovered
