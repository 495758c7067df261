"""From a teacher's many weak boxes to proposed labels, by Algorithm 1 of the lesion paper."""

from hilum.annotation.run import annotate
from hilum.annotation.settings import AnnotationSettings

__all__ = ["AnnotationSettings", "annotate"]
