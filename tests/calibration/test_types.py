import json

import numpy as np
import pytest
from drawn_chests import draw_chest, write_chests
from drawn_models import write_teacher
from scipy.stats import binomtest

from hilum import Film, Reader
from hilum.calibration.boxes import BoxedFilm, measure_types
from hilum.data import Box, read_manifest, write_manifest
from hilum.evaluation import evaluate
from hilum.model.card import load_card
from hilum.model.folder import CARD
from hilum.reading.detections import Detections

TYPES = ("consolidation", "ggo")
RIGHT, LEFT = (0.2, 0.5, 0.4, 0.75), (0.62, 0.3, 0.8, 0.5)
BOXES = [(RIGHT, 0.8, (0.9, 0.1)), (LEFT, 0.6, (0.3, 0.7))]
FILM = Film(np.float32(draw_chest(np.random.default_rng(0), sick=False)[0]))


def types_read(*models, **options):
    return [(each.type, each.type_probability) for each in Reader(models, **options).read(FILM).lesions]


def test_a_lesion_has_its_likeliest_type_only_if_the_card_names_it(tmp_path):
    model = write_teacher(tmp_path / "m", BOXES, TYPES, named=("ggo",))
    assert types_read(model) == [("opacity", None), ("ggo", 0.7)]
    load_card(model).naming_all_types().save(model)
    assert types_read(model) == [("consolidation", 0.9), ("ggo", 0.7)]


def test_suppressed_neighbours_vote_on_the_type(tmp_path):
    crowd = [(RIGHT, 0.5, (0.6, 0.4)), *[(np.add(RIGHT, 0.005), 0.25, (0.1, 0.9))] * 2]
    assert types_read(write_teacher(tmp_path / "m", crowd, TYPES, TYPES)) == [("ggo", 0.65)]


def test_a_mirrored_box_keeps_its_type(tmp_path):
    model = write_teacher(tmp_path / "m", BOXES, TYPES, TYPES)
    found = {(each.side, each.score, each.type) for each in Reader(model, tta=True).read(FILM).lesions}
    expected = [(0.8, "consolidation"), (0.6, "ggo")]
    assert found == {(side, *each) for side in ("right", "left") for each in expected}


def test_typed_models_vote_by_weight_and_untyped_ones_abstain(tmp_path):
    first = write_teacher(tmp_path / "first", BOXES[:1], TYPES, TYPES)
    others = ("infiltration", "consolidation")
    second = write_teacher(tmp_path / "second", [(RIGHT, 0.8, (0.8, 0.2))], others, others)
    untyped = write_teacher(tmp_path / "untyped", [(LEFT, 0.9), (RIGHT, 0.9)])
    assert types_read(untyped, first) == [("consolidation", 0.9), ("opacity", None)]
    assert types_read(first, second) == [("consolidation", 0.55)]
    assert types_read(first, second, weights=[1, 3]) == [("infiltration", 0.6)]
    assert types_read(first, write_teacher(tmp_path / "shy", BOXES[:1], TYPES)) == [("opacity", None)]


def test_a_card_without_types_still_opens(tmp_path):
    model = write_teacher(tmp_path / "m", BOXES)
    card = json.loads((model / CARD).read_text())
    assert not {"box_types", "named_types", "type_precision"} & {*card["heads"], *card["calibration"]}
    assert types_read(model) == [("opacity", None)] * 2


def film_with(predicted, true, patient, source="one"):
    twice = Detections(
        np.array([[0.0, 0, 9, 9], [0, 0, 9, 8]]), np.array([0.9, 0.8]), {predicted: np.ones(2)}
    )
    return BoxedFilm([Box(0, 0, 9, 9, true)], twice, source, str(patient))


def test_precision_counts_each_true_box_once_and_its_bound_each_patient():
    films = [film_with("ggo", "GGO" if index < 30 else "consolidation", index // 2) for index in range(40)]
    films += [film_with("consolidation", "consolidation", index) for index in range(50, 70)]
    films += [film_with("ggo", "opacity", 80)]
    ggo = measure_types(films)["ggo"]
    assert (ggo.boxes, ggo.precision, ggo.share) == (40, 0.75, 0.5)
    assert ggo.at_least == pytest.approx(binomtest(15, 20).proportion_ci(method="wilson").low, abs=1e-4)


def test_telling_the_source_of_a_film_is_not_telling_a_type():
    films = [film_with(kind, kind, f"{kind}{n}", source=kind) for kind in TYPES for n in range(50)]
    assert all(each.at_least < each.share == 1 for each in measure_types(films).values())


def test_calibration_names_the_types_that_earn_it_and_evaluation_scores_them(tmp_path, hilum_command):
    """The model is right that the right lung has consolidation, but seldom that the left has ggo."""
    types = (*TYPES, "infiltration")
    model = write_teacher(
        tmp_path / "m", [(RIGHT, 0.8, (0.8, 0.1, 0.1)), (LEFT, 0.6, (0.1, 0.8, 0.1))], types
    )
    rows = []
    for index, row in enumerate(read_manifest(write_chests(tmp_path, {"val": 12}))):
        left = Box(*np.multiply(LEFT, 96), "infiltration" if index % 3 else "ggo")
        rows.append(row.updated(boxes=[Box(*np.multiply(RIGHT, 96), "consolidation"), left]))
    write_manifest(tmp_path / "typed.csv", rows)
    result = hilum_command("calibrate", "typed.csv", "--model", model, "--out", "site", cwd=tmp_path)
    assert "consolidation: right for 100% of 12" in result.stdout
    assert load_card(tmp_path / "site").calibration.named_types == ("consolidation",)

    readings = Reader(tmp_path / "site", min_score=0).read_many(row.path for row in rows)
    figures = evaluate(readings, read_manifest(tmp_path / "typed.csv"), resamples=0).overall.values
    assert figures["boxes.ap50"] == figures["boxes.consolidation.ap50"] == 1
    assert figures["boxes.by_type.ap50"] == pytest.approx(1 / 3)
