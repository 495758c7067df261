from dataclasses import replace

import numpy as np
import pytest
import torch

from hilum.training.batch import Batch
from hilum.training.extra_losses import ClassWeights, PseudoLabel, TemporalEnsemble
from hilum.training.losses import implied_losses, label_losses, teacher_losses, total
from hilum.training.outputs import boxes_key

BOX = torch.tensor([0.2, 0.3, 0.45, 0.7])


def outputs():
    torch.manual_seed(0)
    shapes = {"class.grade": (4,), "mask.lungs": (32, 32), "mask.opacity": (32, 32), "box.score": (64,)}
    found = {name: torch.randn(2, *shape) for name, shape in shapes.items()}
    found["box.corners"] = BOX + 0.02 * torch.randn(2, 64, 4)
    return {name: each.requires_grad_() for name, each in found.items()}


def one_labelled_and_one_not():
    first = torch.tensor([True, False])
    return Batch(
        indices=torch.arange(2),
        films=torch.zeros(2, 1, 64, 64),
        masks=torch.ones(2, 2, 32, 32),
        boxes=BOX.expand(2, 1, 4),
        types=torch.full((2, 1), -1),
        classes={"grade": torch.tensor([[False, True, False, False], [True] * 4])},
        known={"lungs": first, "opacity": first, "boxes": first, "has.pneumonia": first},
    )


def test_a_film_adds_loss_only_for_the_labels_that_it_has():
    found, batch = outputs(), one_labelled_and_one_not()
    (total(label_losses(found, batch)) + total(implied_losses(found, batch))).backward()
    for name, output in found.items():
        assert output.grad[0].abs().max() > 1e-5, name
        assert output.grad[1].abs().max() < 1e-7, name


def test_a_full_class_label_gives_cross_entropy():
    found = outputs()
    expected = torch.nn.functional.cross_entropy(found["class.grade"][:1], torch.tensor([1]))
    assert label_losses(found, one_labelled_and_one_not())["grade"][0].item() == pytest.approx(
        expected.item()
    )


def test_a_box_without_a_mask_raises_the_mask_inside_it_and_lowers_it_outside():
    found, batch = outputs(), one_labelled_and_one_not()
    batch.known["opacity"] = torch.tensor([False, False])
    with torch.no_grad():
        found["mask.lungs"].fill_(9)
    implied_losses(found, batch)["opacity"].sum().backward()
    assert found["mask.opacity"].grad[0, 16, 10] < 0 < found["mask.opacity"].grad[0, 16, 28]


def test_a_findings_box_score_gains_nothing_by_staying_high_in_one_place_on_every_film():
    has_effusion = torch.arange(10) == 0  # and that film has no box
    batch = replace(
        one_labelled_and_one_not(),
        types=torch.full((10, 1), -1),
        classes={"effusion": torch.stack([~has_effusion, has_effusion], 1)},
        finding_boxes={"effusion": torch.zeros(10, 1, 4)},
    )
    batch.known[boxes_key("effusion")] = ~has_effusion
    same_on_all = torch.full((576,), -3.0, requires_grad=True)
    optimiser = torch.optim.Adam([same_on_all], 0.05)
    for _ in range(150):
        found = {
            "class.effusion": torch.zeros(10, 2),
            "box.score.effusion": same_on_all.expand(10, -1),
            "box.corners.effusion": BOX.expand(10, 576, 4),
        }
        optimiser.zero_grad()
        (total(label_losses(found, batch)) + total(implied_losses(found, batch))).backward()
        optimiser.step()
    assert same_on_all.sigmoid().max().item() == pytest.approx(0.1, abs=0.03)  # the finding's prevalence


def test_a_student_that_agrees_with_its_teachers_has_nothing_to_learn():
    found = outputs()
    taught = {name: each.detach().sigmoid() for name, each in found.items()}
    taught |= {"class.grade": found["class.grade"].detach().softmax(1), "box.corners": BOX.expand(2, 64, 4)}
    total(teacher_losses(found, taught, {})).backward()
    assert all(found[name].grad.abs().max() < 1e-6 for name in found if name != "box.corners")
    assert found["box.corners"].grad.abs().max() > 0


def test_two_auxiliary_heads_take_a_fifth_of_the_loss_each():
    found = outputs() | {"auxiliary0.grade": torch.randn(2, 4), "auxiliary1.grade": torch.randn(2, 4)}
    each = [
        -found[f"{head}.grade"].log_softmax(1)[0, 1].item() for head in ("class", "auxiliary0", "auxiliary1")
    ]
    loss = label_losses(found, one_labelled_and_one_not())["grade"][0]
    assert loss.item() == pytest.approx(np.dot(each, [0.6, 0.2, 0.2]))


def test_class_weights_make_every_class_count_the_same():
    weights = ClassWeights("grade", np.eye(4, dtype=bool).repeat([28, 1, 2, 9], 0))
    assert (weights.weights * torch.tensor([28, 1, 2, 9])).tolist() == pytest.approx([10] * 4)
    assert weights(torch.ones(2), {}, one_labelled_and_one_not(), 0)[0] == 10


def test_pseudo_labels_teach_only_unlabelled_films_and_only_later():
    found, batch, method = outputs(), one_labelled_and_one_not(), PseudoLabel("grade")
    assert not method(torch.zeros(2), found, batch, 0.05).any()
    own = -found["class.grade"].log_softmax(1)[1].max().item()
    assert method(torch.zeros(2), found, batch, 0.9).tolist() == pytest.approx([0, own])


def test_temporal_ensembling_costs_only_a_change_of_mind():
    found, batch, method = outputs(), one_labelled_and_one_not(), TemporalEnsemble("grade", 2, 4)
    assert all(method(torch.zeros(2), found, batch, 1).max() < 1e-9 for _ in range(3))
    assert method(torch.zeros(2), {"class.grade": -found["class.grade"]}, batch, 1).min() > 0.1


@pytest.mark.parametrize("kind", [-1, 0, 2])
def test_a_typed_box_teaches_its_type_and_an_untyped_one_only_its_place(kind):
    found, batch = outputs(), one_labelled_and_one_not()
    found["box.types"] = torch.zeros(*found["box.score"].shape, 3, requires_grad=True)
    batch.types[:] = kind
    label_losses(found, batch)["boxes"].sum().backward()
    raised = found["box.types"].grad.sum((0, 1)) < 0
    assert raised.tolist() == [kind == each for each in range(3)]
    assert found["box.corners"].grad.abs().max() > 0
