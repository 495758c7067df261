import subprocess
import sys

import numpy as np
import torch

from hilum import Reader
from hilum.data import read_manifest
from hilum.training.draws import mini_sets

# The command, with each process writing down the films that it drew and the weights that it ended with.
WATCHED = """
import torch
from hilum import HilumError
from hilum.cli import main
from hilum.data import read_manifest
from hilum.training.loop import Loop
from hilum.training.processes import once

drawn, step = [], Loop.training_step

def training_step(self, batch, index):
    drawn.append(batch.indices.tolist())
    return step(self, batch, index)

def on_train_end(self):
    try:
        once(lambda: read_manifest(__file__))
    except HilumError:  # the first process's, which both must get
        pass
    torch.save((drawn, dict(self.network.named_parameters())), f"process{self.global_rank}.pt")

Loop.training_step, Loop.on_train_end = training_step, on_train_end
main()
"""


def test_two_processes_share_a_curriculum_and_end_with_one_model(tmp_path, tiny, chests):
    (tmp_path / "watched.py").write_text(WATCHED)
    changes = ["max_steps=6", "balance=mini-sets", "teachers.first.max_steps=2", "checkpoint_seconds=0.01"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = ["watched.py", "train", tiny, "--data", chests, "--out", "model"]
    done = subprocess.run(
        [*torchrun, "--nproc-per-node=2", *command, *(f"--set={change}" for change in changes)],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("The model is in") == 1

    (first, weights), (second, others) = (torch.load(tmp_path / f"process{rank}.pt") for rank in (0, 1))
    assert all(torch.equal(weights[name], others[name]) for name in weights)
    labels = np.array([int(row.label("pneumonia")) for row in read_manifest(chests).select("train")])
    alone = mini_sets(np.arange(len(labels)), labels, seed=0).take(0, 6 * 8).reshape(6, 8).tolist()
    assert [a + b for a, b in zip(first[2:], second[2:], strict=True)] == alone
    assert Reader(tmp_path / "model").read(chests.parent / "test0.png").status == "ok"
