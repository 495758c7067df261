"""The processes that torchrun starts for one run. Each trains on its share; the first alone writes."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from lightning.fabric.plugins.environments import LightningEnvironment
from torch import Tensor, distributed

from hilum.errors import HilumError

Result = TypeVar("Result")

_TIMEOUT = timedelta(days=1)  # the others wait while the first prepares an archive, or scores a model


@contextmanager
def joined() -> Iterator[None]:
    """Join the process group, if torchrun started several processes."""
    if count() == 1 or distributed.is_initialized():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo", timeout=_TIMEOUT)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def count() -> int:
    return int(os.environ["WORLD_SIZE"]) if distributed.is_torchelastic_launched() else 1


def rank() -> int:
    return int(os.environ["RANK"]) if count() > 1 else 0


def layout() -> dict[str, Any]:
    """The processes, as Lightning's trainer is told of them."""
    if count() == 1:  # Lightning would otherwise take the tasks of a SLURM or MPI job for its own
        return {"devices": 1, "plugins": LightningEnvironment()}
    here = int(os.environ["LOCAL_WORLD_SIZE"])
    return {"devices": here, "num_nodes": count() // here, "strategy": "ddp_find_unused_parameters_true"}


def once(work: Callable[[], Result]) -> Result:
    """What the first process gets from `work`, which the others wait for. A user's error stops them all."""
    if count() == 1:
        return work()
    try:
        result: list[Any] = [work() if rank() == 0 else None]
    except HilumError as error:
        result = [HilumError(str(error))]  # not every subclass can be pickled
    distributed.broadcast_object_list(result)
    if isinstance(result[0], HilumError):
        raise result[0]
    return result[0]


def gathered(values: Tensor) -> Tensor:
    """Every process's values, end to end."""
    if count() == 1:
        return values
    each = [torch.empty_like(values) for _ in range(count())]
    distributed.all_gather(each, values.contiguous())
    return torch.cat(each)
