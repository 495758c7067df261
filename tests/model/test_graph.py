"""The choice of a device. No GPU is used: one is acted by sessions that really run on the CPU."""

import numpy as np
import onnxruntime
import pytest

from hilum.model.folder import GRAPH, model_folder
from hilum.model.graph import fastest_graph

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
PATH = model_folder(None) / GRAPH


@pytest.fixture
def built_for_cuda(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)


def act_gpu(monkeypatch, change):
    class Session(onnxruntime.InferenceSession):
        def __init__(self, *arguments, providers, **options):
            self.asked = [each[0] if isinstance(each, tuple) else each for each in providers]
            super().__init__(*arguments, providers=[CPU], **options)

        def get_providers(self):
            return self.asked

        def run(self, *arguments):
            outputs = super().run(*arguments)
            return [change(each) for each in outputs] if CUDA in self.asked else outputs

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)


def lacks_cudnn(output):
    raise RuntimeError("libcudnn.so.9 is missing\nand much more")


def lacks_a_device(output):
    raise RuntimeError(
        f"cuda_call.cc:154 {'std::conditional_t<THRW, void> ' * 20}"
        "CUDA failure 100: no CUDA-capable device is detected ; GPU=-1 ; hostname=vm ; line=390"
    )


def test_a_build_for_the_cpu_gives_no_note(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CPU])
    graph, note = fastest_graph(PATH, 1)
    assert (graph.get_providers(), note) == ([CPU], None)


@pytest.mark.parametrize(
    ("change", "provider", "ending"),
    [
        (lambda output: output * 1.00001, CUDA, "on the GPU."),
        (lambda output: output * 2, CPU, "differ from the CPU's"),
        (lambda output: output * np.nan, CPU, "differ from the CPU's"),
        (lacks_cudnn, CPU, "could not be used: libcudnn.so.9 is missing"),
        (lacks_a_device, CPU, "could not be used: CUDA failure 100: no CUDA-capable device is detected"),
    ],
)
def test_a_gpu_is_used_only_if_it_gives_the_cpus_outputs(
    built_for_cuda, monkeypatch, change, provider, ending
):
    act_gpu(monkeypatch, change)
    graph, note = fastest_graph(PATH, 1)
    assert graph.get_providers()[0] == provider
    assert note.endswith(ending)
