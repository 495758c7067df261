"""The networks of the lesion and CT papers, on a tiny encoder."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import box_iou

from hilum import HilumError, Reader
from hilum.data import read_manifest
from hilum.model.card import Heads
from hilum.training import export as exporting
from hilum.training import load_recipe, train
from hilum.training.batch import Batch
from hilum.training.network import encoder, new_network
from hilum.training.network.base import standardised
from hilum.training.schedule import Schedule

TINY = ["network.encoder=test_resnet", "network.pretrained=false", "network.width=8", "guide=''"]
TYPES = ("consolidation", "ggo", "infiltration")


@pytest.fixture
def detector():
    torch.manual_seed(0)
    recipe = load_recipe("lesions-paper", [*TINY, "input.size=64"])
    return new_network(recipe.network, recipe.input, Heads(boxes=True, box_types=TYPES))


def batch_of(kind, known=True):
    """A film with one box, and a clear one."""
    boxes = torch.tensor([[[0.125, 0.25, 0.625, 0.75]], [[0.0] * 4]])
    films = torch.rand(2, 1, 64, 64, generator=torch.Generator().manual_seed(1))
    return Batch(None, films, None, boxes, torch.full((2, 1), kind), {}, {"boxes": torch.full((2,), known)})


def torchvisions_first_stage(detector, films, targets=None):
    levels = detector.detector.backbone(standardised(films))
    return levels, *detector.detector.rpn(ImageList(films, [(64, 64)] * len(films)), levels, targets)


def test_on_typed_boxes_the_loss_is_torchvisions_own(detector):
    batch = batch_of(kind=1)
    targets = [{"boxes": batch.boxes[0] * 64, "labels": torch.tensor([2])}]
    targets += [{"boxes": torch.zeros(0, 4), "labels": torch.zeros(0, dtype=torch.long)}]
    torch.manual_seed(3)
    levels, proposals, first = torchvisions_first_stage(detector, batch.films, targets)
    _, second = detector.detector.roi_heads(levels, proposals, [(64, 64)] * 2, targets)
    torch.manual_seed(3)
    assert detector.losses(batch)[0]["boxes"].mean().item() == pytest.approx(
        sum((first | second).values()).item()
    )


@pytest.mark.parametrize(("kind", "taught"), [(-1, [1, 2, 3]), (2, [3])])
def test_an_untyped_box_teaches_every_types_corners_and_favours_no_type(detector, kind, taught):
    predictor = detector.detector.roi_heads.box_predictor
    for weights in predictor.cls_score.parameters():
        weights.data.zero_()
    with torch.autocast("cpu", torch.bfloat16):
        detector.losses(batch_of(kind))[0]["boxes"].sum().backward()
    assert predictor.bbox_pred.bias.grad.view(4, 4).any(1).nonzero().flatten().tolist() == taught
    assert (len(predictor.cls_score.bias.grad[1:].unique()) == 1) == (kind == -1)


def test_films_without_known_boxes_teach_the_detector_nothing(detector):
    loss = detector.losses(batch_of(0, known=False))[0]["boxes"].sum()
    loss.backward()
    assert not any(weights.grad.any() for weights in detector.parameters() if weights.grad is not None)


def test_a_fixed_number_of_boxes_holds_those_that_torchvision_detects(detector):
    films = batch_of(0).films[:1]
    with torch.no_grad():
        outputs = detector.eval()(films)
        levels, proposals, _ = torchvisions_first_stage(detector, films)
        (theirs,), _ = detector.detector.roi_heads(levels, proposals, [(64, 64)])
    assert outputs["box.types"].shape == (1, 1000, 3)
    chances = outputs["box.score"][0, :, None].sigmoid() * outputs["box.types"][0].softmax(1)
    best = chances[: len(proposals[0])].max(1).values.argmax()
    assert chances[best].max().item() == pytest.approx(theirs["scores"][0].item(), rel=1e-4)
    assert box_iou(outputs["box.corners"][0, best, None].clamp(0, 1) * 64, theirs["boxes"][:1]) > 0.999


def test_the_check_of_an_export_allows_another_order_but_not_other_scores():
    boxes = {"box.corners": torch.rand(1, 50, 4), "box.score": torch.rand(1, 50)}
    turned = {name: each.flip(1) for name, each in boxes.items()}
    assert max(exporting._errors(turned, boxes, ranked=True).values()) == 0
    assert (
        exporting._errors(turned | {"box.score": boxes["box.score"]}, boxes, ranked=True)["box.score"] > 0.1
    )


def test_the_lesion_papers_rate_falls_to_a_tenth_at_three_quarters_and_at_nine_tenths():
    schedule = Schedule(load_recipe("lesions-paper").optimiser)
    optimiser, rates = schedule.optimiser(torch.nn.Linear(1, 1)), []
    for done in (0.74, 0.76, 0.91):
        schedule.set_rates(optimiser, done)
        rates.append(optimiser.param_groups[0]["lr"])
    assert rates == pytest.approx([5e-3, 5e-4, 5e-5])


def test_weights_that_cannot_be_had_give_way_to_random_ones_only_on_request(monkeypatch):
    create, notes = encoder.timm.create_model, []

    def offline(name, pretrained, **options):
        if pretrained:
            raise OSError("no connection")
        return create(name, **options)

    monkeypatch.setattr(encoder.timm, "create_model", offline)
    recipe = load_recipe("lesions-paper", ["network.encoder=test_resnet"])
    assert encoder.with_weights_settled(recipe, notes.append).network.pretrained is False
    assert "starts from random ones" in notes[0]
    with pytest.raises(HilumError, match="no connection"):
        encoder.new_encoder(load_recipe("multi-modal-paper").network, 1, 64)


def test_the_upscaling_decoder_makes_480_pixels_of_1024_and_its_map_is_grad_cam():
    torch.manual_seed(0)
    recipe, features = load_recipe("multi-modal-paper", TINY), []
    heads = Heads(classes={"triage": ("covid", "normal", "other")}, masks=("opacity",))
    network = new_network(recipe.network, recipe.input, heads).eval()
    network.encoder.register_forward_hook(lambda module, inputs, output: features.append(output[-1]))
    outputs = network(torch.rand(1, 1, recipe.input.size, recipe.input.size))
    assert (recipe.input.size, outputs["mask.opacity"].shape) == (1024, (1, 480, 480))
    logits = outputs["class.triage"][0]
    (slopes,) = torch.autograd.grad(logits[0] - logits.mean(), features)
    cam = (slopes.sum((2, 3), keepdim=True) * features[0]).sum(1)
    assert cam.abs().max() > 1e-3
    assert torch.allclose(outputs["map.triage"][:, 0], cam, atol=1e-5)


def test_the_lesion_papers_recipe_turns_epochs_into_steps_exports_and_reads(tmp_path, chests):
    films = read_manifest(chests)
    rows = [
        row.updated(boxes=[box._replace(type=TYPES[film % 3]) for box in row.boxes])
        for film, row in enumerate(films.rows[:6])
    ]
    changes = [*TINY, "input.size=64", "epochs=1", "batch_size=2", "annotation.rounds=0"]
    (card,) = train(load_recipe("lesions-paper", changes), replace(films, rows=rows), tmp_path)
    assert (card.recipe["max_steps"], card.heads.box_types) == (3, TYPES)
    lesions = Reader(tmp_path, min_score=0, tta=True).read(rows[1].path).lesions
    assert len(lesions) > 1
    assert np.ptp([lesion.box for lesion in lesions]) <= 96


def test_the_ct_papers_recipe_exports_and_reads(tmp_path, chests):
    changes, films = [*TINY, "max_steps=1", "heads.classes=[pneumonia]"], read_manifest(chests)
    train(load_recipe("multi-modal-paper", changes), replace(films, rows=films.rows[:3]), tmp_path)
    reading = Reader(tmp_path, explain="pneumonia").read(chests.parent / "test1.png")
    assert reading.opacity.shape == reading.heat.shape == (96, 96)
