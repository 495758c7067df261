"""Starting a new head from a linear fit on the features of a run's starting model."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV
from torch import nn

from hilum.parallel import Progress
from hilum.training.examples import Examples
from hilum.training.network import Network

_AT_ONCE = 4  # films
_STRENGTHS = [0.003, 0.03, 0.3]  # the inverse of the penalty, chosen by cross-validation
_FOLDS = 3


@torch.no_grad()
def fit_new_heads(
    network: Network,
    heads: Sequence[str],
    examples: Examples,
    films: np.ndarray,
    most: int,
    progress: Progress,
) -> None:
    """Set the last layer of each of these class or numeric `heads`, from at most `most` of the `films`."""
    targets = {head: examples.targets(head) for head in heads if network.last_layers(head)}
    chosen = _sample(
        films, [each for head, each in targets.items() if head in examples.classes], targets, most
    )
    if not len(chosen):
        return
    for head, features in _features(network, list(targets), examples, chosen, progress).items():
        known = ~np.isnan(wanted := targets[head][chosen])
        layers = network.last_layers(head)
        if len(np.unique(wanted[known])) < (layers[0].out_features if head in examples.classes else 2):
            continue
        # A channel that hardly varies must not get a weight that later steps would make large.
        centre, spread = features.mean(0), features.std(0) + 0.1 * features.std(0).mean() + 1e-6
        standard = (features[known] - centre) / spread
        if head in examples.classes:
            weights, bias = _logistic(standard, wanted[known].astype(int))
        else:
            mean, deviation = network.heads.numbers[head]
            ridge = RidgeCV(np.logspace(1, 4, 4)).fit(standard, (wanted[known, None] - mean) / deviation)
            weights, bias = np.atleast_2d(ridge.coef_), np.atleast_1d(ridge.intercept_)
        weights = weights / spread
        for layer, part in zip(layers, np.split(weights, len(layers), 1), strict=True):
            layer.weight.copy_(torch.from_numpy(part))
            layer.bias.copy_(torch.from_numpy((bias - weights @ centre) / len(layers)))


def _sample(
    films: np.ndarray, classes: Sequence[np.ndarray], targets: dict[str, np.ndarray], most: int
) -> np.ndarray:
    """Labelled films, in turn from each class of each head, so that a rare class is among them."""
    films = np.random.default_rng(0).permutation(films)
    turn = np.full(len(films), np.inf)
    groups = [each[films] == label for each in classes for label in np.unique(each[~np.isnan(each)])]
    for group in (*groups, *(~np.isnan(each[films]) for each in targets.values())):
        turn[group] = np.minimum(turn[group], np.arange(group.sum()))
    return np.sort(films[np.argsort(turn)[: min(most, np.isfinite(turn).sum())]])


def _features(
    network: Network, heads: Sequence[str], examples: Examples, films: np.ndarray, progress: Progress
) -> dict[str, np.ndarray]:
    """What goes into each head's last layers, for each film."""
    seen: dict[nn.Module, list[np.ndarray]] = {
        layer: [] for head in heads for layer in network.last_layers(head)
    }
    hooks = [
        layer.register_forward_pre_hook(lambda layer, inputs: seen[layer].append(inputs[0].cpu().numpy()))
        for layer in seen
    ]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network.eval().to(device)
    for start in range(0, len(films), _AT_ONCE):
        network(examples[films[start : start + _AT_ONCE]].films.to(device) / 255)
        progress("Fitting the new heads", min(start + _AT_ONCE, len(films)), len(films))
    network.train().cpu()
    for hook in hooks:
        hook.remove()
    return {
        head: np.hstack([np.concatenate(seen[each]) for each in network.last_layers(head)]) for head in heads
    }


def _logistic(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the bias of each class's logit."""
    model = LogisticRegression(C=_STRENGTHS[1], max_iter=500)
    if np.bincount(labels).min() >= _FOLDS:
        search = GridSearchCV(model, {"C": _STRENGTHS}, cv=_FOLDS, scoring="neg_log_loss")
        model = search.fit(features, labels).best_estimator_
    else:
        model.fit(features, labels)
    if len(model.classes_) > 2:
        return model.coef_, model.intercept_
    return np.vstack([-model.coef_, model.coef_]) / 2, np.hstack([-model.intercept_, model.intercept_]) / 2
