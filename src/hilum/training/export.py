"""A network as an ONNX graph that gives what torch gives."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from onnx import helper, numpy_helper

from hilum.errors import HilumError
from hilum.files import replacing
from hilum.model.graph import open_graph
from hilum.training.network import Network
from hilum.training.outputs import Outputs

_TOLERANCE = 1e-3  # of an output's largest value
_ALIKE = 0.9  # the share of a ranked list that must be within it


def export(network: Network, film: np.ndarray, path: Path) -> None:
    """Write the graph, after checking it against torch on `film`, a preprocessed one."""
    network = network.cpu().eval().to(memory_format=torch.contiguous_format)
    films = torch.from_numpy(film)[None]
    with torch.no_grad():
        expected, nudged = network(films), network(films + 1e-6 * torch.rand_like(films))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # Unoptimised, because folding the normalisations in would take the kernels off float16's values.
        program = torch.onnx.export(
            network,
            (films,),
            input_names=["film"],
            output_names=list(expected),
            optimize=False,
            verbose=False,
        )
    assert program is not None
    onnxscript.optimizer.fold_constants(program.model)
    onnxscript.optimizer.remove_unused_nodes(program.model)
    with replacing(path) as temporary:
        onnx.save(_compact(program.model_proto), temporary)
        found = open_graph(temporary, threads=1).run(list(expected), {"film": films.numpy()})
        given = dict(zip(expected, map(torch.from_numpy, found), strict=True))
        errors, roundings = (_errors(each, expected, network.ranks_boxes) for each in (given, nudged))
        for name, wanted in expected.items():
            rounding = 10 * roundings[name]  # a deep, barely trained network magnifies it
            if not errors[name] <= _TOLERANCE * wanted.abs().max().clamp(min=1) + rounding:
                raise HilumError(f"the exported graph does not give what torch gives for {name}")


def _errors(given: Outputs, expected: Outputs, ranked: bool) -> Outputs:
    """Each output's greatest error. Rounding reorders `ranked` boxes, and swaps a few for others."""
    errors = {name: (given[name] - wanted).abs().max() for name, wanted in expected.items()}
    if ranked:
        nearest = torch.cdist(expected["box.corners"][0], given["box.corners"][0], p=1).argmin(1)
        for name in (name for name in expected if name.startswith("box.")):
            errors[name] = (given[name][:, nearest] - expected[name]).abs().quantile(_ALIKE)
    return errors


def _compact(model: onnx.ModelProto) -> onnx.ModelProto:
    """Store as float16 what loses nothing by it, and drop the exporter's notes, which hold file paths."""
    graph, casts = model.graph, []
    for weights in graph.initializer:
        values = numpy_helper.to_array(weights)
        if values.dtype == np.float32 and values.ndim > 1 and np.array_equal(values, values.astype("f2")):
            name = weights.name
            weights.CopyFrom(numpy_helper.from_array(values.astype("f2"), f"{name}.half"))
            casts.append(helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT))
    nodes = [*casts, *graph.node]
    for part in (*nodes, *graph.initializer, *graph.input, *graph.output):
        part.ClearField("metadata_props")
    compact = helper.make_graph(nodes, "hilum", graph.input, graph.output, graph.initializer)
    return helper.make_model(compact, opset_imports=model.opset_import, ir_version=model.ir_version)
