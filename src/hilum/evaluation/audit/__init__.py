"""What is wrong with a data set: leaks between splits, shortcuts to a label, bad files and stray boxes."""

from hilum.evaluation.audit.results import Audit
from hilum.evaluation.audit.run import audit

__all__ = ["Audit", "audit"]
