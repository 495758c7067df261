from pathlib import Path

import pytest

from hilum.errors import HilumError
from hilum.training.recipe import load_recipe, recipe_names


@pytest.mark.parametrize("name", recipe_names())
def test_built_in_recipes_load(name):
    assert load_recipe(name).name == name


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("max_step=3", "unknown key max_step .did you mean max_steps"),
        ("optimiser.learning_rat=1", "did you mean optimiser.learning_rate"),
        ("teachers.convnext.sead=1", "teacher convnext: unknown key sead"),
        ("teachers.convnext.input.size=128", "same input"),
        ("input.size=100", "input.size: .*multiple of 32"),
        ('input.streams=[["lse"]]', "no step 'lse'"),
        ('input.streams=[["pseudo-colour", "lce"]]', "lce needs a grey image"),
        ('input.streams=[["lungs"]]', "needs a guide"),
        ("network.width=0", "need a network.width"),
        ("network.decoder=faster-rcnn", "gives boxes alone"),
        ("network.decoder=upscaling", "gives no boxes"),
        ("max_steps", "key=value"),
        ("max_minutes=inf", "max_minutes: .*finite"),
        ("semi.teacher.heads.boxes=false", "must have its student's heads"),
    ],
)
def test_a_wrong_key_or_value_is_named(change, message):
    with pytest.raises(HilumError, match=message):
        load_recipe("default", [change])


def test_changes_keep_the_rest_of_their_table_and_need_no_quotes():
    recipe = load_recipe("default", ["network.encoder=resnet18", "heads.classes=[effusion, grade]"])
    assert (recipe.network.encoder, recipe.network.drop_path) == ("resnet18", 0.05)
    assert recipe.heads.classes == ("effusion", "grade")


def test_a_path_is_taken_as_typed_and_lists_nest_without_quotes():
    recipe = load_recipe("local-phase", [r'guide="C:\temp\new"', "input.streams=[[], [lce, lungs]]"])
    assert (recipe.guide, recipe.input.streams) == (r"C:\temp\new", ((), ("lce", "lungs")))


def test_a_file_extends_another_and_an_empty_table_empties(tmp_path):
    (tmp_path / "a.toml").write_text('extends = "default"\nseed = 7\nteachers = {}')
    (tmp_path / "b.toml").write_text('extends = "a.toml"\nmax_steps = 9')
    recipe = load_recipe(tmp_path / "b.toml")
    assert (recipe.name, recipe.seed, recipe.max_steps, recipe.teachers) == ("b", 7, 9, {})
    assert recipe.sources == load_recipe("default").sources


@pytest.mark.parametrize(
    ("text", "message"), [('extends = "a.toml"', "itself"), ("seed = ", "not valid TOML")]
)
def test_a_broken_file_is_refused(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(HilumError, match=message):
        load_recipe(tmp_path / "a.toml")


def test_a_source_is_changed_in_any_letter_case_and_keeps_its_terms():
    recipe = load_recipe("quick", ["sources.SIIM.weight=0", "sources.unnamed.weight=3"])
    assert (recipe.source("siim").weight, recipe.source(None).weight) == (0, 3)
    assert "BIMCV" in recipe.source("siim").terms


def test_a_tilde_is_the_home_folder():
    recipe = load_recipe("quick", ["cache=~/prepared", "network.pretrained=~/encoder.pt"])
    assert (recipe.cache, recipe.network.pretrained) == (Path.home() / "prepared", Path.home() / "encoder.pt")


def test_printing_does_not_pass_over_changes(hilum_command):
    result = hilum_command("train", "quick", "--print", "--set", "seed=3")
    assert (result.returncode, result.stdout) == (2, "")
