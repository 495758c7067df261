"""The files with which a DICOM node speaks TLS."""

from pathlib import Path
from typing import NamedTuple


class Certificates(NamedTuple):
    """The node's own certificate and key, and the authorities that it trusts, each in PEM form."""

    cert: Path | None = None
    key: Path | None = None
    ca: Path | None = None
