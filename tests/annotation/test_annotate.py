import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from drawn_chests import draw_chest
from drawn_models import write_chest_model, write_model, write_teacher

import hilum
from hilum.annotation import AnnotationSettings, annotate
from hilum.data import Box, Row, read_manifest, write_manifest
from hilum.data.exporting import ExportOptions, export_manifest
from hilum.geometry import box_slices
from hilum.model.card import Calibration, TypePrecision, load_card
from hilum.workflows.annotate import annotate_manifest

TYPES = ("ggo", "consolidation")
DETECTED = (0.25, 0.375, 0.375, 0.5)
PROPOSED = Box(64, 96, 96, 128, "consolidation", "model", 0.8)
COARSE, ELSEWHERE = Box(80, 60, 120, 200), Box(160, 60, 220, 200, rater="second")


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    return write_teacher(tmp_path_factory.mktemp("models") / "teacher", [(DETECTED, 0.8, (0.2, 0.8))], TYPES)


@pytest.fixture
def films(tmp_path):
    """Write a manifest with a row for each dictionary of cells, and a drawn chest for each row."""
    chest = np.uint8(draw_chest(np.random.default_rng(0), sick=False, size=256)[0] * 255)

    def write(*rows):
        for index in range(len(rows)):
            cv2.imwrite(str(tmp_path / f"{index}.png"), chest)
        made = [Row.of(tmp_path / f"{index}.png").updated(**cells) for index, cells in enumerate(rows)]
        write_manifest(tmp_path / "films.csv", made)
        return read_manifest(tmp_path / "films.csv")

    return write


def test_only_training_films_that_no_person_has_boxed_or_cleared_are_annotated(films, teacher):
    left = [
        {"split": "val"},
        {"split": "test"},
        {"boxes": [COARSE]},
        {"boxes": [COARSE._replace(origin="person"), PROPOSED]},
        {"boxes": []},
        {"pneumonia": 0},
        {"grade": "negative"},
        {"triage": "normal"},
        {"frontal": 0},
    ]
    old = PROPOSED._replace(x0=1)
    manifest = films({"split": "train", "ward": "7"}, {"boxes": [old]}, *left)
    first, second, *others = annotate(manifest, teacher)
    assert first.boxes == second.boxes == (PROPOSED,)
    assert (first.label("ward"), first.label("pneumonia")) == ("7", None)
    assert first.label("annotated_by").startswith("teacher@")
    assert others == manifest.rows[2:]


def test_a_persons_boxes_in_one_row_of_a_film_hold_for_its_other_rows(films, teacher, tmp_path):
    manifest = films({"boxes": [COARSE], "rater": "a"}, {"file": tmp_path / "0.png", "rater": "b"})
    assert annotate(manifest, teacher) == manifest.rows


def test_splits_and_sources_can_be_chosen_and_a_wrong_name_is_refused(films, teacher):
    manifest = films(*({"split": split, "source": source} for split in ("train", "val") for source in "AB"))
    rows = annotate(manifest, teacher, AnnotationSettings(splits=("Validation",), sources=("b",)))
    assert [bool(row.boxes) for row in rows] == [False, False, False, True]
    with pytest.raises(hilum.HilumError, match=r"no film of source 'c'\. Its sources: a, b"):
        annotate(manifest, teacher, AnnotationSettings(sources=("C",)))


@pytest.mark.parametrize(
    ("coarse", "boxes"),
    [("use", (PROPOSED._replace(x0=80), ELSEWHERE._replace(origin="person"))), ("hide", (PROPOSED,))],
)
def test_coarse_boxes_move_whole_to_their_column_and_outlast_another_round(films, teacher, coarse, boxes):
    manifest = films({"boxes": [COARSE, ELSEWHERE]}, {"boxes": [COARSE._replace(type="ggo")]})
    settings = AnnotationSettings(coarse=coarse)
    row, typed = annotate(manifest, teacher, settings)
    assert (row.boxes, row.label("coarse_boxes")) == (boxes, manifest.rows[0].label("boxes"))
    assert typed == manifest.rows[1]
    assert annotate(replace(manifest, rows=[row.updated(review_priority=0)]), teacher, settings) == [row]


def test_without_the_teachers_types_a_box_on_dark_lung_is_ground_glass(films, teacher):
    (row,) = annotate(films({}), teacher, AnnotationSettings(teacher_types=False))
    assert row.boxes == (PROPOSED._replace(type="ggo"),)


@pytest.mark.parametrize(
    ("named", "asked", "kind"),
    [((), None, "ggo"), ((), True, "consolidation"), (("consolidation",), None, "consolidation")],
)
def test_types_that_val_found_to_be_guesses_give_way_to_brightness(films, tmp_path, named, asked, kind):
    folder = write_teacher(tmp_path / "teacher", [(DETECTED, 0.8, (0.2, 0.8))], TYPES)
    measured = {"consolidation": TypePrecision(boxes=30, precision=0.5, at_least=0.3, share=0.5)}
    calibration = Calibration(type_precision=measured, named_types=named)
    load_card(folder).model_copy(update={"calibration": calibration}).save(folder)
    (row,) = annotate(films({}), folder, AnnotationSettings(teacher_types=asked))
    assert [box.type for box in row.boxes] == [kind]


def test_a_reviewed_film_is_left_alone_and_loses_its_rank(films, teacher):
    manifest = films({})
    reviewed = annotate(manifest, teacher)[0].updated(boxes=[COARSE._replace(origin="person")])
    again = annotate(replace(manifest, rows=[reviewed]), teacher, AnnotationSettings(coarse="use"))
    assert again == [reviewed.updated(review_priority=None)]


def test_the_grade_typical_asks_for_a_box_in_each_lung(films, tmp_path):
    model = write_teacher(tmp_path / "teacher", [(DETECTED, 0.8), ((0.625, 0.375, 0.75, 0.5), 0.1)])
    rows = annotate(films({"grade": "Typical"}, {"grade": "indeterminate"}), model)
    assert [len(row.boxes) for row in rows] == [2, 1]


def test_the_command_splits_a_large_box_only_if_asked(films, tmp_path, hilum_command):
    model = write_teacher(tmp_path / "teacher", [((0.15, 0.2, 0.45, 0.8), 0.8)])
    counts = []
    for options in ([], ["--splitting"]):
        hilum_command("annotate", films({}).path, "--model", model, "--out", tmp_path / "a.csv", *options)
        counts.append(len(read_manifest(tmp_path / "a.csv").rows[0].boxes))
    assert counts[0] == 1 < counts[1]


def test_a_film_without_a_proposal_is_unknown_and_not_clear(films, tmp_path):
    unsure = write_teacher(tmp_path / "unsure", [(DETECTED, 0.04)])
    plain, sick = annotate(films({}, {"pneumonia": 1}), unsure)
    assert plain.boxes is sick.boxes is None
    assert (plain.number("review_priority"), sick.number("review_priority")) == (0, 1)
    (lower,) = annotate(films({"pneumonia": 1}), unsure, AnnotationSettings(min_score=0.01))
    assert [box[:4] for box in lower.boxes] == [PROPOSED[:4]]


@pytest.mark.parametrize("options", [{}, {"png": True}, {"pseudonyms": True}])
def test_via_shows_the_films_by_priority(films, tmp_path, options):
    manifest = films(
        *({"review_priority": each, "age": age} for age, each in enumerate(["", 0.2, 0.9, "0,5"]))
    )
    export_manifest(manifest.path, tmp_path / "via", ExportOptions(format="via", **options))
    project = json.loads((tmp_path / "via/via.json").read_text())
    shown = [project["_via_img_metadata"][name]["file_attributes"] for name in project["_via_image_id_list"]]
    assert [int(each.get("age", 0)) for each in shown] == [2, 3, 1, 0]


@pytest.mark.parametrize("kind", ["via", "coco", "yolo"])
def test_every_export_keeps_who_made_each_box(films, tmp_path, kind, hilum_command):
    boxes = (PROPOSED, COARSE._replace(origin="person"))
    outcome = export_manifest(films({"boxes": boxes}).path, tmp_path / kind, ExportOptions(format=kind))
    back = tmp_path / kind / "films.csv"
    if kind == "yolo":
        assert any("which boxes a model proposed" in note for note in outcome.notes)
    else:
        hilum_command("data", "import", outcome.files[0], "--out", back)
    assert read_manifest(back).rows[0].boxes == boxes


def test_neither_the_manifest_nor_a_film_is_overwritten(films, teacher, tmp_path):
    manifest = films({})
    for out in ("films.csv", "0.png"):
        with pytest.raises(hilum.HilumError, match="is an input"):
            annotate_manifest(manifest.path, tmp_path / out, teacher, overwrite=True)


def test_pictures_stay_for_as_long_as_their_films_proposals_do(films, teacher, tmp_path):
    def pictures(path, out, source):
        settings = AnnotationSettings(sources=(source,))
        annotate_manifest(tmp_path / path, tmp_path / out, teacher, settings, pictures=tmp_path / "stages")
        return sorted(path.name for path in (tmp_path / "stages").glob("*.png"))

    films({"source": "a"}, {"source": "b"}, {"source": "b", "file": tmp_path / "1.png"})
    assert pictures("films.csv", "first.csv", "a") == ["0.stages.png"]
    assert pictures("first.csv", "second.csv", "b") == ["0.stages.png", "1.stages.png"]
    assert pictures("films.csv", "first.csv", "b") == ["1.stages.png"]


def test_other_findings_boxes_are_neither_proposed_nor_changed_nor_taken_for_a_persons(films, tmp_path):
    boxes = {"pneumonia": [(DETECTED, 0.8)], "mass": [((0.65, 0.4, 0.8, 0.6), 0.95)]}
    model = write_model(tmp_path / "model", {"pneumonia": 0.8, "mass": 0.99}, boxes)
    manifest = films({"mass": 1, "finding_boxes": [ELSEWHERE._replace(type="mass")]}, {"mass": 0})
    rows = annotate(manifest, model, AnnotationSettings(coarse="use"))
    assert [row.boxes for row in rows] == [(PROPOSED._replace(type="ggo"),)] * 2
    assert [row.finding_boxes for row in rows] == [row.finding_boxes for row in manifest]


def test_a_film_with_only_another_finding_gets_no_box(films, tmp_path):
    (row,) = annotate(films({"pneumothorax": 1}), write_chest_model(tmp_path / "model"))
    assert (row.boxes, row.number("review_priority")) == (None, 0.05)


def test_a_teacher_needs_boxes_of_pneumonia(films, tmp_path):
    model = write_model(tmp_path / "model", {"mass": 0.9}, {"mass": [(DETECTED, 0.9)]})
    with pytest.raises(hilum.HilumError, match="no boxes of pneumonia"):
        annotate(films({}), model)


@pytest.mark.parametrize(
    ("path", "out", "cause"), [(".", "a.csv", "not a manifest"), ("films.csv", "a.xlsx", "written as CSV")]
)
def test_a_folder_of_films_or_a_workbook_to_write_is_refused(films, teacher, tmp_path, path, out, cause):
    films({})
    with pytest.raises(hilum.HilumError, match=cause):
        annotate_manifest(tmp_path / path, tmp_path / out, teacher)


def test_the_command_writes_labels_and_pictures_and_names_an_unreadable_film(
    films, teacher, tmp_path, hilum_command
):
    manifest = films({}, {"boxes": [COARSE]}, {"boxes": [COARSE]}, {})
    (tmp_path / "2.png").write_text("no image")
    cv2.imwrite(str(tmp_path / "3.png"), np.zeros((99, 99), np.uint8))
    options = ["--model", teacher, "--coarse", "use", "--pictures", "stages", "--out", "new/a.csv"]
    result = hilum_command("annotate", "films.csv", *options, cwd=tmp_path)
    assert result.returncode == 1
    assert "row 4, '2.png': not read" in result.stderr
    assert "Annotated 2 of 4" in result.stdout
    rows = read_manifest(tmp_path / "new/a.csv").rows
    assert [row.boxes for row in rows] == [(PROPOSED,), (PROPOSED._replace(x0=80),), (COARSE,), None]
    assert [row.path.resolve() for row in rows] == [row.path for row in manifest]
    assert rows[3].label("annotation_note") == "not read: the image is blank"

    panels = np.hsplit(cv2.imread(str(tmp_path / "stages/0.stages.png"))[-512:, :, ::-1], 3)
    corners = [panel[2 * 96, 2 + 2 * 64].astype(int) for panel in panels]
    assert all(red > blue + 60 for red, _, blue in corners)
    assert len({tuple(corner) for corner in corners}) == 3


def test_real_films_get_boxes_in_their_lungs_however_they_were_turned(shared, tmp_path):
    film = hilum.load(shared / "films/hannover/00870a9c.png")
    for name, pixels in (("plain", film.pixels), ("turned", np.rot90(film.pixels))):
        hilum.film.save_image(tmp_path / f"{name}.png", pixels)
    (tmp_path / "films.csv").write_text("file,pneumonia\nplain.png,1\nturned.png,1\n")
    rows, lungs = annotate(read_manifest(tmp_path / "films.csv")), hilum.read(film).lungs
    for row, mask in zip(rows, (lungs, np.rot90(lungs)), strict=True):
        assert row.boxes
        for box in row.boxes:
            assert mask[box_slices(box[:4])].mean() > 0.25


def test_the_shipped_model_finds_the_lungs_for_a_teacher_that_cannot(shared, tmp_path):
    path = shared / "films/hannover/00870a9c.png"
    write_manifest(tmp_path / "films.csv", [Row.of(path)])
    blind = write_teacher(tmp_path / "blind", [((0, 0, 1, 1), 0.9)], lungs=False)
    (row,) = annotate(read_manifest(tmp_path / "films.csv"), blind)
    lungs = hilum.read(path).lungs
    assert len(row.boxes) == 2
    assert sum(lungs[box_slices(box[:4])].sum() for box in row.boxes) > 0.7 * lungs.sum()
