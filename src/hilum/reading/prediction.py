"""What an ensemble's networks predict for one film, before any decision is made."""

from collections.abc import Sequence

import numpy as np

from hilum.geometry import resize
from hilum.model.ensemble import Ensemble
from hilum.model.model import Model, Outputs
from hilum.reading.detections import Detections, detect, fuse, inside
from hilum.reading.lungs import Lungs, find_lungs
from hilum.reading.screening import ScreenedFilm
from hilum.vocabulary import LUNGS, PNEUMONIA

DIGITS = 6


class Prediction:
    """Calibrated probabilities, masks and maps, averaged over the models. Places are in the film's frame.

    `outputs` are each model's own. Boxes are worked out only for the findings that they are asked of.
    """

    def __init__(self, ensemble: Ensemble, screened: ScreenedFilm) -> None:
        self._ensemble = ensemble
        self.outputs = [_outputs(screened, model, ensemble.tta) for model in ensemble.models]
        scalings = [model.card.calibration.scalings for model in ensemble.models]
        self._means = ensemble.means(self.outputs, scalings)
        self.lungs: Lungs | None
        if f"mask.{LUNGS}" in self._means and (ensemble.tta or len(ensemble.models) > 1):
            self.lungs = find_lungs(self._means[f"mask.{LUNGS}"])
        else:
            self.lungs = screened.first_lungs(ensemble.models)

    def probability(self, finding: str) -> float | None:
        shares = self._means.get(f"class.{finding}")
        return None if shares is None else round(float(shares[1]), DIGITS)

    def classes(self) -> dict[str, dict[str, float]]:
        """Each class's probability, for the class heads that are no findings."""
        pneumonia = self.probability(PNEUMONIA)
        return {
            head: class_probabilities(head, labels, self._means[f"class.{head}"], pneumonia)
            for head, labels in self._ensemble.card.classes.items()
        }

    def values(self) -> dict[str, float]:
        """The number of each numeric head."""
        return {
            name: float(f"{self._means[f'value.{name}']:.5g}") for name in self._ensemble.card.heads.numbers
        }

    def mask(self, name: str) -> np.ndarray | None:
        """Each pixel's probability, at the size of the lungs' mask where there is one."""
        mask = self._means.get(f"mask.{name}")
        return resize(mask, *self.lungs.mask.shape) if self.lungs and mask is not None else mask

    def maps(self, head: str) -> np.ndarray:
        """The class activation map of each class of a head."""
        return self._means[f"map.{head}"]

    def embedding(self) -> np.ndarray:
        return np.concatenate([each["embedding"] for each in self.outputs])

    def detections(self, finding: str) -> Detections | None:
        """One finding's boxes, suppressed within each model and fused across models."""
        ensemble = self._ensemble
        found = [
            (detect(own, model.card.heads.box_types if finding == PNEUMONIA else (), finding), weight)
            for model, own, weight in zip(ensemble.models, self.outputs, ensemble.weights, strict=True)
            if finding in model.card.heads.boxed
        ]
        if not found:
            return None
        fused = found[0][0] if len(found) == 1 else fuse(*zip(*found, strict=True))
        return inside(fused, self.lungs) if ensemble.card.findings[finding].region == LUNGS else fused


def _outputs(screened: ScreenedFilm, model: Model, tta: bool) -> Outputs:
    """With the mirror image, logits are averaged and both images' boxes meet in one suppression."""
    plain = screened.outputs(model)
    if not tta:
        return plain
    mirror = model.mirrored(screened.input(model.card.input, model.guide))
    return {
        name: np.concatenate([each, mirror[name]]) if name.startswith("box.") else (each + mirror[name]) / 2
        for name, each in plain.items()
    }


def class_probabilities(
    head: str, labels: Sequence[str], shares: np.ndarray, pneumonia: float | None
) -> dict[str, float]:
    """The grade `negative` is the complement of pneumonia, where both are given."""
    if head == "grade" and "negative" in labels and pneumonia is not None:
        is_positive = np.array(labels) != "negative"
        shares = np.where(is_positive, shares * pneumonia / shares[is_positive].sum(), 1 - pneumonia)
    return dict(zip(labels, shares.round(DIGITS).tolist(), strict=True))
