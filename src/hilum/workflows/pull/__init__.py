"""Retrieving chest radiographs from a PACS into a folder with a manifest."""

from hilum.pacs.source import Pacs
from hilum.workflows.pull.job import Outcome, count, pull
from hilum.workflows.pull.selection import Selection

__all__ = ["Outcome", "Pacs", "Selection", "count", "pull"]
