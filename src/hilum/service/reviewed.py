"""What reviewers have said of the stored films, for those who compare it with the readings."""

from hilum.service.review.cases import WorklistCases
from hilum.service.review.export import reviewed_films
from hilum.service.review.findings import Findings
from hilum.service.review.labels import Labels
from hilum.service.review.saved import SavedReviews
from hilum.service.store import Store


def reviewers_labels(store: Store) -> dict[int, Labels]:
    """Those of each film whose review is done."""
    saved = SavedReviews(store, WorklistCases(store))
    reviewed = reviewed_films(saved, Findings(added=saved.finding_names()), only_done=True)
    return {int(labels.case.key): labels for labels, _ in reviewed}


def agreements(store: Store) -> dict[int, bool]:
    """Whether every label is the model's decision, for each film where the two can be compared."""
    agreed = {}
    for film, labels in reviewers_labels(store).items():
        decided = labels.case.reading.decided() if labels.case.reading else {}
        pairs = [(labels.row.finding(name), each.decision) for name, each in decided.items()]
        compared = [
            has == (decision == "positive")
            for has, decision in pairs
            if has is not None and decision != "uncertain"
        ]
        if compared:
            agreed[film] = all(compared)
    return agreed
