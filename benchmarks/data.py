"""Loading, splitting and fusing, each beside its best peer where there is one. Times are CPU seconds.

python benchmarks/data.py [--rows 1000000] [--split-rows 50000]
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from ensemble_boxes import weighted_boxes_fusion
from sklearn.model_selection import StratifiedGroupKFold

from hilum.data import read_manifest, write_table
from hilum.data.splitting import SplitOptions, split_manifest
from hilum.geometry import fuse_boxes


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def make(path, count):
    """A made-up manifest with two films a patient on average, and two boxes on a third of the films."""
    random = np.random.default_rng(0)
    patients, sick = random.integers(count // 2, size=count).tolist(), (random.random(count) < 1 / 3).tolist()

    def row(film):
        corners = random.uniform(0, 500, (2 * sick[film], 2)).round(1).tolist()
        boxes = json.dumps([[x, y, x + 99, y + 99, "opacity"] for x, y in corners])
        return f"films/{film}.png", f"p{patients[film]}", int(sick[film]), boxes, film % 90, "AP"

    write_table(path, ["file", "patient", "pneumonia", "boxes", "age", "view"], map(row, range(count)))
    return path


def split_with_scikit_learn(path):
    table = pd.read_csv(path)
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=0).split(table, table.pneumonia, table.patient)
    table["split"] = "train"
    table.loc[next(folds)[1], "split"] = "test"
    table.to_csv(path.with_name("peer.csv"), index=False)


def detections(films=100, models=6, each=20):
    random = np.random.default_rng(0)
    for _ in range(films):
        corner = random.uniform(0.1, 0.5, (each, 2))
        boxes = np.c_[corner, corner + random.uniform(0.1, 0.3, (each, 2))] + random.normal(
            0, 0.01, (models, each, 4)
        )
        yield list(boxes), list(random.random((models, each))), list(np.zeros((models, each), int))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--split-rows", type=int, default=50_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        large = make(Path(folder, "large.csv"), arguments.rows)
        print(f"load and check {arguments.rows:,} rows: {seconds(lambda: read_manifest(large)):.2f} s")
        small, options = (
            make(Path(folder, "small.csv"), arguments.split_rows),
            SplitOptions(val=0, copies=False),
        )
        ours = seconds(lambda: split_manifest(small, Path(folder, "ours.csv"), options))
        peer = seconds(lambda: split_with_scikit_learn(small))
        print(
            f"split {arguments.split_rows:,} rows: {ours:.2f} s, pandas and StratifiedGroupKFold {peer:.2f} s"
        )
    films = list(detections())
    weighted_boxes_fusion(*films[0])
    ours = seconds(lambda: [fuse_boxes(*film) for film in films])
    peer = seconds(lambda: [weighted_boxes_fusion(*film) for film in films])
    print(f"fuse 120 boxes on each of {len(films)} films: {ours:.2f} s, ensemble-boxes {peer:.2f} s")


if __name__ == "__main__":
    main()
