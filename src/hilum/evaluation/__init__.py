"""Scoring readers and auditing data."""

from hilum.evaluation.bootstrap import Metric
from hilum.evaluation.comparison import Comparison, Difference, compare
from hilum.evaluation.results import Evaluation, Scores
from hilum.evaluation.scoring import evaluate
from hilum.evaluation.study import Study, reader_study
from hilum.evaluation.worst import worst_cases

__all__ = [
    "Comparison",
    "Difference",
    "Evaluation",
    "Metric",
    "Scores",
    "Study",
    "compare",
    "evaluate",
    "reader_study",
    "worst_cases",
]
