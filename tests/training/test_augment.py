from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from drawn_chests import draw_chest, lungs_mask

from hilum.geometry import bounds
from hilum.training.augment import blank_outside, corrupt, mosaic, vary_pose
from hilum.training.batch import Batch
from hilum.training.outputs import cell_centres
from hilum.training.recipe import Augment


def batch_of(image, count, box=(0, 0, 0, 0)):
    films = torch.tensor(image, dtype=torch.float32).expand(count, 1, -1, -1)
    return Batch(
        indices=torch.arange(count),
        films=films,
        masks=torch.nn.functional.avg_pool2d(films, 2).expand(-1, 2, -1, -1),
        boxes=torch.tensor([box, (0, 0, 0, 0)], dtype=torch.float32).expand(count, -1, -1),
        types=torch.full((count, 2), -1),
        classes={"pneumonia": torch.tensor([False, True]).expand(count, -1)},
        known={
            "is.frontal": torch.ones(count, dtype=torch.bool),
            "boxes": torch.ones(count, dtype=torch.bool),
        },
    )


def test_boxes_and_masks_move_with_the_pixels():
    ellipse = cv2.ellipse(np.zeros((200, 200), np.uint8), (70, 110), (15, 35), 0, 0, 360, 1, -1)
    torch.manual_seed(0)
    batch = batch_of(ellipse, 40, tuple(bounds(ellipse) / 200))
    batch.finding_boxes = {"mass": batch.boxes}
    moved = vary_pose(batch, Augment(rotate=20, shear=10, flip_vertical=0.5))
    assert torch.equal(moved.finding_boxes["mass"], moved.boxes)
    assert moved.boxes[:, 0, 0].std() > 0.05
    assert not moved.lesions()[:, 1].any()
    for film, masks, boxes in zip(moved.films.numpy(), moved.masks.numpy(), moved.boxes.numpy(), strict=True):
        assert bounds(film[0] > 0.5) == pytest.approx(boxes[0] * 200, abs=2)
        assert bounds(masks[1] > 0.5) == pytest.approx(boxes[0] * 100, abs=1.5)


def test_a_corrupted_film_is_labelled_with_what_was_done_and_loses_its_other_labels():
    chest = draw_chest(np.random.default_rng(0), sick=True)[0]
    torch.manual_seed(0)
    corrupted = corrupt(batch_of(chest, 400))
    postures, negative = corrupted.classes["posture"].int().argmax(1), corrupted.classes["polarity"][:, 1]
    assert set(postures.tolist()) == {0, 1, 2, 3, 4}
    for film, turns, inverted in zip(corrupted.films[:, 0].numpy(), postures.tolist(), negative, strict=True):
        if turns < 4:
            assert np.allclose(np.rot90(1 - film if inverted else film, -turns), chest, atol=1e-6)
    untouched = (postures == 0) & ~negative
    assert torch.equal(corrupted.known["boxes"], untouched)
    assert torch.equal(corrupted.classes["pneumonia"].all(1), ~untouched)


def test_blanking_spares_the_lungs():
    lungs, films = torch.tensor(lungs_mask(192)), torch.rand(1, 1, 192, 192)
    blanked = blank_outside(films, lungs[None].float())[0, 0]
    assert torch.allclose(blanked[lungs], films[0, 0][lungs], atol=1e-6)
    assert blanked[:8].std() < 1e-6


def test_a_mosaic_has_each_films_box_on_its_pixels_and_no_class():
    batch = batch_of(np.zeros((64, 64)), 4)
    batch.films, batch.boxes = batch.films.clone(), batch.boxes.clone()
    for film in range(4):
        batch.films[film, 0, 8:24, 8 * film : 8 * film + 16] = film + 1
        batch.types[film, 0] = film
        batch.boxes[film, 0] = torch.tensor([8 * film, 8, 8 * film + 16, 24]) / 64
    tiled = mosaic(batch, probability=1)
    drawn = [bounds(tiled.films[0, 0].numpy() == film + 1).tolist() for film in range(4)]
    boxes, types = (each[0][tiled.lesions()[0]] for each in (tiled.boxes, tiled.types))
    assert (boxes[types.argsort()] * 64).tolist() == drawn
    assert tiled.classes["pneumonia"].all()
    batch.known["boxes"][2] = False
    assert torch.equal(mosaic(batch, probability=1).films, batch.films)


def test_a_teachers_masks_and_boxes_move_as_labels_do_onto_a_coarser_grid():
    box, cells = torch.tensor([0.2, 0.35, 0.45, 0.7]), cell_centres(24, "cpu")
    image = np.zeros((256, 256), np.float32)
    image[90:179, 51:115] = 1
    inside = ((cells > box[:2]) & (cells < box[2:])).all(1)
    elsewhere = torch.cat([cells - 0.1, cells + 0.1], 1)
    batch = batch_of(image, 30, tuple(box.tolist()))
    targets = {
        "mask.opacity": batch.masks[:, 1],
        "box.score.mass": (0.8 * inside).expand(30, -1),
        "box.corners.mass": torch.where(inside[:, None], box, elsewhere).expand(30, -1, -1),
    }
    torch.manual_seed(0)
    moved = vary_pose(replace(batch, targets=targets), Augment(rotate=15, flip_vertical=0.5))
    assert torch.equal(moved.targets["mask.opacity"], moved.masks[:, 1])
    scores, corners = moved.targets["box.score.mass"], moved.targets["box.corners.mass"]
    films, found = torch.nonzero(scores > 0.05, as_tuple=True)
    torch.testing.assert_close(corners[films, found], moved.boxes[films, 0], atol=1e-4, rtol=0)
    middles = scores @ cell_centres(16, "cpu") / scores.sum(1, keepdim=True)
    torch.testing.assert_close(
        middles, (moved.boxes[:, 0, :2] + moved.boxes[:, 0, 2:]) / 2, atol=0.025, rtol=0
    )
