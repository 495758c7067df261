import pytest
from drawn_chests import write_chests

TINY = """
max_steps = 150
batch_size = 8
input = { size = 64 }
network = { encoder = "test_resnet", pretrained = false, width = 32 }
heads = { classes = ["pneumonia"], checks = false }
optimiser = { learning_rate = 5e-3 }
augment = { tone = 0.3, marks = 0.0, flip = 0.0, blank_outside = 0.0, zoom = 0.05 }
"""


@pytest.fixture(scope="session")
def chests(tmp_path_factory):
    return write_chests(tmp_path_factory.mktemp("chests"), {"train": 40, "val": 24, "test": 10})


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A recipe small enough to learn drawn chests in seconds."""
    path = tmp_path_factory.mktemp("recipe") / "tiny.toml"
    path.write_text(TINY)
    return path
