"""Drawn chests whose lungs, opacities and boxes are known exactly."""

import csv
import json

import cv2
import numpy as np


def lungs_mask(size=128):
    """Two ellipses, the patient's right (on the image's left) the larger."""
    mask = np.zeros((size, size), np.uint8)
    for x, width in ((0.3, 0.15), (0.72, 0.12)):
        centre, axes = (round(x * size), size // 2), (round(width * size), round(0.3 * size))
        cv2.ellipse(mask, centre, axes, 0, 0, 360, 1, -1)
    return mask > 0


def draw_chest(random, sick, size=96):
    """Pixels, lungs, opacity and boxes. A sick chest has a bright disc in one lung."""
    lungs, disc, boxes = lungs_mask(size), np.zeros((size, size), np.uint8), []
    if sick:
        x, y, radius = round(random.choice([0.3, 0.72]) * size), round(random.uniform(0.4, 0.6) * size), 10
        cv2.circle(disc, (x, y), radius, 1, -1)
        boxes = [[x - radius, y - radius, x + radius + 1, y + radius + 1, "opacity"]]
    opacity = lungs & (disc > 0)
    pixels = 0.55 + 0.3 * np.linspace(0, 1, size)[:, None] + random.normal(0, 0.02, (size, size))
    return (pixels - 0.45 * lungs + 0.3 * opacity).clip(0, 1), lungs, opacity, boxes


def write_chests(folder, counts):
    """A manifest with `counts[split]` films, every other one sick. Its own column is `lesion_side`."""
    random, rows = np.random.default_rng(0), []
    for split, count in counts.items():
        for index in range(count):
            name = f"{split}{index}"
            pixels, lungs, opacity, boxes = draw_chest(random, sick=index % 2)
            for suffix, image in (("", pixels), (".lungs", lungs), (".opacity", opacity)):
                cv2.imwrite(str(folder / f"{name}{suffix}.png"), np.rint(image * 255.0).astype(np.uint8))
            rows.append(
                {
                    "file": f"{name}.png",
                    "patient": name,
                    "split": split,
                    "pneumonia": index % 2,
                    "boxes": json.dumps(boxes),
                    "lung_mask": f"{name}.lungs.png",
                    "opacity_mask": f"{name}.opacity.png",
                    "lesion_side": ("Right" if boxes[0][0] < 40 else "Left") if boxes else "",
                }
            )
    with (folder / "films.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return folder / "films.csv"
