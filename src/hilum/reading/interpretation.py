"""From a prediction to the fields of a reading, in the film's own pixels."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from hilum.film import Film
from hilum.geometry import Frame, pieces
from hilum.model.card import Card
from hilum.reading.agreement import Conclusion, Evidence, conclude, decide
from hilum.reading.appearance import appearance
from hilum.reading.detections import Detections
from hilum.reading.explain import explanation
from hilum.reading.location import Location, locate_in_chest, locate_in_lungs
from hilum.reading.measurements import cardiothoracic_ratio
from hilum.reading.prediction import DIGITS, Prediction
from hilum.reading.reading import Finding, Lesion
from hilum.reading.severity import severity
from hilum.vocabulary import HEART, LUNGS, PNEUMONIA, FindingSpec, finding_spec


@dataclass(frozen=True)
class Interpretation:
    """One film's `prediction` by the model of `card`. `min_score` and `top` are those of `Reader`."""

    prediction: Prediction
    card: Card
    film: Film
    frame: Frame
    min_score: float | None = None
    top: int | None = None

    def fields(self) -> dict[str, Any]:
        lungs, findings, fields = self.prediction.lungs, {}, self._anatomy()
        for name, spec in self.card.findings.items():
            findings[name], mask = self._finding(spec)
            if mask is None:
                continue
            soft = mask  # smoothing would erase a line one pixel wide, as a drain may be
            if spec.region == LUNGS:
                soft = cv2.blur(mask.astype(np.float32), (3, 3)).clip(0, lungs.soft if lungs else 1)
            fields["mask_arrays"][spec.mask] = self._mask_on_film(soft)
            if (
                name == PNEUMONIA
                and lungs
                and (findings[name].decision or findings[name].probability is None)
            ):
                fields["severity"] = severity(mask, lungs)
        classes = self.prediction.classes()
        if "grade" in classes and PNEUMONIA in findings:
            fields["appearance"] = appearance(
                classes["grade"],
                findings[PNEUMONIA],
                fields.get("severity"),
                self.film.age,
                self.card.calibration.appearances,
            )
        if self.film.spacing and any(finding.lesions for finding in findings.values()):
            fields["sizes_at"] = "patient" if self.film.magnification else "detector"
        return fields | {
            "findings": findings,
            "classes": classes or None,
            "values": self.prediction.values() or None,
            "embedding": self.prediction.embedding(),
        }

    def explained(self, head: str, label: str | None) -> dict[str, Any]:
        """The fields of a class activation map."""
        explained, heat = explanation(self.prediction, self.card, head, label)
        return {"explanation": explained, "heat": self._on_film(heat)}

    def _anatomy(self) -> dict[str, Any]:
        lungs = self.prediction.lungs
        masks = {LUNGS: self._mask_on_film(lungs.soft)} if lungs else {}
        fields: dict[str, Any] = {"mask_arrays": masks}
        for name in self.card.anatomy:
            if name == LUNGS or (soft := self.prediction.mask(name)) is None:
                continue
            if name == HEART:
                heart = np.any([np.zeros(soft.shape, bool), *pieces(soft > 0.5)[:1]], 0)
                soft = soft * cv2.dilate(heart.view(np.uint8), np.ones((3, 3), np.uint8))
                fields["measurements"] = lungs and cardiothoracic_ratio(
                    heart, lungs, self.frame, self.film.view
                )
            masks[name] = self._mask_on_film(soft)
        return fields

    def _finding(self, spec: FindingSpec) -> tuple[Finding, np.ndarray | None]:
        """A finding, and its mask in the frame."""
        prediction, point = self.prediction, self.card.calibration.of(spec.name)
        probability, mask = prediction.probability(spec.name), prediction.mask(spec.mask)
        # Most findings are negative on most films, and their boxes would take time and change nothing.
        is_settled = (
            spec.name != PNEUMONIA and mask is None and decide(probability, point) in ("negative", None)
        )
        detections = None if is_settled and self.min_score is None else prediction.detections(spec.name)
        evidence = Evidence(probability, mask, detections and detections.given(probability), prediction.lungs)
        concluded, has_boxes = conclude(spec, evidence, point), spec.name in self.card.heads.boxed
        finding = Finding(
            probability=probability,
            threshold=point.threshold if concluded.decision else None,
            decision=concluded.decision,
            doubt=concluded.doubt,
            lesions=self._lesions(spec, concluded, point.lesion_threshold) if has_boxes else None,
            lesion_threshold=point.lesion_threshold if has_boxes else None,
            spec=None if spec == finding_spec(spec.name) else spec,
        )
        return finding, concluded.mask

    def _lesions(self, spec: FindingSpec, concluded: Conclusion, threshold: float) -> tuple[Lesion, ...]:
        if (found := concluded.detections) is None:
            return ()
        listed = concluded.shown
        if self.min_score is not None:
            listed = (found.scores >= self.min_score) | (listed & (self.min_score <= threshold))
        indices = np.flatnonzero(listed)[: self.top].tolist()
        return tuple(self._lesion(spec, found, index, not concluded.shown[index]) for index in indices)

    def _lesion(self, spec: FindingSpec, found: Detections, index: int, faint: bool) -> Lesion:
        box, lungs, film = found.boxes[index], self.prediction.lungs, self.film
        kind, type_probability = found.type_of(index, self.card.calibration.named_types)
        corners, size = self.frame.put_boxes(box[None])[0].round(1), None
        locate = locate_in_lungs if spec.region == LUNGS else locate_in_chest
        if film.spacing:
            size = tuple(
                ((corners[2:] - corners[:2]) * film.spacing[::-1] / (film.magnification or 1)).round(1)
            )
        return Lesion(
            box=tuple(corners),
            score=round(found.scores[index], DIGITS),
            type=kind if spec.name == PNEUMONIA else spec.name,
            type_probability=type_probability,
            size_mm=size,
            faint=faint,
            **(locate(box * len(lungs.mask), lungs) if lungs else Location())._asdict(),
        )

    def _on_film(self, soft: np.ndarray) -> np.ndarray:
        """Values of 0 to 1 in the frame, as bytes on the film."""
        return self.frame.put(np.rint(soft * np.float32(255)).astype(np.uint8))

    def _mask_on_film(self, soft: np.ndarray) -> np.ndarray:
        """Where the values are over a half. They are cut at the film's size, in place, for a smooth edge."""
        if not soft.any():
            return np.zeros((self.frame.height, self.frame.width), bool)
        levels = self._on_film(soft)
        return cv2.threshold(levels, 127, 1, cv2.THRESH_BINARY, levels)[1].view(bool)
