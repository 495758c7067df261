"""The strip of words below an overlay."""

from collections.abc import Mapping
from functools import cache, lru_cache

from PIL import Image, ImageDraw, ImageFont

from hilum.reading import wording
from hilum.reading.colours import Colour, colour
from hilum.reading.priority import outcome
from hilum.reading.reading import Reading

WHITE, _GREY = (255, 255, 255), (175, 182, 190)
_PRIORITIES: dict[str | None, Colour] = {"urgent": (255, 120, 110), "abnormal": (255, 205, 90)}
_MOST_FINDINGS = 4  # in the heading; the line below it names them all

_Phrases = tuple[tuple[str, Colour], ...]
"""Pieces of text, each with its colour. A line may break between any two."""


def caption_strip(reading: Reading, legend: Mapping[str, str], width: int, em: int) -> Image.Image:
    """The priority, what was found or looked for, and the notice. The `legend` gives what is in colour."""
    priority = f"{wording.priority_label(reading)}: " if reading.priority else ""
    heading = _words(priority, _PRIORITIES.get(reading.priority, WHITE))
    heading += _words(wording.headline(reading, _MOST_FINDINGS), WHITE)
    names = {name: wording.with_probability(reading, name) for name in wording.shown_findings(reading)}
    names |= {name: label for name, label in legend.items() if name not in names}
    key = tuple((f"{text}    ", colour(name) if name in legend else WHITE) for name, text in names.items())
    looked_for = wording.looked_for(map(reading.spec, reading.decided())) * (outcome(reading) == "negative")
    notes = [wording.ratio(reading), "hilum: for research only, not for patient care"]
    small = round(0.75 * em)
    paragraphs = [
        (heading, em),
        (_words(looked_for, WHITE), small),
        (key, small),
        *((_words(note, _GREY), small) for note in notes),
    ]
    blocks = [_paragraph(phrases, size, width - em) for phrases, size in paragraphs if phrases]
    strip, top = Image.new("RGB", (width, sum(block.height for block in blocks) + em // 2)), em // 4
    for block in blocks:
        strip.paste(block, (em // 2, top))
        top += block.height
    return strip


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _words(text: str, rgb: Colour) -> _Phrases:
    return tuple((f"{word} ", rgb) for word in text.split())


@lru_cache(32)  # most paragraphs are the same from film to film, and lettering is slow
def _paragraph(phrases: _Phrases, size: int, width: int) -> Image.Image:
    placed, x, row = [], 0.0, 0
    for text, rgb in phrases:
        if x and x + font(size).getlength(text.rstrip()) > width:
            x, row = 0, row + 1
        placed.append((x, row, text, rgb))
        x += font(size).getlength(text)
    tall = round(1.4 * size)
    pen = ImageDraw.Draw(block := Image.new("RGB", (width, (row + 1) * tall)))
    for x, row, text, rgb in placed:
        pen.text((x, (row + 0.5) * tall), text, rgb, font(size), anchor="lm")
    return block
