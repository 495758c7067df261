"""Model folders, and reading films with them."""

from hilum.reading.reader import Reader, read
from hilum.reading.reading import Lesion, Pneumonia, Reading, Severity, load_readings

__all__ = ["Lesion", "Pneumonia", "Reader", "Reading", "Severity", "load_readings", "read"]
