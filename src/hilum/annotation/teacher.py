"""The model whose boxes are turned into labels."""

from dataclasses import dataclass, replace

import numpy as np

from hilum.annotation.lung_field import SIZE, find_lung_field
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
from hilum.vocabulary import LUNGS, PNEUMONIA


@dataclass(frozen=True)
class TeacherOutput:
    """The networks' lungs, pneumonia boxes and probability of pneumonia for a film, before any rule."""

    screened: ScreenedFilm
    lungs: Lungs
    found: Detections
    pneumonia: float | None


@dataclass(frozen=True)
class Annotation:
    """A film's labels, with the steps that led to them from the teacher's boxes."""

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
            Box(x0, y0, x1, y1, label.type.name, "model", round(label.score, 3))
            for (x0, y0, x1, y1), label in zip(corners.round(2).tolist(), labels, strict=True)
        ]


class Teacher:
    """One or more models with boxes of pneumonia. The shipped model finds the lungs if they cannot."""

    def __init__(self, model: Models = None) -> None:
        self.ensemble = Ensemble(model, None, tta=False, threads=1)
        self.name, self.card, models = self.ensemble.name, self.ensemble.card, self.ensemble.models
        if not self.card.heads.boxes:
            raise HilumError(f"the model {self.card.name} gives no boxes of pneumonia, so it cannot annotate")
        finds_lungs = LUNGS in self.card.heads.masks or any(model.guide for model in models)
        self._screening_models = models if finds_lungs else [*models, Model()]
        fitted = [model.card.calibration for model in models if model.card.heads.box_types]
        self._knows_types = any(each.named_types or not each.type_precision for each in fitted)

    def predict(self, film: Film) -> TeacherOutput:
        """Run the networks. Raises `Unsuitable` if the film is no frontal chest or shows no lungs."""
        screened = screen(self._screening_models, film)
        prediction = Prediction(self.ensemble, screened)
        lungs = prediction.lungs or screened.lungs(self._screening_models[-1])
        if lungs is None or lungs.mask.mean() < 0.01:
            raise Unsuitable("no lungs were found")
        detectors = [model for model in self.ensemble.models if model.card.heads.boxes]
        found = pooled([proposals(screened.outputs(each), each.card.heads.box_types) for each in detectors])
        pneumonia = prediction.probability(PNEUMONIA)
        return TeacherOutput(screened, lungs, found.given(pneumonia), pneumonia)

    def annotate(
        self,
        output: TeacherOutput,
        settings: AnnotationSettings,
        coarse: tuple[Box, ...] = (),
        has_lesion: bool = False,
        bilateral: bool = False,
    ) -> Annotation:
        """Apply the rules. `Evidence` explains `coarse`, `has_lesion` and `bilateral`."""
        frame, has_lesion = output.screened.frame, has_lesion or bilateral or bool(coarse)
        found = output.found.picked(output.found.scores >= settings.min_score)
        point = self.card.calibration.of(PNEUMONIA)
        negative = point.decides and output.pneumonia is not None and output.pneumonia <= point.uncertain[0]
        typed = self._knows_types if settings.teacher_types is None else settings.teacher_types
        evidence = Evidence(
            find_lung_field(output.screened.pixels, frame, output.lungs),
            replace(found, boxes=found.boxes * SIZE, types=found.types if typed else {}),
            np.inf if negative and not has_lesion else point.lesion_threshold,
            frame.take_boxes(np.reshape([box[:4] for box in coarse], (-1, 4))).clip(0, 1) * SIZE,
            has_lesion,
            bilateral,
        )
        labelling = apply_rules(evidence, settings)
        priority, reason = review_priority(evidence, labelling, output.pneumonia)
        return Annotation(output.screened, evidence, labelling, priority, reason)
