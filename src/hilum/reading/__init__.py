"""Model folders, and reading films with them."""

from hilum.reading.reading import Lesion, Pneumonia, Reading, Severity, load_readings

__all__ = ["Lesion", "Pneumonia", "Reading", "Severity", "load_readings"]
