"""Scoring readers and auditing data."""

from hilum.evaluation.bootstrap import Figure
from hilum.evaluation.scoring import Evaluation, Scores, evaluate

__all__ = ["Evaluation", "Figure", "Scores", "evaluate"]
