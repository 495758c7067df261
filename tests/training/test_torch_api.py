import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from hilum import HilumError, Reader
from hilum.data import read_manifest
from hilum.model.model import Model
from hilum.training import FilmDataset, load_network


@pytest.fixture(scope="module")
def network():
    return load_network()


def test_a_datasets_films_give_in_torch_what_the_reader_gives(shared, network):
    dataset = FilmDataset(shared / "films/films.csv")
    chosen = [
        next(i for i, row in enumerate(dataset.rows) if row.source == each) for each in ("rsna", "hannover")
    ]
    (batch,) = DataLoader(dataset, batch_size=2, sampler=chosen)
    with torch.no_grad():
        probabilities, outputs = network.probabilities(batch["image"]), network(batch["image"])
    for place, reading in enumerate(Reader().read_many(dataset.rows[index].path for index in chosen)):
        for name, finding in reading.findings.items():
            assert probabilities[name][place].item() == pytest.approx(finding.probability, abs=1e-3)
        assert np.allclose(outputs["embedding"][place], reading.embedding, atol=2e-3)
    graph = Model()(batch["image"][0].numpy())
    assert graph.keys() == outputs.keys()
    assert all(np.allclose(graph[name], outputs[name][0], atol=5e-3, rtol=1e-3) for name in graph)


def test_gradients_reach_the_pixels_and_the_first_layer(network):
    films = torch.rand(1, 1, 384, 384, requires_grad=True)
    network.probabilities(films)["pneumonia"].sum().backward()
    assert films.grad.any()
    assert next(network.parameters()).grad.any()
    with pytest.raises(HilumError, match=r"\(batch, 1, 384, 384\)"):
        network.features(torch.rand(1, 3, 224, 224))


def test_an_item_says_which_labels_and_masks_are_known(tmp_path, chests):
    folder = chests.parent
    (tmp_path / "films.csv").write_text(
        "file,split,Effusion,pneumonia,lung_mask\n"
        f"{folder}/test0.png,train,yes,,{folder}/test0.lungs.png\n{folder}/test1.png,train,,0,\nx.png,test,0,0,\n"
    )
    dataset = FilmDataset(
        read_manifest(tmp_path / "films.csv"), "train", findings=["effusion", "pneumonia"], masks=["lungs"]
    )
    (batch,) = DataLoader(pickle.loads(pickle.dumps(dataset)), batch_size=4)
    assert (batch["labels"].tolist(), batch["known"].tolist()) == (
        [[1, 0], [0, 0]],
        [[True, False], [False, True]],
    )
    assert batch["known.lungs"].tolist() == [True, False]
    lungs = batch["mask.lungs"][0] > 0.5
    assert batch["image"][0][lungs].mean() < batch["image"][0][~lungs].mean() - 0.3
    with pytest.raises(HilumError, match="column efusion"):
        FilmDataset(tmp_path / "films.csv", findings=["efusion"])
    with pytest.raises(HilumError, match=r"row 4, x\.png"):
        FilmDataset(tmp_path / "films.csv", "test")[0]


def test_monais_loader_and_transforms_take_the_items(chests):
    from monai.data import DataLoader as MonaiLoader
    from monai.transforms import Flipd

    flip = Flipd(["image", "mask.lungs"], spatial_axis=1)
    plain, flipped = (FilmDataset(chests, "test", masks=["lungs"], transform=each) for each in (None, flip))
    batch = next(iter(MonaiLoader(flipped, batch_size=2)))
    assert torch.equal(batch["mask.lungs"][1].as_tensor(), plain[1]["mask.lungs"].flip(-1))
    assert batch["source"] == ["test0.png", "test1.png"]
