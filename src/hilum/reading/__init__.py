"""Reading films: screening, findings, severity, measurements and priority."""

from hilum.reading.orientation import Orientation
from hilum.reading.reader import Reader, read, read_many
from hilum.reading.reading import Finding, Lesion, Measurements, Pneumonia, Reading, Severity, load_readings

__all__ = [
    "Finding",
    "Lesion",
    "Measurements",
    "Orientation",
    "Pneumonia",
    "Reader",
    "Reading",
    "Severity",
    "load_readings",
    "read",
    "read_many",
]
