"""Read chest X-rays for pneumonia and other findings. For research; not for patient care."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hilum.errors import HilumError
    from hilum.film import Film, load
    from hilum.reading import Reader, Reading, read, read_many
    from hilum.report.table import to_frame
    from hilum.workflows.read.batch import read_batch

__all__ = ["Film", "HilumError", "Reader", "Reading", "load", "read", "read_batch", "read_many", "to_frame"]

# Imported on first use, so that `hilum --help` does not wait for numpy and ONNX Runtime.
_HOMES = {
    "Film": "film",
    "HilumError": "errors",
    "Reader": "reading",
    "Reading": "reading",
    "load": "film",
    "read": "reading",
    "read_batch": "workflows.read.batch",
    "read_many": "reading",
    "to_frame": "report.table",
}


def __dir__() -> list[str]:
    """So that a notebook completes the names that are not imported yet."""
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hilum' has no attribute {name!r}")
    return getattr(import_module(f"hilum.{_HOMES[name]}"), name)
