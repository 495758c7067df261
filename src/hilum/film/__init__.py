"""From a file to a `Film`, and from a film to a network's input."""

from hilum.film.film import Film
from hilum.film.preprocess import Step, preprocess

__all__ = ["Film", "Step", "preprocess"]
