import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageOps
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
        boxes = [[x0, y0, x1 - x0, y1 - y0] for x0, y0, x1, y1, *_ in row.boxes_of("tumor")]
        np.testing.assert_allclose(boxes, [annotation["bbox"] for annotation in annotations], atol=1e-6)
        expected, mask = (
            np.any([truth.annToMask(a) for a in annotations], axis=0),
            load_mask(row.mask("tumor")),
        )
        assert (mask & expected).sum() / (mask | expected).sum() > 0.98


@given(arrays(np.uint8, st.tuples(st.integers(1, 60), st.integers(1, 60)), elements=st.integers(0, 1)))
def test_packed_run_lengths_decode_to_what_pycocotools_encoded(mask):
    counts = unpack_counts(coco_mask.encode(np.asfortranarray(mask))["counts"].decode())
    size = mask.shape[::-1]
    np.testing.assert_array_equal(draw_mask([Runs(*size, counts)], size, (1, 1)), mask)
    assert Runs(*size, counts).bounds() == (Image.fromarray(mask).getbbox() or (0, 0, 0, 0))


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
    first, *others = (
        [row.finding_boxes for row in imported(shared / "formats/via2" / name, keep=["all"])[0]]
        for name in names
    )
    assert first[0][0] == Box(47, 370, 349, 389, "date_finding")
    assert others == [first, first]


def test_the_two_exports_of_via_1_agree_and_points_are_counted(shared, imported):
    table, notes = imported(shared / "formats/via1/unit_test_annotation1.csv")
    assert table == imported(shared / "formats/via1/unit_test_annotation2.json")[0]
    assert table[0].finding_boxes[0] == Box(252 - 27, 190 - 26, 252 + 27, 190 + 26, "ellipse_red")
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
    (row,), notes = imported(shared / "formats/yolo", images=tmp_path, rename={"pen": "ggo"})
    assert row.boxes == (Box(222, 95, 1676, 910, "ggo"), Box(38, 21.5, 1955, 980.5, "ggo"))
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


def test_only_pneumonias_boxes_are_taken_for_it(text_file, picture, imported):
    picture("a.png", 200, 160)
    kinds = [
        "Lung Opacity",
        "Left pleural effusion",
        "mass|nodule",
        "Rib fracture",
        "Right Lung",
        "ET tube",
        "L",
        "Normal",
    ]
    boxes = [{"category_id": n, "bbox": [n, 0, 9, 9]} for n in range(len(kinds))]
    (row,), notes = imported(coco(text_file, *boxes, categories=kinds))
    assert [box.type for box in row.boxes] == ["Lung Opacity"]
    assert {box.type for box in row.finding_boxes} == {"effusion", "mass", "nodule", "rib_fracture"}
    assert row.finding("effusion") and row.finding("rib_fracture")
    assert "anatomy, devices or text (ET tube, L, Right Lung), left out" in notes
    (row,), _ = imported(coco(text_file, *boxes, categories=kinds), keep=["ET tube"])
    assert (row.boxes, [box.type for box in row.finding_boxes]) == (None, ["et_tube"])


@pytest.mark.parametrize("kind", ["Left Lung", "Effusion"])
def test_a_source_that_does_not_mark_pneumonia_does_not_clear_a_film_of_it(
    text_file, picture, imported, kind
):
    picture("a.png", 200, 160)
    (row,), _ = imported(coco(text_file, {"bbox": [1, 1, 9, 9]}, categories=[kind]))
    assert row.boxes is row.finding("pneumonia") is None


def test_any_outline_becomes_the_mask_of_its_organ_or_finding(text_file, picture, imported):
    picture("a.png", 200, 160)
    shapes = [{"category_id": n, "segmentation": [[0, 0, 50 * n + 50, 0, 0, 100]]} for n in (0, 1)]
    (row,), _ = imported(coco(text_file, *shapes, categories=["Heart", "PTX"]))
    assert [load_mask(row.mask(name)).sum() for name in ("heart", "pneumothorax")] == pytest.approx(
        [2500, 5000], rel=0.03
    )
    assert row.opacity_mask is None


def test_a_broken_annotation_is_left_out_and_its_film_is_not_called_clear(text_file, picture, imported):
    picture("a.png"), picture("b.png"), picture("y/images/a.png"), picture("y/images/b.png")
    images = [{"id": name, "file_name": f"{name}.png"} for name in "ab"]
    annotations = [{"image_id": "a", "bbox": [40, 20, 20, 40]}, {"image_id": "b", "bbox": [None] * 4}]
    rects = {"a": {"x": 40, "y": 20, "width": 20, "height": 40}, "b": {"x": None}}
    regions = {
        name: {"filename": name, "regions": [{"shape_attributes": {"name": "rect"} | rect}]}
        for name, rect in rects.items()
    }
    text_file("y/labels/a.txt", "0 0.5 0.5 0.2 0.5"), text_file("y/labels/b.txt", "0 nan nan nan nan")
    for source in (
        text_file("coco.json", json.dumps({"images": images, "annotations": annotations})),
        text_file("via.json", json.dumps(regions)),
        text_file("y/data.yaml", "names: [opacity]"),
        text_file("sheet.csv", "file,x0,y0,x1,y1", "a.png,40,20,60,60", "b.png,40,,60,"),
    ):
        rows, notes = imported(source, unmarked_negative=True)
        assert [row.boxes for row in rows] == [(Box(40, 20, 60, 60),), None], source
        assert re.search(r"broken annotations .*, left out: 1", notes)


@pytest.mark.parametrize(
    ("fields", "corners"),
    [
        ({"attributes": {"rotation": 90.0}}, (50, 10, 70, 50)),
        ({"rotation": 45}, (60 - 30 * 0.5**0.5, 30 - 30 * 0.5**0.5, 60 + 30 * 0.5**0.5, 30 + 30 * 0.5**0.5)),
        ({"bbox": [40, 20, 80, 40], "bbox_mode": 0}, (40, 20, 80, 40)),
    ],
)
def test_a_field_that_changes_a_boxs_meaning_is_honoured(text_file, imported, fields, corners):
    (row,), _ = imported(coco(text_file, {"bbox": [40, 20, 40, 20]} | fields))
    assert row.boxes[0][:4] == pytest.approx(corners, abs=1e-3)


@pytest.mark.parametrize(
    ("shape", "points"), [("[2, 2]", "0.2 0.55 0.3 0.65"), ("[2, 3]", "0.2 0.5 2 0.3 0.6 1")]
)
def test_yolo_key_points_are_no_polygon(text_file, picture, imported, shape, points):
    picture("images/a.png"), text_file("labels/a.txt", f"0 0.5 0.5 0.2 0.5 {points}")
    (row,), _ = imported(text_file("data.yaml", f"kpt_shape: {shape}", "names: [opacity]"))
    assert (row.boxes, row.opacity_mask) == ((Box(40, 20, 60, 60),), None)


@pytest.mark.parametrize(
    "settings",
    [
        ("data.yaml", "names: [opacity]", "train: [lists/one.txt]", "val: /home/x/set/lists/two.txt"),
        ("data.yaml", "names: [opacity]", "train: ../set/p", "val: q"),
        ("obj.data", "train = data/lists/one.txt", "valid = data/lists/two.txt"),
    ],
)
def test_yolo_splits_may_be_lists_or_any_folders(text_file, picture, imported, settings):
    for folder, listing in (("p", "one"), ("q", "two")):
        picture(f"set/{folder}/a.jpg"), text_file(f"set/{folder}/a.txt", "0 0.5 0.5 0.2 0.5")
        text_file(f"set/lists/{listing}.txt", f"data\\{folder}\\a.jpg")
    text_file("set/obj.names", "opacity")
    rows, _ = imported(text_file(f"set/{settings[0]}", *settings[1:]).parent)
    assert [(row.path.parent.name, row.split) for row in rows] == [("p", "train"), ("q", "val")]


@pytest.mark.parametrize("orientation", range(2, 9))
def test_boxes_on_a_picture_that_exif_turns_need_the_way_it_was_shown(
    text_file, imported, tmp_path, orientation
):
    pixels = np.zeros((160, 200), np.uint8)
    pixels[20:50, 10:30] = 255
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif)
    labels = coco(text_file, {"segmentation": [[10, 20, 20, 20, 30, 20, 30, 50, 10, 50]]})
    if orientation > 4:
        with pytest.raises(HilumError, match="swap the width and height"):
            imported(labels)
    assert imported(labels, drawn_on="upright")[0][0].boxes[0][:4] == (10, 20, 30, 50)
    (row,), _ = imported(labels, drawn_on="stored")
    shown = ImageOps.exif_transpose(Image.open(tmp_path / "a.png"))
    assert row.boxes[0][:4] == shown.getbbox()
    np.testing.assert_array_equal(load_mask(row.opacity_mask), np.asarray(shown) > 0)


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("images/0a1b2c3d-chest_1.jpg", True),
        ("/data/upload/3/0a1b2c3d__chest%201.jpg", True),
        ("/data/local-files/?d=chest%201.jpg", True),
        ("chest-1_jpg.rf.0123456789abcdef0123456789abcdef.jpg", True),
        ("20210304-chest 1.jpg", False),
    ],
)
def test_a_film_is_found_without_what_a_labelling_tool_added(text_file, picture, imported, name, found):
    film = picture("films/chest 1.jpg")
    (row,), _ = imported(text_file("r.json", json.dumps({"images": [{"id": 1, "file_name": name}]})))
    assert (row.path.resolve() == film) == found
