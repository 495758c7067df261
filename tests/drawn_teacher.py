"""A real model folder whose network says the same of every film: the drawn lungs, and the given boxes."""

import numpy as np
import onnx
from drawn_chests import lungs_mask

from hilum.reading.card import GRAPH, Architecture, Calibration, Card, Heads, Input


def write_teacher(folder, boxes, types=(), named=(), lungs=True):
    """Each of `boxes` is its corners from 0 to 1, its score, and the probability of each of `types`."""
    scores = np.array([box[1] for box in boxes])
    outputs = {
        "embedding": np.zeros(1),
        "box.corners": np.array([box[0] for box in boxes]),
        "box.score": np.log(scores / (1 - scores)),
    }
    outputs |= {"box.types": np.log([box[2] for box in boxes])} if types else {}
    outputs |= {"mask.lungs": np.where(lungs_mask(), 9, -9)} if lungs else {}
    make, real = onnx.helper, onnx.TensorProto.FLOAT
    graph = make.make_graph(
        [
            make.make_node("Constant", [], [name], value=onnx.numpy_helper.from_array(np.float32([values])))
            for name, values in outputs.items()
        ],
        "teacher",
        [make.make_tensor_value_info("film", real, [1, 1, 64, 64])],
        [make.make_tensor_value_info(name, real, None) for name in outputs],
    )
    folder.mkdir(parents=True)
    onnx.save(make.make_model(graph, ir_version=9, opset_imports=[make.make_opsetid("", 18)]), folder / GRAPH)
    Card(
        name=folder.name,
        terms="Drawn.",
        input=Input(size=64),
        network=Architecture(encoder="none"),
        heads=Heads(masks=("lungs",) * lungs, boxes=True, box_types=types),
        screens=False,
        calibration=Calibration(named_types=named),
    ).save(folder)
    return folder
