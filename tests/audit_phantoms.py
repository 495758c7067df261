"""Drawn films with a grain of their own, and manifests of them, for the tests of copies and of the audit."""

import cv2
import numpy as np

from hilum.data import write_table

SIDE = 192


def lungs(width=0.14, height=0.24):
    mask = np.zeros((SIDE, SIDE), np.uint8)
    for x in (0.32, 0.68):
        cv2.ellipse(
            mask, (int(x * SIDE), int(0.45 * SIDE)), (int(width * SIDE), int(height * SIDE)), 0, 0, 360, 1, -1
        )
    return mask > 0


def textured(seed, mask=None, darkness=50):
    random = np.random.default_rng(seed)
    grain = sum(scale * cv2.GaussianBlur(random.normal(size=(SIDE, SIDE)), (0, 0), scale) for scale in (2, 5))
    return (150 + 35 * grain - darkness * (lungs() if mask is None else mask)).clip(0, 255).astype(np.uint8)


def save(path, pixels):
    assert cv2.imwrite(str(path), pixels.astype(np.uint8) * 255 if pixels.dtype == bool else pixels)
    return path


def manifest_of(folder, rows):
    """A row's `pixels` and `mask` are saved as its film and its lung mask."""
    written = []
    for index, row in enumerate(rows):
        row = {"file": f"{index}.png", "lung_mask": f"{index}.lungs.png"} | row
        pixels, mask = row.pop("pixels", None), row.pop("mask", lungs())
        if not (folder / row["file"]).exists():
            save(folder / row["file"], textured(index, mask) if pixels is None else pixels)
        save(folder / f"{index}.lungs.png", mask)
        written.append(row)
    columns = list(dict.fromkeys(column for row in written for column in row))
    write_table(folder / "films.csv", columns, written)
    return folder / "films.csv"
