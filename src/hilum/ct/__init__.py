"""From CT volumes to synthetic films, and from their masks to real ones."""

from hilum.ct.chest import Chest, Projection, prepare
from hilum.ct.film_set import project_ct, project_scans
from hilum.ct.loading import load_ct, load_labels
from hilum.ct.pose import Beam, Pose, Sweep, sweep
from hilum.ct.projector import line_integrals
from hilum.ct.scan import Pair, Scan
from hilum.ct.tables import read_pairs, read_scans
from hilum.ct.transfer import Transfer, transfer_mask
from hilum.ct.volume import Volume

__all__ = [
    "Beam",
    "Chest",
    "Pair",
    "Pose",
    "Projection",
    "Scan",
    "Sweep",
    "Transfer",
    "Volume",
    "line_integrals",
    "load_ct",
    "load_labels",
    "prepare",
    "project_ct",
    "project_scans",
    "read_pairs",
    "read_scans",
    "sweep",
    "transfer_mask",
]
