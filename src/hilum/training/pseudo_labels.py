"""A teacher's classes for the films that have no label."""

import numpy as np
import torch

from hilum.parallel import Progress
from hilum.training.examples import Examples
from hilum.training.network import Network
from hilum.training.precision import device

_AT_ONCE = 16


def class_probabilities(
    teacher: Network, examples: Examples, pool: np.ndarray, head: str, mirror: bool, progress: Progress
) -> np.ndarray:
    """Each film's probability of each class that its other labels allow.

    With `mirror`, it is the mean over the film and its mirror image.
    """
    teacher, found = teacher.to(device()).to(memory_format=torch.channels_last), []
    for start in range(0, len(pool), _AT_ONCE):
        batch = examples[pool[start : start + _AT_ONCE]]
        films, excluded = batch.films.to(device()) / 255, ~batch.classes[head]
        views = (films, films.flip(-1)) if mirror else (films,)
        logits = torch.stack([teacher(view)[f"class.{head}"] for view in views]).cpu()
        found.append(logits.masked_fill(excluded, -torch.inf).softmax(-1).mean(0).numpy())
        progress("Labelling", start + len(films), len(pool))
    return np.concatenate(found)


def top_k(probabilities: np.ndarray, keep: float) -> list[tuple[int, int]]:
    """`(film, class)` for the surest of the films put in each class: at most `keep` of all the films each."""
    most, likeliest = max(round(keep * len(probabilities)), 1), probabilities.argmax(1)
    return [
        (film, label)
        for label in range(probabilities.shape[1])
        for film in [each for each in np.argsort(-probabilities[:, label]) if likeliest[each] == label][:most]
    ]
