"""The model whose boxes are turned into labels."""

from dataclasses import dataclass, replace

import numpy as np

from hilum.annotation.field import SIZE, field_of
from hilum.annotation.priority import review_priority
from hilum.annotation.rules import Evidence, Labelling, apply_rules
from hilum.annotation.settings import AnnotationSettings
from hilum.data import Box
from hilum.errors import HilumError
from hilum.film import Film
from hilum.model.ensemble import Ensemble, Models
from hilum.model.model import Model
from hilum.reading.detections import Detections, pooled, proposals
from hilum.reading.lungs import Lungs
from hilum.reading.prediction import Prediction
from hilum.reading.screening import ScreenedFilm, Unsuitable, screen
from hilum.vocabulary import PNEUMONIA


@dataclass(frozen=True)
class Lesson:
    """What the networks make of a film, before any rule."""

    screened: ScreenedFilm
    lungs: Lungs
    found: Detections
    pneumonia: float | None


@dataclass(frozen=True)
class Annotation:
    """A film's way from the teacher's boxes to its labels."""

    screened: ScreenedFilm
    evidence: Evidence
    labelling: Labelling
    priority: float
    reason: str

    def boxes(self) -> list[Box]:
        """The labels, in the film's pixels."""
        labels = self.labelling.labels
        corners = self.screened.frame.put_boxes(np.reshape([label.box for label in labels], (-1, 4)) / SIZE)
        return [
            Box(x0, y0, x1, y1, label.name.type, "model", round(label.score, 3))
            for (x0, y0, x1, y1), label in zip(corners.round(2).tolist(), labels, strict=True)
        ]


class Teacher:
    """One model with boxes, or several. The shipped model finds the lungs for those that cannot."""

    def __init__(self, model: Models = None) -> None:
        self.ensemble = Ensemble(model, None, tta=False, threads=1)
        self.name, self.card, models = self.ensemble.name, self.ensemble.card, self.ensemble.models
        if not self.card.heads.boxes:
            raise HilumError(f"the model {self.card.name} gives no boxes, so it cannot annotate")
        finds_lungs = "lungs" in self.card.heads.masks or any(model.guide for model in models)
        self._lookers = models if finds_lungs else [*models, Model()]
        fitted = [model.card.calibration for model in models if model.card.heads.box_types]
        self._knows_types = any(each.named_types or not each.type_precision for each in fitted)

    def screen(self, film: Film) -> Lesson:
        """Raises `Unsuitable`."""
        screened = screen(self._lookers, film)
        prediction = Prediction(self.ensemble, screened)
        lungs = prediction.lungs or screened.lungs(self._lookers[-1])
        if lungs is None or lungs.mask.mean() < 0.01:
            raise Unsuitable("no lungs were found")
        detectors = [model for model in self.ensemble.models if model.card.heads.boxes]
        found = pooled([proposals(screened.outputs(each), each.card.heads.box_types) for each in detectors])
        pneumonia = prediction.probability(PNEUMONIA)
        return Lesson(screened, lungs, found.given(pneumonia), pneumonia)

    def annotate(
        self, lesson: Lesson, settings: AnnotationSettings, coarse: tuple[Box, ...] = (), sick: bool = False
    ) -> Annotation:
        """`coarse` are the film's heuristic boxes, and `sick` says that it is known to have a lesion."""
        frame, sick = lesson.screened.frame, sick or bool(coarse)
        found = lesson.found.picked(lesson.found.scores >= settings.min_score)
        point = self.card.calibration.of(PNEUMONIA)
        healthy = lesson.pneumonia is not None and lesson.pneumonia <= point.uncertain[0]
        typed = self._knows_types if settings.teacher_types is None else settings.teacher_types
        evidence = Evidence(
            field_of(lesson.screened.pixels, frame, lesson.lungs),
            replace(found, boxes=found.boxes * SIZE, types=found.types if typed else {}),
            np.inf if healthy and not sick else point.lesion_threshold,
            frame.take_boxes(np.reshape([box[:4] for box in coarse], (-1, 4))).clip(0, 1) * SIZE,
            sick,
        )
        labelling = apply_rules(evidence, settings)
        priority, reason = review_priority(evidence, labelling, lesson.pneumonia)
        return Annotation(lesson.screened, evidence, labelling, priority, reason)
