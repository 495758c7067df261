"""Boxes, masks and invertible resizing."""

from hilum.geometry.boxes import box_area, box_intersection, box_iou, box_slices, nms
from hilum.geometry.frame import Frame, resize
from hilum.geometry.fusion import fuse_boxes
from hilum.geometry.masks import bounds, pieces

__all__ = [
    "Frame",
    "bounds",
    "box_area",
    "box_intersection",
    "box_iou",
    "box_slices",
    "fuse_boxes",
    "nms",
    "pieces",
    "resize",
]
