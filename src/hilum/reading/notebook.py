"""One reading as a notebook shows it."""

from base64 import b64encode
from html import escape

from hilum.reading import wording
from hilum.reading.overlay import overlay_png
from hilum.reading.reading import Reading


def notebook_html(reading: Reading) -> str:
    shown = reading.without_faint_lesions()
    text = f"<p><b>{escape(wording.verdict(shown).capitalize())}.</b> {escape(wording.findings(shown))}</p>"
    if shown.film is None:
        return text
    picture = b64encode(overlay_png(shown)).decode()
    return f'<img src="data:image/png;base64,{picture}" width="480" alt="The film and its findings">{text}'
