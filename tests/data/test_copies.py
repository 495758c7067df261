import cv2
import numpy as np
import pytest
from audit_phantoms import save, textured
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from hilum.data import read_manifest
from hilum.data.copies import find_copies, fingerprint, linked_groups, match_fingerprints
from hilum.film import load

ALTERATIONS = {
    "unchanged": lambda image: image,
    "shrunk": lambda image: image.resize((160, 160)),
    "squeezed": lambda image: image.resize((512, 300)),
    "cropped": lambda image: image.crop((130, 60, 930, 850)),
    "padded": lambda image: ImageOps.expand(image, (200, 30)),
    "darkened": lambda image: image.point(lambda level: 255 * (level / 255) ** 2),
    "equalised": ImageOps.equalize,
    "mirrored": ImageOps.mirror,
    "negative": ImageOps.invert,
    "tilted": lambda image: image.rotate(4, Image.Resampling.BILINEAR),
    "everything": lambda image: ImageOps.autocontrast(image.crop((50, 90, 960, 940)).resize((299, 256)), 3),
}


def groups(copies):
    return linked_groups((copy.first, copy.second) for copy in copies)


def captioned(pixels):
    for line, words in enumerate(["PORTABLE AP", "SEMI-ERECT L"]):
        cv2.putText(pixels, words, (8, 20 + 22 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 235, 2)
    return pixels


@pytest.fixture(scope="module")
def films(shared):
    return read_manifest(shared / "films" / "films.csv").rows


def test_altered_and_recompressed_copies_are_each_matched_to_their_own_film(films, tmp_path):
    originals = [row.path for row in films if row.source == "rsna"][: 2 * len(ALTERATIONS)]
    copies = [tmp_path / f"{index}.jpg" for index in range(len(originals))]
    for original, copy, alter in zip(originals, copies, 2 * list(ALTERATIONS.values()), strict=True):
        alter(Image.fromarray((load(original).pixels * 255).astype(np.uint8))).save(copy, quality=80)
    found = find_copies(originals + copies)
    assert groups(found) == [[index, index + len(originals)] for index in range(len(originals))]


def test_among_real_films_only_the_two_published_twice_are_copies(films):
    """Nine of the films are one patient's, over time."""
    pairs = [(films[copy.first], films[copy.second]) for copy in find_copies([row.path for row in films])]
    assert [(a.source, b.source, a.patient == b.patient) for a, b in pairs] == [("rsna", "quex", True)] * 2


def test_the_same_anatomy_in_a_slightly_other_posture_is_no_copy(films):
    pixels = load(films[0].path).pixels
    y, x = np.indices(pixels.shape, np.float32)
    breathing = cv2.remap(pixels, x + 8 * np.sin(y / 70), y + 10 * np.sin(x / 90), cv2.INTER_LINEAR)
    shifted = cv2.remap(pixels, x + 8, y + 10, cv2.INTER_LINEAR)
    assert groups(match_fingerprints(list(map(fingerprint, [pixels, breathing, shifted])))) == [[0, 2]]


def test_a_shared_caption_makes_no_copy(tmp_path):
    paths = [save(tmp_path / f"{seed}.png", captioned(textured(seed))) for seed in range(6)]
    assert find_copies(paths) == []


@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((200, 200), np.uint8),
        np.full((1, 1), 90, np.uint8),
        np.tile(np.arange(256, dtype=np.uint8), (200, 1)),
        captioned(np.full((256, 256), 40, np.uint8)),
    ],
    ids=["black", "one pixel", "ramp", "caption"],
)
def test_blank_films_are_copies_of_nothing(pixels, tmp_path):
    assert find_copies([save(tmp_path / name, pixels) for name in ("a.png", "b.png", "c.jpg")]) == []


def test_unreadable_files_keep_the_indices_of_the_rest(tmp_path):
    (tmp_path / "text.png").write_text("not a film")
    a, b = (save(tmp_path / name, textured(0)) for name in ("a.png", "b.jpg"))
    assert groups(find_copies([tmp_path / "gone.png", a, tmp_path / "text.png", b])) == [[1, 3]]
    assert find_copies([]) == find_copies([a]) == []


def test_two_crowds_of_copies_of_one_film_become_one_group():
    random, film = np.random.default_rng(0), textured(0).astype(np.float32) / 255
    crowds = [part + random.normal(0, 0.002, part.shape) for part in [film] * 12 + [film[20:, 15:-10]] * 12]
    found = match_fingerprints([fingerprint(each.astype(np.float32)) for each in crowds])
    assert groups(found) == [list(range(24))]


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12))))
def test_groups_are_the_transitive_closure_of_the_links(links):
    reach = np.zeros((13, 13), bool)
    for a, b in links:
        reach[np.ix_([a, b], [a, b])] = True
    closure = {tuple(np.flatnonzero(row)) for row in np.linalg.matrix_power(reach, 13) if row.any()}
    assert linked_groups(links) == sorted(map(list, closure))
