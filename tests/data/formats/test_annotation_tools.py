import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from hilum.data import Box
from hilum.data.formats.outline import Runs, draw_mask, unpack_counts
from hilum.errors import HilumError
from hilum.film import load_mask

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")  # pycocotools'


def coco(text_file, *annotations, name="a.json", categories=("ggo", "Left Lung")):
    document = {
        "images": [{"id": 1, "file_name": "a.png", "width": 200, "height": 160}],
        "categories": [{"id": index, "name": kind} for index, kind in enumerate(categories)],
        "annotations": [{"image_id": 1, "category_id": 0, **annotation} for annotation in annotations],
    }
    return text_file(name, json.dumps(document))


def test_cvat_polygons_give_the_boxes_and_masks_that_pycocotools_gives(shared, picture, imported, tmp_path):
    truth = COCO(shared / "formats/cvat/coco.json")
    images = truth.loadImgs(truth.getImgIds()[:10])
    for image in images:
        picture(image["file_name"], image["width"], image["height"])
    rows, _ = imported(shared / "formats/cvat/coco.json", images=tmp_path)
    for row, image in zip(rows, images, strict=True):
        annotations = truth.imgToAnns[image["id"]]
        boxes = [[x0, y0, x1 - x0, y1 - y0] for x0, y0, x1, y1, *_ in row.boxes]
        np.testing.assert_allclose(boxes, [annotation["bbox"] for annotation in annotations], atol=1e-6)
        expected, mask = (
            np.any([truth.annToMask(a) for a in annotations], axis=0),
            load_mask(row.opacity_mask),
        )
        assert (mask & expected).sum() / (mask | expected).sum() > 0.98


@given(arrays(np.uint8, st.tuples(st.integers(1, 60), st.integers(1, 60)), elements=st.integers(0, 1)))
def test_packed_run_lengths_decode_to_what_pycocotools_encoded(mask):
    counts = unpack_counts(coco_mask.encode(np.asfortranarray(mask))["counts"].decode())
    size = mask.shape[::-1]
    np.testing.assert_array_equal(draw_mask([Runs(*size, counts)], size, (1, 1)), mask)


def test_a_run_length_mask_gives_a_box_and_both_follow_a_resized_film(text_file, picture, imported):
    picture("a.png", 100, 80)
    counts = [160 * 20 + 40, *[20, 140] * 9, 20]
    runs = {"size": [160, 200], "counts": [*counts, 160 * 200 - sum(counts)]}
    (row,), _ = imported(coco(text_file, {"segmentation": runs}))
    assert row.boxes == (Box(10, 20, 15, 30, "ggo"),)
    assert load_mask(row.opacity_mask)[20:30, 10:15].sum() == load_mask(row.opacity_mask).sum() == 50


def test_an_outlined_lung_is_a_lung_mask_and_not_a_lesion(text_file, picture, imported):
    picture("a.png", 200, 160)
    (row,), _ = imported(coco(text_file, {"category_id": 1, "segmentation": [[0, 0, 100, 0, 0, 100]]}))
    assert row.boxes is row.opacity_mask is None
    assert load_mask(row.lung_mask).sum() == pytest.approx(5000, rel=0.02)


def test_no_opacity_mask_is_drawn_unless_every_lesion_is_outlined(text_file, picture, imported):
    picture("a.png", 200, 160)
    (row,), _ = imported(coco(text_file, {"segmentation": [[0, 0, 9, 0, 0, 9]]}, {"bbox": [20, 20, 5, 5]}))
    assert (len(row.boxes), row.opacity_mask) == (2, None)


def test_a_coco_folder_is_read_with_its_splits(text_file, picture, imported, tmp_path):
    for split in ("train", "valid"):
        picture(f"set/{split}/a.png"), coco(text_file, name=f"set/{split}/_annotations.coco.json")
    rows, _ = imported(tmp_path / "set")
    assert [(row.split, row.path.parent.name, row.boxes) for row in rows] == [
        ("train", "train", ()),
        ("val", "valid", ()),
    ]


def test_all_malformed_annotations_are_named(text_file, imported):
    path = coco(text_file, {"image_id": 9}, {"bbox": [1, 2]}, {"bbox": [1, 1, 2, 2], "category_id": 7}, {})
    causes = r"(?s)annotation 1: no image.*annotation 2: .*3: no category.*4: 'bbox' is missing"
    with pytest.raises(HilumError, match=causes):
        imported(path)


def test_the_three_exports_of_one_via_2_project_agree(shared, imported):
    names = ("via_export_json.json", "via_export_csv.csv", "via_export_coco.json")
    first, *others = ([row.boxes for row in imported(shared / "formats/via2" / name)[0]] for name in names)
    assert first[0][0] == Box(47, 370, 349, 389, "Date")
    assert others == [first, first]


def test_the_two_exports_of_via_1_agree_and_points_are_counted(shared, imported):
    table, notes = imported(shared / "formats/via1/unit_test_annotation1.csv")
    assert table == imported(shared / "formats/via1/unit_test_annotation2.json")[0]
    assert table[0].boxes[0] == Box(252 - 27, 190 - 26, 252 + 27, 190 + 26, 'ellipse "red"')
    assert table[0].label("caption") == "+-08374*&$£*"
    assert "without area, left out: 5" in notes


def test_a_via_project_s_outlines_become_a_mask(shared, picture, imported, tmp_path):
    picture("ID00007637202177411956430.jpg", 512, 512)
    (row,), _ = imported(shared / "formats/via2/via_project.json", images=tmp_path)
    mask = load_mask(row.opacity_mask)
    assert mask[260, 150] and mask[240, 380] and not mask[260, 265]


def test_a_via_film_without_regions_is_negative_only_on_request(text_file, imported):
    path = text_file(
        "v.json", json.dumps({"a": {"filename": "a.png", "regions": [], "file_attributes": {"grade": "2"}}})
    )
    (row,), _ = imported(path)
    assert (row.boxes, row.label("given_grade")) == (None, "2")
    assert imported(path, unmarked_negative=True)[0][0].boxes == ()


def test_yolo_fractions_become_pixels(shared, picture, imported, tmp_path):
    picture("Image_12.jpg", 2000, 1000)
    (row,), notes = imported(shared / "formats/yolo", images=tmp_path)
    assert row.boxes == (Box(222, 95, 1676, 910, "PEN"), Box(38, 21.5, 1955, 980.5, "PEN"))
    assert "left out: 3" in notes


def test_yolo_splits_polygons_and_films_without_lesions(text_file, picture, imported):
    for name in ("train/images/a.rf.1", "valid/images/test", "valid/images/c"):
        picture(f"{name}.jpg")
    text_file("train/labels/a.rf.1.txt", "1 0.1 0.1 0.5 0.1 0.1 0.5")
    text_file("valid/labels/test.txt")
    rows, _ = imported(text_file("data.yaml", "names:", "  0: ggo", "  1: consolidation"))
    assert [(row.split, row.boxes) for row in rows] == [
        ("train", (Box(10, 8, 50, 40, "consolidation"),)),
        ("val", ()),
        ("val", None),
    ]
    assert load_mask(rows[0].opacity_mask).sum() == pytest.approx(40 * 32 / 2, rel=0.1)


def test_yolo_labels_in_pixels_are_refused_by_line(text_file, imported, tmp_path):
    text_file("labels/a.txt", "0 0.5 0.5 0.1 0.1", "0 50 50 10 10")
    with pytest.raises(HilumError, match=r"a\.txt, line 2: .* from 0 to 1"):
        imported(tmp_path)


def test_yolo_files_may_have_their_suffixes_in_capitals(text_file, picture, imported, tmp_path):
    picture("set/images/a.png")
    text_file("set/labels/a.TXT", "0 0.5 0.5 0.2 0.5")
    text_file("set/data.YAML", "names: [ggo]")
    (row,), _ = imported(tmp_path / "set")
    assert row.boxes == (Box(40, 20, 60, 60, "ggo"),)
    with pytest.raises(HilumError, match="a class's name is empty"):
        imported(text_file("set/data.YAML", "names:", "  0:"))


def test_coco_names_are_trimmed_and_missing_values_refused(text_file, imported):
    def coco(name, x):
        document = {
            "images": [{"id": 1, "file_name": "a.png"}],
            "categories": [{"id": 1, "name": name}],
            "annotations": [{"image_id": 1, "category_id": 1, "bbox": [x, 2, 10, 10]}],
        }
        return imported(text_file("coco.json", json.dumps(document)))[0]

    assert coco(" ggo ", 1)[0].boxes == (Box(1, 2, 11, 12, "ggo"),)
    with pytest.raises(HilumError, match="a class's name is empty"):
        coco(None, 1)
    with pytest.raises(HilumError, match="not a finite number"):
        coco("ggo", float("inf"))
