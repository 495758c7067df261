"""Manifests and readings with known answers."""

import numpy as np

from hilum.data import Box, read_manifest, write_table
from hilum.data.box import format_boxes
from hilum.reading import Reading

GRADES = ["negative", "typical", "indeterminate", "atypical"]


def manifest(folder, rows, name="films.csv"):
    """Rows are dictionaries. Row n is of `n.png` unless it says otherwise."""
    rows = [{"file": f"{number}.png"} | row for number, row in enumerate(rows)]
    for row in rows:
        for column in row.keys() & {"boxes", "finding_boxes"}:
            row[column] = format_boxes(Box(*box) for box in row[column])
    columns = list(dict.fromkeys(column for row in rows for column in row))
    write_table(folder / name, columns, [[str(row.get(column, "")) for column in columns] for row in rows])
    return read_manifest(folder / name)


def readings(findings):
    """Reading n is of `n.png` unless it says otherwise. None is a film without a reading."""
    return [
        Reading(**{"source": f"{n}.png"} | found) for n, found in enumerate(findings) if found is not None
    ]


def said(probability, **fields):
    return {"pneumonia": {"probability": probability, **fields}}


REFUSED = {"status": "unsuitable", "reason": "not frontal"}


def cohort(films, seed=0, skill=1.0, types=("opacity",)):
    """Rows and findings with every label, ties among the scores, and crowded boxes on a coarse grid.

    The truth is the same for every `seed`.
    """
    world, reader = np.random.default_rng(99), np.random.default_rng(seed)
    rows, findings = [], []
    for number in range(films):
        ill, grade = int(world.random() < 0.4), str(world.choice(GRADES))
        boxes = [(*_box(world), str(world.choice(types))) for _ in range(world.integers(4))]
        extent = int(world.integers(9))
        rows.append(
            {"patient": number // 3, "source": "ab"[number % 2], "pneumonia": ill, "grade": grade}
            | {"boxes": boxes, "extent": extent, "brixia": int(2 * extent + world.integers(3))}
        )
        near = [
            (np.add(box[:4], reader.integers(-1, 2, 4)), box[4]) for box in boxes * 2 if reader.random() < 0.7
        ]
        far = [(_box(reader), str(reader.choice(types))) for _ in range(reader.integers(3))]
        odds = np.exp(reader.normal(size=4) + skill * (np.array(GRADES) == grade))
        findings.append(
            said(round(1 / (1 + np.exp(reader.normal() - skill * (2 * ill - 1))), 2), threshold=0.4)
            | {"classes": {"grade": dict(zip(GRADES, odds / odds.sum(), strict=True))}}
            | {
                "lesions": [
                    {"box": tuple(b), "type": t, "score": round(reader.random(), 2)} for b, t in near + far
                ]
            }
            | {
                "severity": {
                    "extent": int(np.clip(extent + reader.integers(-2, 3), 0, 8)),
                    "involved": reader.random(),
                }
            }
        )
    return rows, findings


def _box(random):
    corner = random.integers(0, 12, 2)
    return (*corner.tolist(), *(corner + random.integers(4, 12, 2)).tolist())


def band(x0, x1, size=20):
    """A mask of the columns from `x0` to `x1`, in twentieths of its width."""
    mask = np.zeros((size, size), bool)
    mask[:, x0 * size // 20 : x1 * size // 20] = True
    return mask
