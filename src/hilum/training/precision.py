"""The device that networks run on in training, and the precision that they compute in."""

from typing import Literal, cast

import torch

Precision = Literal["32-true", "bf16-mixed", "16-mixed"]


def device() -> Literal["cuda", "cpu"]:
    return "cuda" if torch.cuda.is_available() else "cpu"


def chosen_precision(asked: str) -> Precision:
    """A recipe's precision, with `auto` made the quickest that the device has."""
    if asked != "auto":
        return cast(Precision, asked)
    if device() == "cpu":
        has = torch.cpu.get_capabilities()
        return "bf16-mixed" if has.get("avx512_bf16") or has.get("amx_bf16") else "32-true"
    return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"


def autocast(asked: str) -> torch.autocast:
    """A recipe's precision, for a pass outside the training loop. A CPU has no quick float16."""
    precision = chosen_precision(asked)
    kind = torch.float16 if (precision, device()) == ("16-mixed", "cuda") else torch.bfloat16
    return torch.autocast(device(), kind, enabled=precision != "32-true")
