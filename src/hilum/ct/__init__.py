"""From CT volumes to synthetic films."""

from hilum.ct.chest import Chest, Projection, prepare
from hilum.ct.film_set import project_ct
from hilum.ct.loading import load_ct, load_labels
from hilum.ct.pose import Beam, Pose, sweep
from hilum.ct.projector import line_integrals
from hilum.ct.volume import Volume

__all__ = [
    "Beam",
    "Chest",
    "Pose",
    "Projection",
    "Volume",
    "line_integrals",
    "load_ct",
    "load_labels",
    "prepare",
    "project_ct",
    "sweep",
]
