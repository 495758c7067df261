"""Teacher, annotation and student, round after round."""

from dataclasses import replace

import numpy as np
import pytest
from drawn_models import write_teacher

from hilum import HilumError, Reader
from hilum.annotation import annotate
from hilum.data import read_manifest
from hilum.data.box import parse_boxes
from hilum.data.table import read_table
from hilum.model.card import load_card
from hilum.parallel import silent
from hilum.training import load_recipe, train
from hilum.training.plan import plan
from hilum.training.self_training import train_in_rounds
from hilum.training.stages import Stages

BOX = ((0.2, 0.4, 0.4, 0.6), 0.9, ())


@pytest.fixture(scope="module")
def films(chests):
    """Of the sick training films, a third have typed boxes, a third coarse ones and a third none."""

    def given(place, row):
        if not row.boxes or row.split == "test":
            return row.updated(source="own")
        if place % 3 == 0:
            return row.updated(source="siim")
        typed = [box._replace(type="GGO" if place % 4 < 2 else "consolidation") for box in row.boxes]
        return row.updated(source="own", boxes=typed if place % 3 == 1 else None)

    manifest = read_manifest(chests)
    return replace(manifest, rows=[given(place, row) for place, row in enumerate(manifest)])


def scripted(folder, films, figures):
    """Run the rounds with drawn models that score `figures` in turn. Gives the card and each one's plan."""
    recipe, plans, figures = load_recipe("lesions", ["guide=''", "annotation.rounds=3"]), [], iter(figures)

    def train_one(recipe, stages, out):
        figure = next(figures)
        if isinstance(figure, Exception):
            raise figure
        plans.append(stages.plan)
        card = load_card(write_teacher(out / "drawn", [BOX]))
        (out / "drawn/model.onnx").rename(out / "model.onnx")
        card.model_copy(update={"results": {"val": {"all": {"boxes.ap50": figure}}}}).save(out)

    stages = Stages(plan(recipe, films, None, print), folder / "training", folder, silent, print)
    return train_in_rounds(train_one, recipe, stages, folder), plans


@pytest.mark.parametrize(
    ("figures", "kept"),
    [
        ([0.3, 0.2], "teacher"),
        ([0.1, 0.3, 0.3], "student1"),
        ([0.1, 0.2, 0.3, 0.4], "student3"),
        ([None, None], "student1"),
    ],
)
def test_rounds_go_on_while_val_improves_and_the_best_is_kept(tmp_path, films, figures, kept):
    card, plans = scripted(tmp_path, films, figures)
    assert (card.results["rounds"]["kept"], len(plans)) == (kept, len(figures))
    assert load_card(tmp_path).results["val"] == load_card(tmp_path / "training" / kept).results["val"]


def test_only_students_see_the_annotated_films_and_coarse_boxes_judge_nobody(tmp_path, films):
    _, (teacher, student) = scripted(tmp_path, films, [0.3, 0.2])
    train = films.select("train")
    own = {row.path for row in train if row.source == "own" and row.boxes is not None}
    assert {row.path for row in teacher.train} == own
    added = [row for row in student.train if row.path not in own]
    assert {row.source for row in added if row.boxes[0].origin == "model"} == {"own", "siim"}
    assert {row.path.name for row in added} == {row.path.name for row in train if row.path not in own}
    assert teacher.val == student.val
    assert {row.source for row in student.val if row.boxes} == {"own"}


def test_clear_films_are_negatives_but_a_coarse_sources_only_for_the_student(tmp_path, films):
    cells = {"train0": {"boxes": None}, "train2": {"source": "siim"}}
    films = replace(films, rows=[row.updated(**cells.get(row.path.stem, {})) for row in films])
    _, plans = scripted(tmp_path, films, [0.3, 0.2])
    learnt = [{row.path.stem for row in part.train} & {*cells} for part in plans]
    assert learnt == [{"train0"}, {"train0", "train2"}]


def test_films_that_a_person_typed_keep_their_share_of_the_draws(tmp_path, films, monkeypatch):
    monkeypatch.setattr("hilum.training.stages.fit", lambda *arguments: None)
    changes = ["network.encoder=test_resnet", "network.pretrained=false", "input.size=64", "guide=''"]
    recipe = load_recipe("lesions", [*changes, "annotation.typed_share=0.5"])
    given = {row.path.name for row in films if row.boxes and row.boxes[0].type != "opacity"}
    for part in scripted(tmp_path, films, [0.3, 0.2])[1]:
        stages = Stages(part, tmp_path, tmp_path, silent, print)
        draws = stages.teach(recipe, stages.new_network(recipe), stages.examples(recipe)).task.draws
        typed = np.array([row.path.name in given for row in part.train])
        assert part.heads.box_types == ("consolidation", "ggo")
        assert typed.mean() < 0.4
        assert typed[draws.take(0, 1000)].mean() == pytest.approx(0.5, abs=0.02)


def test_coarse_boxes_alone_make_no_teacher(tmp_path, chests):
    films = read_manifest(chests)
    with pytest.raises(HilumError, match=r"annotation\.rounds=0"):
        scripted(tmp_path, replace(films, rows=[row.updated(source="SIIM") for row in films]), [])


def test_a_broken_run_goes_on_at_the_model_that_it_was_making(tmp_path, films):
    with pytest.raises(InterruptedError):
        scripted(tmp_path, films, [0.1, 0.2, InterruptedError()])
    labels = tmp_path / "training/student2/model-labelled.csv"
    written = labels.stat().st_mtime_ns
    card, _ = scripted(tmp_path, films, [0.15])
    assert card.results["rounds"]["boxes.ap50"] == {"teacher": 0.1, "student1": 0.2, "student2": 0.15}
    assert labels.stat().st_mtime_ns == written


def test_one_command_trains_a_teacher_and_a_student_on_what_it_annotated(tmp_path, tiny, films, monkeypatch):
    """What so short a training would propose is a matter of luck, so a drawn model annotates in its place."""

    def annotate_as_drawn(rows, teacher, *arguments):
        teachers.append(teacher)
        return annotate(rows, write_teacher(tmp_path / "drawn", [BOX]), *arguments)

    teachers = []
    monkeypatch.setattr("hilum.training.self_training.annotate", annotate_as_drawn)
    changes = ["max_steps=3", "heads.box_types=[ggo,consolidation]", "annotation={rounds=1,coarse=['siim']}"]
    (card,) = train(load_recipe(tiny, changes), films, tmp_path)
    assert teachers == [tmp_path / "training/teacher"]
    labelled = read_table(tmp_path / "training/student1/model-labelled.csv", ["row"])
    assert labelled.columns == ("row", "boxes")
    assert {int(line) for line, _ in labelled.rows} <= {row.line for row in films.select("train")}
    assert any(box.origin == "model" for _, cell in labelled.rows for box in parse_boxes(cell or "[]"))
    figures = card.results["rounds"]["boxes.ap50"]
    assert card.results["val"]["all"]["boxes.ap50"] == max(figures["teacher"], figures["student1"])
    assert Reader(tmp_path).card == card
    assert train(load_recipe(tiny, changes), films, tmp_path) == [card]
