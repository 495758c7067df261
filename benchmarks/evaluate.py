"""hilum against pycocotools on the same made-up boxes, from files on disk to figures.

python benchmarks/evaluate.py [--films 10000] [--lesions 10]
"""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from hilum.data import write_table
from hilum.evaluation import evaluate


def make(folder, films, lesions):
    """Write the same truth and findings in both formats: 0 to 3 true boxes a film, most of them found."""
    random = np.random.default_rng(0)
    rows, readings, annotations, results = [], [], [], []
    for film in range(films):
        true = np.c_[random.uniform(0, 700, (3, 2)), random.uniform(80, 300, (3, 2))][: random.integers(4)]
        false = np.c_[random.uniform(0, 700, (lesions, 2)), random.uniform(80, 300, (lesions, 2))]
        found = np.r_[true * random.normal(1, 0.07, true.shape), false][:lesions].round(1)
        scores = (random.random(lesions) ** np.where(np.arange(lesions) < len(true), 0.5, 4)).round(5)
        name, ids = f"{film}.png", {"image_id": film, "category_id": 1}
        rows.append((name, film // 2, json.dumps([[*corners(box), "opacity"] for box in true.tolist()])))
        annotations += [ids | {"bbox": box, "area": box[2] * box[3], "iscrowd": 0} for box in true.tolist()]
        listed = list(zip(found.tolist(), scores.tolist(), strict=True))
        results += [ids | {"bbox": box, "score": score} for box, score in listed]
        readings.append({"source": name, "lesions": [{"box": corners(box), "score": s} for box, s in listed]})
    write_table(folder / "films.csv", ["file", "patient", "boxes"], rows)
    (folder / "readings.jsonl").write_text("\n".join(map(json.dumps, readings)))
    truth = {
        "images": [{"id": film} for film in range(films)],
        "categories": [{"id": 1}],
        "annotations": [each | {"id": number} for number, each in enumerate(annotations, 1)],
    }
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "results.json").write_text(json.dumps(results))


def corners(box):
    x, y, width, height = box
    return [x, y, round(x + width, 9), round(y + height, 9)]


def coco(folder, lean=False):
    """`lean` spares pycocotools its figures by size and by number of boxes, which hilum does not give."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(folder / "truth.json")
        scorer = COCOeval(truth, truth.loadRes(str(folder / "results.json")), "bbox")
        if lean:
            scorer.params.areaRng, scorer.params.maxDets = scorer.params.areaRng[:1], [100]
        scorer.evaluate()
        scorer.accumulate()
    return scorer.eval["precision"][:, :, 0, 0, -1].mean()


def hilum(folder, resamples):
    result = evaluate(folder / "readings.jsonl", folder / "films.csv", resamples=resamples)
    return result.overall.values["boxes.ap"]


def command(folder):
    arguments = ["evaluate", folder / "readings.jsonl", "--truth", folder / "films.csv", "--out", folder]
    subprocess.run([sys.executable, "-m", "hilum", *arguments], check=True, capture_output=True)
    return json.loads((folder / "evaluation.json").read_text())["figures"]["boxes.ap"]["value"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--films", type=int, default=10_000)
    parser.add_argument("--lesions", type=int, default=10, help="boxes found on each film")
    parser.add_argument("--repeats", type=int, default=3, help="the best run is reported")
    options = parser.parse_args()
    runs = {
        "pycocotools": coco,
        "pycocotools, one size and 100 boxes only": lambda folder: coco(folder, lean=True),
        "hilum, no intervals": lambda folder: hilum(folder, 0),
        "hilum, 1,000 resamples": lambda folder: hilum(folder, 1000),
        "hilum evaluate, with resamples and page": command,
    }
    with tempfile.TemporaryDirectory() as name:
        make(Path(name), options.films, options.lesions)
        print(f"{'':42}{'wall s':>8}{'CPU s':>8}  AP")
        for title, run in runs.items():
            wall, cpu, ap = min(timed(run, Path(name)) for _ in range(options.repeats))
            print(f"{title:42}{wall:8.2f}{cpu:8.2f}  {ap:.9f}")


def timed(run, folder):
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    ap = run(folder)
    return time.perf_counter() - wall, sum(os.times()[:4]) - cpu, ap


if __name__ == "__main__":
    main()
