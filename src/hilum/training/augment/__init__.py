"""Random changes to a batch, made on the device that it is on."""

from hilum.training.augment.appearance import blank_outside, vary_appearance
from hilum.training.augment.corrupt import corrupt
from hilum.training.augment.mosaic import mosaic
from hilum.training.augment.pose import vary_pose
from hilum.training.augment.sampling import changed, some

__all__ = ["blank_outside", "changed", "corrupt", "mosaic", "some", "vary_appearance", "vary_pose"]
