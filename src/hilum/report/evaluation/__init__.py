"""An evaluation as JSON, as a page and in the terminal."""

from hilum.report.evaluation.assessment import Assessment
from hilum.report.evaluation.page import write_assessment
from hilum.report.evaluation.terminal import print_assessment

__all__ = ["Assessment", "print_assessment", "write_assessment"]
