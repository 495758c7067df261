"""Real model folders whose networks say the same of every film, so that the right reading is known."""

import numpy as np
import onnx
from drawn_chests import lungs_mask

from hilum.geometry import box_slices
from hilum.model.card import BINARY, Architecture, Calibration, Card, Heads, Input, OperatingPoint
from hilum.model.folder import GRAPH
from hilum.model.model import box_output
from hilum.vocabulary import FINDINGS

APEX, HEART, NECK = (0.62, 0.08, 0.86, 0.3), (0.4, 0.5, 0.75, 0.78), (0.45, 0.02, 0.55, 0.1)


def write_model(folder, findings, boxes=None, masks=None, undecided=(), specs=(), **calibration):
    """`findings` gives each one's probability, and every threshold is 0.5.

    `boxes` gives a finding's list of `(corners from 0 to 1, score)`. `masks` gives the rectangle of each
    mask but the drawn lungs, or None for an empty one. The `undecided` findings have no decision.
    """
    boxes, masks = boxes or {}, masks or {}
    outputs = {"mask.lungs": np.where(lungs_mask(), 9, -9)}
    for name, probability in findings.items():
        outputs |= {
            f"class.{name}": np.log([1 - probability, probability]),
            f"map.{name}": np.ones((2, 2, 2)),
        }
    for name, own in boxes.items():
        outputs |= _box_outputs(own, name)
    for name, rectangle in masks.items():
        outputs[f"mask.{name}"] = np.full((128, 128), -9)
        outputs[f"mask.{name}"][box_slices(np.multiply(rectangle or (0, 0, 0, 0), 128))] = 9
    heads = Heads(
        classes=dict.fromkeys(findings, BINARY),
        findings=tuple(findings),
        masks=("lungs", *masks),
        boxes="pneumonia" in boxes,
        finding_boxes=tuple(name for name in boxes if name != "pneumonia"),
    )
    points = {name: OperatingPoint(decides=name not in undecided) for name in findings}
    calibrated = Calibration(findings=points, **calibration)
    return _write(folder, outputs, heads, calibrated, finding_specs={spec.name: spec for spec in specs})


def write_chest_model(folder, **probabilities):
    """All the built-in findings and a user's `chest_drain`, with a heart whose ratio is about a half.

    By default it finds a pneumothorax at the left apex and nothing else. `nodule` has no decision.
    """
    findings = dict.fromkeys([*FINDINGS, "chest_drain"], 0.05) | {"pneumothorax": 0.9, "abnormal": 0.95}
    findings |= probabilities
    has_pneumonia, base = findings["pneumonia"] > 0.5, (0.2, 0.55, 0.4, 0.75)
    return write_model(
        folder,
        findings,
        boxes={"pneumonia": [(base, 0.8 if has_pneumonia else 0.02)], "pneumothorax": [(APEX, 0.7)]},
        masks={
            "opacity": base if has_pneumonia else None,
            "heart": HEART,
            "chest_drain": NECK if findings["chest_drain"] > 0.5 else None,
        },
        undecided=["nodule"],
    )


def write_teacher(folder, boxes, types=(), named=(), lungs=True):
    """A detector. Each of `boxes` is its corners from 0 to 1, its score, and the probability of each type."""
    outputs = _box_outputs(boxes, "pneumonia")
    outputs |= {"box.types": np.log([box[2] for box in boxes])} if types else {}
    outputs |= {"mask.lungs": np.where(lungs_mask(), 9, -9)} if lungs else {}
    heads = Heads(masks=("lungs",) * lungs, boxes=True, box_types=types)
    return _write(folder, outputs, heads, Calibration(named_types=named))


def _box_outputs(boxes, finding):
    scores = np.array([box[1] for box in boxes])
    return {
        box_output("corners", finding): np.array([box[0] for box in boxes]),
        box_output("score", finding): np.log(scores / (1 - scores)),
    }


def _write(folder, outputs, heads, calibration, **fields):
    outputs = {"embedding": np.zeros(1)} | outputs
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
        heads=heads,
        screens=False,
        calibration=calibration,
        **fields,
    ).save(folder)
    return folder
