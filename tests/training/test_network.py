import numpy as np
import pytest
import torch

from hilum import Reader, load
from hilum.model.card import Heads, Input
from hilum.model.folder import WEIGHTS
from hilum.model.model import Model
from hilum.reading.screening import screen
from hilum.training.network import new_network, saved_network
from hilum.training.recipe import NetworkSettings, Optimiser, load_recipe
from hilum.training.schedule import Schedule

VIT = "vit_tiny_patch16_224"
HEADS = Heads(classes={"grade": ("a", "b", "c")}, masks=("lungs",), boxes=True)


def network_of(encoder, heads=HEADS, **input_settings):
    settings = NetworkSettings(encoder=encoder, width=16, pretrained=False)
    return new_network(settings, Input(size=96, **input_settings), heads)


@pytest.mark.parametrize("encoder", ["resnet50", "inception_v3", "densenet201", "legacy_xception", VIT])
def test_the_papers_encoders_and_a_transformer_give_every_output(encoder):
    outputs = network_of(encoder).eval()(torch.rand(1, 1, 96, 96))
    assert (outputs["class.grade"].shape, outputs["mask.lungs"].shape) == ((1, 3), (1, 48, 48))
    assert outputs["box.corners"].shape == (*outputs["box.score"].shape, 4)


def test_a_transformers_early_blocks_learn_slowest_and_its_new_layers_at_the_full_rate():
    network = network_of(VIT)
    groups = Schedule(Optimiser(learning_rate=1, encoder_rate=0.1)).optimiser(network).param_groups
    rates = {weights: group["peak"] for group in groups for weights in group["params"]}
    blocks = [rates[block.attn.qkv.weight] for block in network.encoder.tokens.blocks]
    assert blocks == pytest.approx(0.1 * 0.8 ** np.arange(12)[::-1])
    assert {rates[weights] for weights in network.encoder.edges4.parameters()} == {1}
    assert len(rates) == len([*network.parameters()])


def test_the_lungs_recipe_is_a_u_net_of_depth_three():
    recipe = load_recipe("lungs")
    outputs = new_network(recipe.network, recipe.input, Heads(masks=("lungs",)))(torch.rand(2, 1, 64, 64))
    assert (outputs["mask.lungs"].shape, outputs["embedding"].shape) == ((2, 32, 32), (2, 16 * 2**3))


def test_late_fusion_sums_the_streams_logits():
    fused, films = network_of("test_resnet", streams=((), ("local-phase",))).eval(), torch.rand(1, 4, 96, 96)
    apart = fused.streams[0](films[:, :1])["class.grade"] + fused.streams[1](films[:, 1:])["class.grade"]
    assert torch.allclose(fused(films)["class.grade"], apart)


def test_a_head_keeps_its_weights_in_a_new_place_and_not_with_new_classes(tmp_path):
    old = network_of("test_resnet", Heads(classes={"a": ("x", "y"), "b": ("x", "y")}))
    old.save(tmp_path / WEIGHTS)
    new = network_of("test_resnet", Heads(classes={"b": ("x", "y"), "a": ("x", "z")}))
    new.load(tmp_path / WEIGHTS, old.heads)
    assert torch.equal(new.classes[0].bias, old.classes[1].bias)
    assert not torch.equal(new.classes[1].bias, old.classes[0].bias)


def test_the_activation_map_is_grad_cam_by_autograd(shared):
    model, film = Model(), load(shared / "films/hannover/00870a9c.png")
    card, screened, features = model.card, screen([model], film), []
    network = saved_network(card.network, card.input, card.heads, model.folder / WEIGHTS).eval()
    network.pool.register_forward_hook(lambda module, inputs, output: features.append(output))
    logits = network(torch.from_numpy(screened.input(card.input))[None])["class.grade"][0]
    (slopes,) = torch.autograd.grad(logits[1] - logits.mean(), features)
    cam = (slopes.mean((2, 3), keepdim=True) * features[0]).sum(1, keepdim=True).relu().detach()
    expected = screened.frame.put((cam / cam.max())[0, 0].numpy())

    reading = Reader(explain="grade=typical").read(film)
    assert np.abs(reading.heat / 255 - expected).max() < 0.05
    assert reading.explanation.in_lungs == pytest.approx(
        expected[reading.lungs].sum() / expected.sum(), abs=0.02
    )
