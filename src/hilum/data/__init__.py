"""The manifest, annotation formats and splits."""

from hilum.data.box import Box
from hilum.data.coco_ids import coco_ids
from hilum.data.manifest import Manifest, ManifestSource, read_manifest, write_manifest
from hilum.data.patients import patients_across_splits
from hilum.data.row import Row
from hilum.data.table import TableError, write_table

__all__ = [
    "Box",
    "Manifest",
    "ManifestSource",
    "Row",
    "TableError",
    "coco_ids",
    "patients_across_splits",
    "read_manifest",
    "write_manifest",
    "write_table",
]
