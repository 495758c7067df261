"""What each figure is, in a few words, and which ones a short report shows."""

import re

HEADLINES = {
    "pneumonia.auc": "Pneumonia AUC",
    "pneumonia.sensitivity": "Sensitivity",
    "pneumonia.specificity": "Specificity",
    "boxes.ap50": "Boxes AP50",
    "lungs.dice": "Lungs Dice",
    "opacity.dice": "Opacity Dice",
    "extent.error": "Extent error",
    "frontal.passed": "Frontal passed",
    "frontal.others_refused": "Others refused",
}

_MEANINGS = {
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
    r"error": "Mean absolute error, on the scale of 0 to 8",
    r"bias": "Mean of the reader's extent minus the true one",
    r".*pearson": "Pearson's correlation",
    r".*spearman": "Spearman's rank correlation",
    r"passed": "Frontal films that were read",
    r"others_refused": "Other pictures that were refused",
}

_FINE = re.compile(
    r"boxes\.(.+\.ap\d[05]|ap[2467]0|found[2467]0|froc_at_.*)|siim\..*_ap|.*\.(pooled_dice|bias)"
    r"|.+\..+\.(sensitivity|specificity|precision|f1)"
)


def meaning(name: str) -> str:
    for pattern, words in _MEANINGS.items():
        if match := re.fullmatch(pattern, name.partition(".")[2]):
            return match.expand(words)
    return ""


def is_fine_detail(name: str) -> bool:
    return bool(_FINE.fullmatch(name))


def is_main(name: str) -> bool:
    return name in HEADLINES or bool(
        re.fullmatch(r"[^.]+\.(auc|auc_worst_case|accuracy|ap|map|rsna_score)", name)
    )


def headlines(names: list[str]) -> dict[str, str]:
    """The few figures that stand for the rest, with their titles. Each label with classes gives its AUC."""
    aucs = {n: f"{n[:-4].capitalize()} AUC" for n in names if n.endswith(".auc") and n.count(".") == 1}
    return {name: title for name in names if (title := (aucs | HEADLINES).get(name))}
