import weakref

import pytest
from evaluation.scoring_phantoms import band, manifest, readings
from pytest import approx

from hilum import HilumError
from hilum.evaluation import evaluate
from hilum.film import save_mask
from hilum.parallel import cores
from hilum.reading import Reading


@pytest.fixture
def truth(tmp_path):
    save_mask(tmp_path / "half.png", band(0, 10))
    save_mask(tmp_path / "empty.png", band(0, 0))
    return manifest(
        tmp_path, [{"opacity_mask": f"{name}.png"} for name in ("half", "half", "empty", "empty")]
    )


def test_masks_of_another_size_give_the_known_overlap(truth):
    found = [band(5, 15, 80), band(0, 10, 80), band(0, 0, 80), band(0, 2, 80)]
    values = evaluate(
        readings({"mask_arrays": {"opacity": mask}} for mask in found), truth, resamples=0
    ).overall.values
    expected = {"dice": 0.75, "iou": 2 / 3, "pooled_dice": 30 / 42, "pixel_accuracy": 0.85, "left_empty": 0.5}
    assert values == approx({f"opacity.{name}": value for name, value in expected.items()})


def test_saved_masks_are_found_beside_the_readings_and_a_lost_one_is_empty(truth, tmp_path):
    save_mask(tmp_path / "out/masks/0.png", band(5, 15))
    lines = [r.to_json() for r in readings({"masks": {"opacity": f"masks/{n}.png"}} for n in range(2))]
    (tmp_path / "out/readings.jsonl").write_text("\n".join(lines))
    result = evaluate(tmp_path / "out", truth, resamples=0)
    dice = result.overall.figures["opacity.dice"]
    assert (dice.value, dice.answered_only, dice.films, dice.unanswered) == (0.25, 0.5, 2, 1)
    assert any("not there: 1" in note for note in result.notes)


def test_a_true_mask_that_cannot_be_opened_is_named(tmp_path):
    with pytest.raises(HilumError, match=r"gone\.png"):
        evaluate(
            readings([{"mask_arrays": {"lungs": band(0, 5)}}]),
            manifest(tmp_path, [{"lung_mask": "gone.png"}]),
        )


def test_boxes_are_touched_in_the_films_pixels_whatever_the_masks_size(tmp_path):
    truth = manifest(tmp_path, [{"boxes": [(40, 0, 60, 50), (51, 0, 90, 50), (0, 0, 9, 9)]}])
    found = readings([{"mask_arrays": {"opacity": band(5, 10)}, "width": 100, "height": 100}])
    assert evaluate(found, truth, resamples=0).overall.values == {"opacity.boxes_touched": approx(1 / 3)}


def test_streamed_masks_are_not_kept(tmp_path):
    save_mask(tmp_path / "half.png", band(0, 10))
    films, masks, alive = 20 * cores(), [], []

    def stream():
        for number in range(films):
            mask = band(0, 10)
            masks.append(weakref.ref(mask))
            alive.append(sum(each() is not None for each in masks))
            yield Reading(source=f"{number}.png", mask_arrays={"lungs": mask})

    result = evaluate(stream(), manifest(tmp_path, [{"lung_mask": "half.png"}] * films), resamples=0)
    assert result.overall.values["lungs.dice"] == 1
    assert max(alive) < films / 2
