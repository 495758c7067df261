"""Fitting probabilities and thresholds to labelled films."""

from hilum.calibration.fitting import Target
from hilum.calibration.site import OTHERS, Calibrated, calibrate

__all__ = ["OTHERS", "Calibrated", "Target", "calibrate"]
