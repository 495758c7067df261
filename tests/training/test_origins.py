"""What a run may learn from and be judged by, for films and masks that came from a CT."""

from dataclasses import replace

import pytest

from hilum.data import read_manifest
from hilum.data.origins import as_truth
from hilum.training import load_recipe
from hilum.training.folds import fold_plans
from hilum.training.plan import plan
from hilum.training.recipe import recipe_names

HEADER = "file,patient,split,triage,opacity_mask,mask_origin,synthetic,boxes\n"
MIXED = """a.png,a,train,covid,drawn.png,,,
a.png,a,train,covid,adjusted.png,Adjusted,,
b.png,b,train,normal,transferred.png,Transferred,,"[[1,1,9,9]]"
c.png,c,train,covid,projected.png,projected,1,
d.png,d,val,covid,val-drawn.png,,,
d.png,d,val,covid,val-adjusted.png,adjusted,,
e.png,e,val,normal,val-transferred.png,transferred,,
g.png,e,val,covid,val-model.png,model,,
f.png,f,val,covid,val-projected.png,projected,yes,
"""


def planned(tmp_path, text, *changes, recipe="multi-modal"):
    (tmp_path / "films.csv").write_text(HEADER + text)
    notes = []
    return plan(
        load_recipe(recipe, changes), read_manifest(tmp_path / "films.csv"), None, notes.append
    ), notes


def masks(rows):
    return {row.opacity_mask.stem for row in rows if row.opacity_mask}


@pytest.mark.parametrize(
    ("change", "learnt", "films"),
    [
        ("training_set=S1", {"drawn"}, "ab"),
        ("training_set=S2", {"drawn", "projected"}, "abc"),
        ("training_set=S3", {"drawn", "adjusted"}, "aab"),
        ("training_set=S4", {"drawn", "projected", "adjusted"}, "aabc"),
        ("transferred_masks=true", {"drawn", "projected", "adjusted", "transferred"}, "aabc"),
    ],
)
def test_each_set_learns_its_own_masks_and_all_are_judged_alike(tmp_path, change, learnt, films):
    found, _ = planned(tmp_path, MIXED, change)
    assert (masks(found.train), "".join(row.patient for row in found.train)) == (learnt, films)
    assert (masks(found.val), {row.patient for row in found.val}) == ({"val-adjusted"}, {"d", "e"})


def test_no_recipe_learns_an_unadjusted_mask_or_its_boxes_but_the_films_class_counts(tmp_path):
    assert not any(load_recipe(name).transferred_masks for name in recipe_names())
    found, notes = planned(tmp_path, MIXED, "heads.classes=[triage]", recipe="quick")
    (row,) = (row for row in found.train if row.patient == "b")
    assert (row.opacity_mask, row.boxes, row.label("triage")) == (None, None, "normal")
    assert "1 synthetic films are outside the split train" in notes[0]
    assert "1 transferred masks are not learnt from" in notes[1]


def test_a_class_given_only_beside_a_transferred_mask_is_kept(tmp_path):
    text = (
        "a.png,a,train,,drawn.png,,,\na.png,a,train,covid,moved.png,transferred,,\nb.png,b,train,normal,,,,"
    )
    found, _ = planned(tmp_path, text)
    assert (found.heads.classes["triage"], masks(found.train)) == (("covid", "normal"), {"drawn"})


def paired_and_unpaired():
    """Twenty patients with a real and a synthetic film, and twenty with a synthetic one alone."""
    real = [f"real{i}.png,p{i},,{('covid', 'normal')[i % 2]},m.png,,," for i in range(20)]
    return "\n".join([*real, *(f"ct{i}.png,p{i},,covid,m.png,projected,1," for i in range(40))])


def test_a_held_out_val_is_real_and_its_patients_synthetic_films_are_not_learnt(tmp_path):
    found, _ = planned(tmp_path, paired_and_unpaired())
    assert [row.synthetic for row in found.val] == [False] * 3
    assert not {row.patient for row in found.train} & {row.patient for row in found.val}
    assert len(found.train) == 60 - 2 * 3


def test_folds_are_scored_on_real_films_and_all_learn_the_unpaired_synthetic_ones(tmp_path):
    whole, _ = planned(tmp_path, paired_and_unpaired() + "\nv.png,v,val,covid,,,,")
    folds = fold_plans(replace(whole, val=[]), 4, seed=0).values()
    held = [[fold.train[film] for film in fold.held] for fold in folds]
    assert sorted(row.file for rows in held for row in as_truth(rows)) == sorted(
        f"real{i}.png" for i in range(20)
    )
    assert [len(rows) for rows in held] == [10] * 4


def test_boxes_alone_teach_a_mask_only_as_ellipses(tmp_path):
    text = 'a.png,a,train,covid,,,,"[[1,1,9,9]]"\nb.png,b,train,normal,,,,'
    assert planned(tmp_path, text)[0].heads.masks == ("opacity",)
    assert planned(tmp_path, text, "ellipses=false")[0].heads.masks == ()
