"""Whether a PACS's words for a series are those of a chest radiograph."""

import re
import unicodedata
from collections.abc import Mapping

DESCRIPTIONS = ("SeriesDescription", "ProtocolName", "StudyDescription")
"""The attributes that are consulted after Body Part Examined, in this order."""

_CHEST = re.compile(
    r"chest|th?orax|torace|\bcxr|\bthx|\blung|pulm|poumon|klatk|keuhko|胸部|흉부|грудн\w+ клет|\bогк"
)
_OTHER = re.compile(
    r"spine|\b(abdo|kub|ankle|cervical|clavic|elbow|extremit|facial|femur|finger|foot|feet|forearm|hand|heel|hip|"
    r"humer|knee|leg|lumbar|mandib|neck|pelvi|sacr|scoliosis|shoulder|sinus|skull|thumb|tibia|toe|wrist)"
)
_UNSTATED = {"", "other", "unknown", "unspecified", "none", "na", "n/a"}


def may_be_chest(attributes: Mapping[str, str]) -> bool:
    """The first attribute that names a body part decides. A film is wanted if none names one.

    Body Part Examined is often left at a device's default, so the series' own description can overrule it.
    """
    part, *descriptions = (_plain(attributes.get(name, "")) for name in ("BodyPartExamined", *DESCRIPTIONS))
    if part not in _UNSTATED:
        series = descriptions[0]
        return bool(_CHEST.search(part) or (_CHEST.search(series) and not _OTHER.search(series)))
    named = (text for text in descriptions if _CHEST.search(text) or _OTHER.search(text))
    return bool(_CHEST.search(next(named, "chest")))


def _plain(text: str) -> str:
    """In lower case, without accents, and with spaces for underscores."""
    letters = unicodedata.normalize("NFD", text.casefold().replace("_", " "))
    return unicodedata.normalize("NFC", "".join(each for each in letters if not unicodedata.combining(each)))
