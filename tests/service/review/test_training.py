"""From marks on the worklist's films, through the export, to a trained model."""

from review_phantoms import DRAIN, WORKLIST, chest_reading, drawn, save
from web_phantoms import LESION, OTHER_LESION, painted

from hilum.model.card import load_card
from hilum.training import load_recipe, train

TINY = """
max_steps = 2
batch_size = 4
input = { size = 64 }
network = { encoder = "test_resnet", pretrained = false, width = 32 }
[heads]
classes = ["pneumonia"]
findings = ["pneumothorax", "chest_drain"]
masks = ["opacity"]
checks = false
"""


def test_an_export_trains_every_finding_that_was_marked(ward):
    absent = {"presence": "absent"}
    kinds = [
        {
            "pneumonia": {"boxes": [drawn()], "mask": painted(LESION)},
            "pneumothorax": absent,
            "chest_drain": absent,
        },
        {
            "pneumonia": absent,
            "pneumothorax": {"boxes": [drawn(OTHER_LESION)]},
            "chest_drain": {"mask": painted(DRAIN)},
        },
    ]
    client = ward.client()
    for patient in range(12):
        film = ward.admit(chest_reading(), patient_id=f"P{patient}")
        save(client, film, base=WORKLIST, findings=kinds[patient % 2], done=True).raise_for_status()
    manifest = ward.unpacked(client.get(f"{WORKLIST}/export?only_done=true").content)
    (recipe := ward.folder / "tiny.toml").write_text(TINY)

    train(load_recipe(recipe), manifest, ward.folder / "model")
    heads = load_card(ward.folder / "model").heads
    assert heads.findings == ("pneumonia", "pneumothorax", "chest_drain")
    assert (heads.boxed, heads.masks) == (("pneumonia", "pneumothorax"), ("opacity", "chest_drain"))
