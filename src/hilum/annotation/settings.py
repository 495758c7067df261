"""The choices that an annotation leaves open."""

from dataclasses import dataclass

from hilum.errors import HilumError


@dataclass(frozen=True, kw_only=True)
class AnnotationSettings:
    """The options of `hilum annotate`, which docs/how-to/annotate.md describes.

    `coarse` says what becomes of a film that has a person's untyped boxes: `keep` leaves it alone, `use`
    makes them its heuristic boxes, and `hide` annotates it as if it had none. Without `splits`, films of
    the split train and of no split are annotated; without `sources`, those of any source. Unless
    `teacher_types` says, the teacher's types are taken if its val films have not shown them to be guesses.
    """

    splits: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    coarse: str = "keep"
    splitting: bool = True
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
