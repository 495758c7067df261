"""The settings of an annotation run."""

from dataclasses import dataclass

from hilum.errors import HilumError


@dataclass(frozen=True, kw_only=True)
class AnnotationSettings:
    """The options of `hilum annotate`.

    `coarse` says what becomes of a film that has a person's untyped boxes: `keep` leaves it alone, `use`
    makes them its heuristic boxes, and `hide` annotates it as if it had none. Without `splits`, films of
    the split train and of no split are annotated; without `sources`, those of any source.

    `splitting` shapes the boxes as the paper does: each is cut tight to its lung, split into pieces of at
    most a sixth of the lung field, and moved off text, cables and devices. Such boxes seldom match a
    radiologist's. `teacher_types` takes each box's type from the teacher, or else from its brightness. By
    default the teacher's types are used unless they were no better than chance on its validation films.
    """

    splits: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    coarse: str = "keep"
    splitting: bool = False
    teacher_types: bool | None = None
    min_score: float = 0.05
    overlap: float = 0.5

    def __post_init__(self) -> None:
        if self.coarse not in ("keep", "use", "hide"):
            raise HilumError(f"`coarse` is keep, use or hide, not {self.coarse!r}")
        if not 0 <= self.min_score <= 1:
            raise HilumError(f"`min_score` must be from 0 to 1, not {self.min_score}")
        if not 0 < self.overlap <= 1:
            raise HilumError(f"`overlap` must be above 0 and at most 1, not {self.overlap}")
