"""From a file or an array to a `Film`, and from a film to a network's input."""

from hilum.film.film import Film, FilmError
from hilum.film.find import find_films, is_film
from hilum.film.load import film_size, load, load_mask
from hilum.film.preprocess import frame_of, preprocess
from hilum.film.save import save_image, save_mask
from hilum.film.source import FilmLike

__all__ = [
    "Film",
    "FilmError",
    "FilmLike",
    "film_size",
    "find_films",
    "frame_of",
    "is_film",
    "load",
    "load_mask",
    "preprocess",
    "save_image",
    "save_mask",
]
