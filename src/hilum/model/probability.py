"""From the network's logits to calibrated probabilities."""

import numpy as np

from hilum.model.card import Scaling


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def softmax(logits: np.ndarray, scaling: Scaling | None = None) -> np.ndarray:
    """Along the last axis."""
    logits = logits.astype(float) if scaling is None else scaling.scale * logits + np.array(scaling.bias)
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)
