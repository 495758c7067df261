"""A network's ONNX graph, opened on the CPU, or on a GPU that gives the same outputs."""

import re
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hilum.errors import HilumError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_CUDA = "CUDAExecutionProvider"
_CUDA_OPTIONS = {"use_tf32": "0"}  # TF32 keeps only 10 of a float's 23 bits
_CUDA_FAILURE = re.compile(r"CU\w+ failure \d+: [^;]*[^; ]")  # it follows a page of C++ signatures
_TOLERANCE = 1e-2  # of an output's range: far above rounding, and far below a wrong kernel


def open_graph(path: Path, threads: int, *, cuda: bool = False) -> "InferenceSession":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # its block would come on top of what the first run left in the arena
    options.log_severity_level = 3
    providers = [*([(_CUDA, _CUDA_OPTIONS)] if cuda else []), "CPUExecutionProvider"]
    try:
        return onnxruntime.InferenceSession(path, options, providers=providers, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise HilumError(f"{path} cannot be opened: {error}") from error


def fastest_graph(path: Path, threads: int) -> tuple["InferenceSession", str | None]:
    """The graph on a GPU if one works. Where ONNX Runtime is built for one, a note says what was chosen."""
    import onnxruntime

    on_cpu = open_graph(path, threads)
    if _CUDA not in onnxruntime.get_available_providers():
        return on_cpu, None
    try:
        with redirect_stdout(StringIO()):
            onnxruntime.preload_dlls()  # finds CUDA and cuDNN where pip puts them
        on_gpu = open_graph(path, threads, cuda=True)
        _check(on_gpu, on_cpu)
    except Exception as error:
        line = str(error.__cause__ or error).strip().partition("\n")[0]
        cause = plain[0] if (plain := _CUDA_FAILURE.search(line)) else line[:300]
        return on_cpu, f"Read on the CPU, because the GPU could not be used: {cause}"
    return on_gpu, "Read on the GPU."


def _check(on_gpu: "InferenceSession", on_cpu: "InferenceSession") -> None:
    """A missing library or kernel may show only when the graph is run."""
    if _CUDA not in on_gpu.get_providers():
        raise HilumError("ONNX Runtime found no device, or not the CUDA and cuDNN libraries that it needs")
    noise = {"film": np.random.default_rng(0).random(on_cpu.get_inputs()[0].shape, np.float32)}
    for got, wanted in zip(on_gpu.run(None, noise), on_cpu.run(None, noise), strict=True):
        if not np.abs(got - wanted).max() <= _TOLERANCE * max(np.abs(wanted).max(), 1):
            raise HilumError("its outputs differ from the CPU's")
