"""How the folder `0.4.0` was made. It must be run with hilum 0.4.0, and its results must not be edited.

python tests/stored/make_0_4_0.py FOLDER

The films are drawn, or are the synthetic sample, which is credited in src/hilum/sample/README.md.
"""

import csv
import json
import shutil
import subprocess
import sys
from contextlib import chdir
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import hilum
from hilum.film import save_image, save_mask

sys.path.append(str(Path(__file__).parents[1]))
from drawn_chests import draw_chest

RECIPE = """
name = "ward"
max_steps = 120
batch_size = 8
input = { size = 64 }
network = { encoder = "test_efficientnet", pretrained = false, width = 16 }
heads = { classes = ["pneumonia", "chest_drain"], checks = false }
optimiser = { learning_rate = 5e-3 }
augment = { tone = 0.3, marks = 0.0, flip = 0.0, blank_outside = 0.0, zoom = 0.05 }
"""


def run(command, status=0):
    assert subprocess.run([sys.executable, "-m", "hilum", *command.split()], check=False).returncode == status


def chests(folder, count, seed):
    """Every other chest has an opacity, and every other pair has a white line that stands for a drain."""
    random = np.random.default_rng(seed)
    for index in range(count):
        pixels, lungs, opacity, boxes = draw_chest(random, sick=index % 2)
        pixels[10:80, 12:17] = np.maximum(pixels[10:80, 12:17], index // 2 % 2)
        save_image(f"{folder}/{index}.png", pixels)
        save_mask(f"{folder}/{index}.lungs.png", lungs)
        save_mask(f"{folder}/{index}.opacity.png", opacity)
        yield {
            "file": f"{folder}/{index}.png",
            "patient": f"p{index // 2}",
            "pneumonia": index % 2,
            "chest_drain": index // 2 % 2,
            "boxes": json.dumps(boxes),
            "lung_mask": f"{folder}/{index}.lungs.png",
            "opacity_mask": f"{folder}/{index}.opacity.png",
        }


def write_csv(path, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(column for row in rows for column in row)))
        writer.writeheader()
        writer.writerows(rows)


def make_model():
    rows = [row | {"split": "train" if n < 40 else "val"} for n, row in enumerate(chests("train", 68, 0))]
    write_csv("train.csv", rows)
    Path("ward.toml").write_text(RECIPE)
    run("train ward.toml --data train.csv --out model")
    shutil.rmtree("model/training")


def make_manifest_and_audit():
    rows = list(chests("films", 8, 1))
    for index, row in enumerate(rows):
        row |= {"source": ("north", "south")[index // 4], "split": "test" if index > 4 else "train"}
        row |= {"grade": ("negative", "typical")[index % 2], "triage": ("normal", "covid")[index % 2]}
        row |= {
            "age": 40 + index,
            "sex": "MF"[index // 2 % 2],
            "view": "AP",
            "extent": index % 2,
            "day": index,
        }
    rows[0] |= {"finding": "Cardiomegaly|Effusion", "Ward": "Süd, 3", "remark": "=1+1"}
    rows[1] |= {"boxes": "", "opacity_mask": ""}
    rows[3] |= {"rater": "A", "mask_origin": "adjusted", "boxes": '[[20.5, 40, 41, 61, "ggo"]]'}
    write_csv("labels.csv", rows)
    run("data import labels.csv --out imported.csv")
    run("annotate imported.csv --model model --min-score 0.01 --out films.csv")
    run("data audit films.csv --model model --out audit", 1)  # one patient is in both splits
    run("read films.csv --model model --out model-readings")


def make_readings():
    sample = files("hilum") / "sample/synthetic-chest.dcm"
    Path("ward").mkdir()
    shutil.copy(sample, "ward/sample.dcm")
    save_image("ward/turned-negative.png", 1 - np.rot90(hilum.load(sample).pixels))
    save_image("ward/blank.png", np.zeros((300, 300)))
    Path("ward/cut-short.dcm").write_bytes(sample.read_bytes()[:2000])
    run("read ward --min-score 0.05 --explain pneumonia --out readings", 1)
    Path("shipped").mkdir()
    shutil.copy(files("hilum") / "models/default/card.json", "shipped")


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with TemporaryDirectory() as scratch, chdir(scratch):
        make_model()
        make_manifest_and_audit()
        make_readings()
        for folder in ("model", "films", "readings", "shipped"):
            shutil.copytree(folder, target / folder)
        for file in ("films.csv", "audit/audit.json", "model-readings/readings.jsonl"):
            (target / file).parent.mkdir(exist_ok=True)
            shutil.copy(file, target / file)
