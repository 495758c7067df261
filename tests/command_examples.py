"""A quick example of every command that writes files, but for training and pulling, on drawn inputs."""

import shutil
from pathlib import Path
from typing import NamedTuple

import SimpleITK as sitk
from ct.phantoms import CHEST, LESION, as_ct, as_image, as_mask
from drawn_chests import write_chests

STORED = Path(__file__).parent / "stored/0.4.0"


class Example(NamedTuple):
    """`results` are some of the files that the command writes. The first is a text file."""

    command: str
    results: tuple[str, ...]
    status: int = 0


EXAMPLES = {
    "read": Example(
        "read in/films/1.png --model in/model --format png,html,csv,coco,embedding --out out",
        ("out/readings.csv", "out/readings.jsonl", "out/report.html"),
    ),
    "evaluate": Example(
        "evaluate in/model-readings/readings.jsonl --truth in/films.csv --resamples 100 --out out",
        ("out/evaluation.json", "out/evaluation.html"),
    ),
    "enhance": Example(
        "enhance in/films/1.png --method clahe --out out", ("out/clahe.csv", "out/1.clahe.png")
    ),
    "annotate": Example(
        "annotate in/films.csv --model in/model --pictures out/stages --out out/new.csv",
        ("out/new.csv", "out/stages/1.stages.png"),
    ),
    "calibrate": Example(
        "calibrate in/site/films.csv --model in/model --out out", ("out/card.json", "out/model.onnx")
    ),
    "data import": Example("data import in/films.csv --out out/films.csv", ("out/films.csv",)),
    "data split": Example("data split in/site/films.csv --no-copies --out out/films.csv", ("out/films.csv",)),
    "data export": Example("data export in/films.csv --format via --out out", ("out/via.json",)),
    "data export yolo": Example(
        "data export in/films.csv --format yolo --out out",
        ("out/data.yaml", "out/films.csv", "out/labels/train/1.txt"),
    ),
    "data audit": Example(
        "data audit in/films.csv --model in/model --out out",
        ("out/audit.json", "out/audit.html", "out/without-leaks.csv"),
        status=1,  # the manifest leaks
    ),
    "ct project": Example(
        "ct project in/ct.nii --mask in/lesion.nii --size 64 --out out", ("out/films.csv",)
    ),
    "ct transfer": Example(
        "ct transfer in/pairs.csv --out out",
        ("out/transfers.csv",),
        status=1,  # the pair is days apart
    ),
}


def write_inputs(folder):
    """The examples find these in `in`."""
    shutil.copytree(STORED, folder)
    (folder / "site").mkdir()
    write_chests(folder / "site", {"val": 24})
    grid = {"spacing": (10.0, 4.0, 4.0)}
    sitk.WriteImage(as_image(as_ct(CHEST, **grid)), folder / "ct.nii")
    sitk.WriteImage(as_image(as_mask([LESION], **grid)), folder / "lesion.nii")
    (folder / "pairs.csv").write_text("ct,film,mask,hours_apart\nct.nii,films/1.png,lesion.nii,100\n")
    return folder
