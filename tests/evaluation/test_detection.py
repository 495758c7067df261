import numpy as np
import pytest
from evaluation.scoring_phantoms import GRADES, REFUSED, cohort, manifest, readings
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from pytest import approx

from hilum.evaluation import evaluate
from hilum.geometry import box_iou


def score(folder, rows, findings, **options):
    return evaluate(readings(findings), manifest(folder, rows), resamples=0, by=[], **options)


def coco_precision(rows, findings, types=None, ious=None):
    """pycocotools' precision by IoU, recall and type. Without `types`, all are merged."""

    def index(boxes):
        annotations = [
            {"id": number, "image_id": film, "category_id": types.index(kind) if types else 0, "iscrowd": 0}
            | {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": 1, "score": confidence}
            for number, (film, (x0, y0, x1, y1), kind, confidence) in enumerate(boxes, 1)
        ]
        coco = COCO()
        coco.dataset = {"images": [{"id": n} for n in range(len(rows))], "annotations": annotations}
        coco.dataset["categories"] = [{"id": n} for n in range(len(types or [0]))]
        coco.createIndex()
        return coco

    true = [(n, box[:4], box[4], 1) for n, row in enumerate(rows) for box in row["boxes"]]
    found = [
        (n, x["box"], x["type"], x["score"]) for n, f in enumerate(findings) for x in f.get("lesions", ())
    ]
    scorer = COCOeval(index(true), index(found), "bbox")
    if ious:
        scorer.params.iouThrs = np.array(ious)
    scorer.evaluate()
    scorer.accumulate()
    return scorer.eval["precision"][:, :, :, 0, -1]


def iou(a, b):
    return box_iou(np.array([a[:4]], float), np.array([b[:4]], float))[0, 0]


@settings(max_examples=12)
@given(st.integers(5, 80), st.integers(0, 1000))
def test_ap_equals_pycocotools_with_tied_scores_and_refused_films(tmp_path_factory, films, seed):
    rows, findings = cohort(films, seed)
    findings[seed % films] = REFUSED
    values = score(tmp_path_factory.mktemp("ap"), rows, findings).overall.values
    precision = coco_precision(rows, findings)
    assert [values["boxes.ap"], values["boxes.ap75"]] == approx([precision.mean(), precision[5].mean()])
    loose = coco_precision(rows, findings, ious=[n / 10 for n in range(1, 8)]).mean(axis=(1, 2))
    assert [values[f"boxes.ap{n}0"] for n in range(1, 8)] == approx(loose)


def test_ap_by_type_equals_pycocotools_and_leaves_out_films_with_untyped_boxes(tmp_path):
    types = ["ggo", "consolidation"]
    rows, findings = cohort(80, types=types)
    values = score(tmp_path, [*rows, {"boxes": [(0, 0, 9, 9)]}], [*findings, findings[0]]).overall.values
    precision = coco_precision(rows, findings, types)
    assert values["boxes.by_type.ap"] == approx(precision.mean())
    assert [values[f"boxes.{kind}.ap50"] for kind in types] == approx(precision[0].mean(axis=0))


def test_only_a_films_best_hundred_boxes_count_as_in_coco(tmp_path):
    rows = [{"boxes": [(0, 0, 9, 9, "opacity"), (20, 20, 29, 29, "opacity")]}]
    boxes = [(0, 0, 9, 9), *[(50, 50, 59, 59)] * 99, (20, 20, 29, 29)]
    findings = [
        {"lesions": [{"box": b, "type": "opacity", "score": 1 - n / 200} for n, b in enumerate(boxes)]}
    ]
    ap = score(tmp_path, rows, findings).overall.values["boxes.ap"]
    assert ap == approx(coco_precision(rows, findings).mean()) == approx(51 / 101)


def test_the_rsna_score_equals_a_plain_loop(tmp_path):
    rows, findings = cohort(80)
    scores = []
    for row, found in zip(rows, findings, strict=True):
        listed = sorted((x for x in found["lesions"] if x["score"] >= 0.3), key=lambda x: -x["score"])
        for threshold in np.arange(40, 80, 5) / 100 if listed or row["boxes"] else ():
            free = row["boxes"][::-1]
            for lesion in listed:
                best = max(free, key=lambda box, lesion=lesion: iou(box, lesion["box"]), default=None)
                if best and iou(best, lesion["box"]) > threshold:
                    free.remove(best)
            scores.append((len(row["boxes"]) - len(free)) / (len(listed) + len(free)))
    values = score(tmp_path, rows, findings, lesion_threshold=0.3).overall.values
    assert values["boxes.rsna_score"] == approx(np.mean(scores))


def voc_ap(hits, true):
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return sum(precision[rank:].max() for rank in np.flatnonzero(hits)) / true


def test_siim_map_equals_a_plain_loop(tmp_path):
    rows, findings = cohort(80)
    for number, found in enumerate(findings):
        found["pneumonia"]["probability"] = (number * 37 % 80) / 80
    aps = []
    for grade in GRADES:
        order = np.argsort([-found["classes"]["grade"][grade] for found in findings])
        hits = [rows[n]["grade"] == grade for n in order]
        aps.append(voc_ap(hits, sum(hits)))
    hits = [
        not rows[n]["boxes"] for n in np.argsort([found["pneumonia"]["probability"] for found in findings])
    ]
    aps.append(voc_ap(hits, sum(hits)))
    taken, hits = set(), []
    for n, lesion in sorted(
        ((n, x) for n, f in enumerate(findings) for x in f["lesions"]), key=lambda p: -p[1]["score"]
    ):
        best, which = max(
            ((iou(box, lesion["box"]), k) for k, box in enumerate(rows[n]["boxes"])), default=(0, 0)
        )
        hits.append(best > 0.5 and (n, which) not in taken)
        taken |= {(n, which)} if hits[-1] else set()
    aps.append(voc_ap(hits, sum(len(row["boxes"]) for row in rows)))
    values = score(tmp_path, rows, findings).overall.values
    assert [values[f"siim.{name}_ap"] for name in (*GRADES, "none", "opacity")] == approx(aps)
    assert [values["siim.map"], values["siim.study_map"]] == approx([np.mean(aps), np.mean(aps[:4])])


def test_froc_allows_so_many_false_boxes_a_film(tmp_path):
    true, false = (0, 0, 10, 10), (50, 50, 60, 60)
    listed = [[(true, 0.9)], [(false, 0.8), (true, 0.7)], [(false, 0.6), (false, 0.5), (true, 0.4)], []]
    findings = [{"lesions": [{"box": box, "score": s} for box, s in film]} for film in listed]
    values = score(tmp_path, [{"boxes": [true]}] * 4, findings, lesion_threshold=0.55).overall.values
    assert [values[f"boxes.froc_at_{n}"] for n in (0.125, 0.25, 0.5, 1, 4)] == [0.25, 0.5, 0.5, 0.75, 0.75]
    assert (values["boxes.found50"], values["boxes.false_per_film"]) == (0.5, 0.5)


def test_unknown_boxes_are_not_taken_for_none(tmp_path):
    found = {"lesions": [{"box": (0, 0, 9, 9), "score": 0.5}]}
    figure = score(tmp_path, [{}, {"boxes": [(0, 0, 9, 9)]}], [found, found]).overall.figures["boxes.ap"]
    assert (figure.value, figure.films) == (1, 1)


@pytest.mark.parametrize(("scores", "warned"), [([0.9, 0.45], True), ([], True), ([0.9, 0.02], False)])
def test_lesions_cut_at_a_high_score_give_a_warning(tmp_path, scores, warned):
    found = {"lesions": [{"box": (0, 0, 9, 9), "score": each} for each in scores]}
    notes = score(tmp_path, [{"boxes": [(0, 0, 9, 9)]}], [found]).notes
    assert any("understated" in note and "`min_score=0.01`" in note for note in notes) == warned


def test_siim_counts_a_studys_grade_once_and_its_unboxed_films_as_none(tmp_path):
    box = (0, 0, 9, 9)
    rows = [{"grade": "typical", "study": "a", "boxes": [box]}, {"grade": "typical", "study": "a"}]
    rows += [{"grade": grade, "study": grade, "boxes": []} for grade in GRADES if grade != "typical"]
    found = [
        {"classes": {"grade": dict.fromkeys(GRADES, 0.0) | {"typical": typical, "negative": negative}}}
        | {"lesions": [{"box": box, "score": 0.5}]}
        for typical, negative in [(0.5, 0.2), (0.1, 0.1), (0.4, 0.6), (0, 0.6), (0, 0.6)]
    ]
    values = score(tmp_path, rows, found).overall.values
    assert values["siim.typical_ap"] == 0.5  # its mean, 0.3, ranks second
    assert values["siim.none_ap"] == approx(voc_ap([1, 1, 1, 0, 1], 4))
