"""The forms in which a film can be given: a path, bytes, an open file, an image, a Dataset or an array."""

import copy
import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Protocol, TypeAlias, Union

import numpy as np

from hilum.film.arrays import as_array, channels_last
from hilum.film.film import Film, FilmError, UnclearInputError
from hilum.film.formats.samples import upright

if TYPE_CHECKING:
    from PIL.Image import Image
    from pydicom import Dataset


class _Array(Protocol):
    def __array__(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Source:
    """A film that is not decoded yet, and that its caller can no longer close or change.

    `content` is an error if the film could not even be taken. `may_be_transposed` says that rows and columns
    were put in the order that is the more likely.
    """

    name: str
    content: Union[Path, bytes, np.ndarray, "Dataset", Film, FilmError]
    may_be_transposed: bool = False


FilmLike: TypeAlias = Union[
    str, os.PathLike[str], bytes, bytearray, memoryview, IO[bytes], "Image", "Dataset", _Array, Film, Source
]

_FORMS = "a path, bytes, an open binary file, a PIL image, a pydicom Dataset, or an array or tensor"


def source_of(film: Any) -> Source:
    """Raises `UnclearInputError` for what is not one film in any form."""
    if isinstance(film, Source):
        return film
    if isinstance(film, Film):
        return Source(film.source, film)
    if isinstance(film, str | os.PathLike):
        return Source(os.fsdecode(film), Path(os.fsdecode(film)))
    if isinstance(film, bytes | bytearray | memoryview):
        return Source("", bytes(film))
    if _is_a(film, "pydicom", "Dataset"):
        return Source(_name(film, "filename"), copy.deepcopy(film))
    if _is_a(film, "PIL.Image", "Image"):
        return Source(_name(film, "filename"), _image_samples(film))
    if hasattr(film, "__array__"):
        return _array(film)
    if hasattr(film, "read"):
        return Source(_name(film, "name"), _content(film))
    advice = ". Pass several films to read_many" if isinstance(film, Iterable) else ""
    raise UnclearInputError(f"a film is {_FORMS}, not {type(film).__name__}{advice}")


def sources_of(films: Iterable[FilmLike]) -> Iterator[Source]:
    """Each film. One that has no name is named by its place, from 0."""
    if _is_one_film(films):
        raise UnclearInputError(
            "read_many takes a list of films, such as Path(folder).rglob('*.dcm'), or an array with a film "
            "in each place of its first axis; pass one film to read"
        )
    named = enumerate(map(source_of, films))
    return (source if source.name else replace(source, name=str(place)) for place, source in named)


def _is_one_film(films: Any) -> bool:
    if hasattr(films, "shape"):  # or a column of paths
        dimensions, is_numbers = (
            len(films.shape),
            getattr(getattr(films, "dtype", None), "kind", "f") in "biuf",
        )
        return is_numbers and (dimensions < 3 or (dimensions == 3 and films.shape[2] <= 4))
    is_file = isinstance(films, str | bytes | bytearray | memoryview | io.IOBase)
    return is_file or _is_a(films, "pydicom", "Dataset") or not isinstance(films, Iterable)


def _is_a(value: object, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the caller has not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _name(holder: object, attribute: str) -> str:
    name = getattr(holder, attribute, None)
    return os.fsdecode(name) if isinstance(name, str | os.PathLike) else ""


def _content(file: Any) -> bytes | FilmError:
    """The whole of an open file, which is left where it stood."""
    if isinstance(file, io.TextIOBase):
        raise UnclearInputError("the file is open as text; open it with mode 'rb', or pass its path")
    if getattr(file, "closed", False):
        raise UnclearInputError("the file is already closed; pass it while it is open, or pass its path")
    try:
        if not (hasattr(file, "seekable") and file.seekable()):
            return bytes(file.read())
        place = file.tell()
        file.seek(0)
        content = bytes(file.read())
        file.seek(place)
    except OSError as error:
        return FilmError(f"the open file cannot be read: {error.strerror or error}")
    return content


def _image_samples(image: "Image") -> np.ndarray | FilmError:
    from hilum.film.formats.pillow import orientation, samples

    try:
        values = samples(image)  # first, because Pillow turns a TIFF as it decodes it
    except Exception:  # each of Pillow's decoders has errors of its own
        return FilmError("the image's file is damaged, cut short or already closed")
    return upright(values.astype(values.dtype.newbyteorder("="), copy=False), orientation(image))


def _array(array: Any) -> Source:
    """MONAI's LoadImage swaps a file's rows and columns by default, and notes the file's name in `meta`."""
    samples = np.array(channels_last(as_array(array)))
    meta = getattr(array, "meta", None)
    if not (isinstance(meta, Mapping) and meta.get("filename_or_obj")):
        return Source("", samples)
    name = str(np.ravel(meta["filename_or_obj"])[0])  # a batch of one has a list
    height, width = (int(meta.get(side, 0)) for side in ("height", "width"))
    shape_tells = height != width and sorted(samples.shape[:2]) == sorted((height, width))
    is_swapped = len(samples) == width if shape_tells else not name.endswith((".npy", ".npz"))
    return Source(name, samples.swapaxes(0, 1) if is_swapped else samples, may_be_transposed=not shape_tells)
