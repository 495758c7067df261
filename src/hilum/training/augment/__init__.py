"""Random changes to a batch, made on the device that it is on."""

from hilum.training.augment.appearance import blank_outside, vary_appearance
from hilum.training.augment.chance import changed, some
from hilum.training.augment.mosaic import mosaic
from hilum.training.augment.pose import vary_pose
from hilum.training.augment.spoil import spoil

__all__ = ["blank_outside", "changed", "mosaic", "some", "spoil", "vary_appearance", "vary_pose"]
