"""What each figure is, in a few words, and which ones a short report shows."""

import re

from hilum.evaluation import Evaluation
from hilum.evaluation.findings import MEAN_AUC
from hilum.vocabulary import ABNORMAL, PNEUMONIA, finding_spec

_HEADLINES = {
    MEAN_AUC: "Mean AUC of the findings",
    "priority.normal.routine": "Normal films routine",
    "boxes.ap50": "Boxes AP50",
    "lungs.dice": "Lungs Dice",
    "opacity.dice": "Opacity Dice",
    "heart.dice": "Heart Dice",
    "extent.error": "Extent error",
    "ctr.error": "CTR error",
    "frontal.passed": "Frontal passed",
    "frontal.others_refused": "Others refused",
}

_FAMILIES = {"siim": "SIIM challenge", "ctr": "Cardiothoracic ratio", "appearance": "COVID-19 appearance"}

_MEANINGS = {
    r"mean_auc": "Mean AUC of the findings, without abnormal",
    r"(.*)\.not_routine": "Films with this finding that are not routine",
    r"normal\.routine": "Normal films that are routine",
    r"normal\.named_finding": "Normal films on which a named finding is positive",
    r"named": "Graded films whose appearance is named",
    r"best_hit(\d\d)": r"Boxed films whose best box reaches IoU 0.\1",
    r"best_side": "Films boxed on one side whose best box is on that side",
    r"within_(.*)": r"Films whose error is at most \1",
    r"auc_worst_case": "AUC with every unanswered film ranked wrongly",
    r".*_vs_.*\.auc": "Area under the ROC curve of this grouping",
    r".*\.auc": "Area under the ROC curve, against the rest",
    r"auc": "Area under the ROC curve; with classes, their mean",
    r".*sensitivity": "Positive films called positive",
    r".*specificity": "Negative films called negative",
    r".*precision": "Positive calls that are right",
    r".*f1": "Harmonic mean of precision and sensitivity",
    r"accuracy": "Films called rightly",
    r"balanced_accuracy": "Mean sensitivity of the classes",
    r"uncertain": "Films called uncertain",
    r"(.*)_if_sure": r"The \1 without the uncertain films",
    r"ece": "Expected calibration error, in ten bins",
    r"brier": "Mean squared error of the probabilities",
    r"(.*\.)?ap": "COCO AP, the mean over IoU 0.5 to 0.95",
    r"(?:.*\.)?ap(\d\d)": r"COCO AP at IoU 0.\1",
    r"froc": "Mean of the six FROC points",
    r"froc_at_(.*)": r"True boxes found at IoU 0.5, allowing \1 false a film",
    r"found(\d\d)": r"True boxes found at IoU 0.\1",
    r"false_per_film": "False boxes a film, at IoU 0.5",
    r"rsna_score": "The RSNA challenge's score",
    r"map": "The SIIM challenge's score: the mean of six APs",
    r"study_map": "Mean AP of the four grades",
    r"(.*)_ap": r"All-points AP of \1",
    r"dice": "Mean Dice where the true mask is not empty",
    r"iou": "Mean IoU where the true mask is not empty",
    r"pooled_dice": "Dice of all films as one picture",
    r"pixel_accuracy": "Pixels that are right",
    r"left_empty": "Empty true masks that the reader left empty",
    r"boxes_touched": "True boxes that the opacity mask touches",
    r"error": "Mean absolute error",
    r"bias": "Mean of the reader's value minus the true one",
    r".*pearson": "Pearson's correlation",
    r".*spearman": "Spearman's rank correlation",
    r"passed": "Frontal films that were read",
    r"others_refused": "Other pictures that were refused",
}

_FINE = re.compile(
    r"boxes\.(.+\.ap\d[05]|ap[2467]0|found[2467]0|froc_at_.*|best_hit[35]0)|"
    r".+\.boxes\.(ap\d[05]|found\d0|froc_at_.*)|"
    r"siim\..*_ap|.*\.(pooled_dice|bias)"
    r"|.+\..+\.(sensitivity|specificity|precision|f1)"
)


def meaning(name: str) -> str:
    for pattern, words in _MEANINGS.items():
        if match := re.fullmatch(pattern, name.partition(".")[2].removeprefix("boxes.")):
            return match.expand(words)
    return ""


def is_fine_detail(name: str) -> bool:
    return bool(_FINE.fullmatch(name))


def is_main(name: str, evaluation: Evaluation) -> bool:
    """Whether a short comparison shows the figure. Of each of many findings it shows only the AUC."""
    family = name.partition(".")[0]
    kinds = "auc" if family in _minor(evaluation) else "auc|auc_worst_case|accuracy|ap|map|rsna_score"
    return name in headlines(evaluation) or bool(re.fullmatch(rf"[^.]+\.({kinds})", name))


def title_of(family: str) -> str:
    """The heading over the figures whose names start with `family`."""
    label = _FAMILIES.get(family) or finding_spec(family).label
    return label[:1].upper() + label[1:]


def _minor(evaluation: Evaluation) -> set[str]:
    """The findings that have a row in the table of findings, and no headline of their own."""
    return set(evaluation.findings) - {PNEUMONIA, ABNORMAL} if len(evaluation.findings) > 1 else set()


def headlines(evaluation: Evaluation) -> dict[str, str]:
    """The few figures that stand for the rest, with their titles."""
    figures, minor = evaluation.overall.figures, _minor(evaluation)
    families = {name.partition(".")[0] for name in figures} - minor
    titles = {f"{family}.auc": f"{title_of(family)} AUC" for family in families}
    titles |= {f"{family}.error": f"{title_of(family)} error" for family in families} | _HEADLINES
    if len(evaluation.findings) == 1:
        titles |= {f"{evaluation.findings[0]}.{n}": n.capitalize() for n in ("sensitivity", "specificity")}
    return {name: titles[name] for name in figures if name in titles}
