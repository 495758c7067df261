import numpy as np
import pytest

import hilum
from hilum.geometry import box_iou
from hilum.model.card import Input, Scaling, load_card
from hilum.model.folder import SHIPPED, copy_model, model_folders


@pytest.fixture(scope="module")
def film(shared):
    return hilum.load(shared / "films/hannover/00870a9c.png")


def changed_copy(folder, **changes):
    copy_model(SHIPPED / "default", folder)
    load_card(folder).model_copy(update=changes).save(folder)
    return folder


def test_models_are_averaged_by_their_weights(tmp_path, film):
    scalings = {"pneumonia": Scaling(scale=0, bias=(0, 0))}  # always says 0.5
    calibration = load_card(SHIPPED / "default").calibration.model_copy(update={"scalings": scalings})
    unsure = changed_copy(tmp_path, calibration=calibration)
    alone, together = hilum.read(film), hilum.Reader(["default", unsure], weights=[30, 10]).read(film)
    assert together.pneumonia.probability == pytest.approx(
        0.75 * alone.pneumonia.probability + 0.125, abs=1e-5
    )
    assert box_iou(np.array([together.lesions[0].box]), np.array([alone.lesions[0].box])) > 0.9
    assert together.model.startswith("ensemble@")


def test_with_augmentation_a_mirror_image_gives_the_mirrored_reading(film):
    reader = hilum.Reader(tta=True, top=1)
    plain, mirror = reader.read(film), reader.read(hilum.Film(film.pixels[:, ::-1]))
    assert mirror.pneumonia.probability == pytest.approx(plain.pneumonia.probability, abs=0.005)
    assert (mirror.lungs[:, ::-1] != plain.lungs).mean() < 0.002
    ((x0, y0, x1, y1),) = (lesion.box for lesion in mirror.lesions)
    assert (
        box_iou(np.array([[film.width - x1, y0, film.width - x0, y1]]), np.array([plain.lesions[0].box]))
        > 0.9
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, 2]}, "one weight"),
        ({"weights": [-1]}, "above 0"),
        ({"weights": np.array([1, 2])}, "one weight"),
        ({"top": -1}, "at least 1"),
        ({"model": ""}, "not a model folder"),
        ({"explain": "triage"}, "It has: pneumonia, grade"),
        ({"explain": "grade=severe"}, "no class 'severe'"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(hilum.HilumError, match=message):
        hilum.Reader(**options)


def test_heads_with_other_classes_do_not_mix(tmp_path):
    heads = load_card(SHIPPED / "default").heads
    other = heads.model_copy(update={"classes": heads.classes | {"grade": ("a", "b", "c", "d")}})
    with pytest.raises(hilum.HilumError, match="grade have different classes"):
        hilum.Reader(["default", changed_copy(tmp_path, heads=other)])


def test_labels_that_name_a_side_are_not_averaged_with_the_mirror_image(tmp_path):
    heads = load_card(SHIPPED / "default").heads
    changed_copy(tmp_path, heads=heads.model_copy(update={"box_types": ("left base", "apex", "other")}))
    with pytest.raises(hilum.HilumError, match="the label left base names a side"):
        hilum.Reader(tmp_path, tta=True)


def test_a_model_in_a_folder_named_default_is_not_taken_for_the_shipped_one(tmp_path, monkeypatch):
    changed_copy(tmp_path / "default", name="mine")
    monkeypatch.chdir(tmp_path)
    assert hilum.Reader().card.name == "default"


def test_a_card_of_another_size_than_its_graph_is_refused(tmp_path):
    with pytest.raises(hilum.HilumError, match="do not belong together"):
        hilum.Reader(changed_copy(tmp_path, input=Input(size=512)))


def test_members_are_a_name_to_a_line_as_an_editor_saves_them(tmp_path):
    folders = [tmp_path / "my model", tmp_path / "b"]
    for folder in folders:
        load_card(SHIPPED / "default").save(folder)
    (tmp_path / "members.txt").write_text("my model \r\n\r\nb", encoding="utf-8-sig")
    assert model_folders(tmp_path) == folders
    (tmp_path / "members.txt").write_text("b\n", encoding="utf-16")
    with pytest.raises(hilum.HilumError, match="UTF-8"):
        model_folders(tmp_path)
