"""What hilum asks of a PACS, whichever protocol it speaks."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple, Protocol

from pydicom import Dataset

Level = Literal["STUDY", "SERIES", "IMAGE"]
UNIQUE_KEYS = {"STUDY": "StudyInstanceUID", "SERIES": "SeriesInstanceUID", "IMAGE": "SOPInstanceUID"}

Match = dict[str, str]
"""The value of each key of a query, by keyword. Several values are parted by backslashes."""

Keep = Callable[[Dataset, bytes], None]
"""Takes an object that has arrived: its header, and the whole of it as a DICOM file."""


class Answer(NamedTuple):
    """`refusal` says why there may be more matches than these."""

    matches: list[Match]
    refusal: str | None = None


class Archive(Protocol):
    """One connection, for one thread at a time. Its requests raise `Unreachable` and `Interrupted`."""

    def find(self, level: Level, keys: Mapping[str, str]) -> Answer:
        """A key with an empty value matches anything, and asks for that attribute."""

    def retrieve(self, study: str, series: str, keep: Keep) -> None:
        """Hand each object of a series to `keep`. Raises `Refused` if the PACS left any out."""

    def close(self) -> None: ...

    def interrupt(self) -> None:
        """End, from any thread, a request that is under way."""
