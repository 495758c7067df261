"""Telling another system that a film is positive for a finding, without saying whose it is."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

from hilum.errors import HilumError
from hilum.pacs.peer import is_loopback
from hilum.reading.wording import RESEARCH_ONLY, listing
from hilum.service.outbox import WEBHOOK, Queued
from hilum.service.store import NoSuchFilm, Store
from hilum.service.stored_film import StoredFilm
from hilum.vocabulary import PNEUMONIA

_SECONDS = 10


class _NoRedirects(HTTPRedirectHandler):
    """urllib would follow one with a GET, and take its answer for a delivery."""

    def redirect_request(self, *_: object) -> None:
        return None


class Webhook:
    """A `Recipient`. Its address can hold a token, so only the host is ever logged."""

    queue = WEBHOOK
    unwanted: tuple[str, ...] = ()

    def __init__(self, store: Store, url: str) -> None:
        self._store, self._url, self._stopped = store, url, False
        self.name = str(urlsplit(url).hostname)
        self._opener = build_opener(_NoRedirects, ProxyHandler({} if is_loopback(self.name) else None))

    def deliver(self, items: Sequence[Queued]) -> Iterator[tuple[Queued, str | None]]:
        for item in items:
            if not self._stopped:
                yield item, self._call(item.film)

    def interrupt(self) -> None:
        self._stopped = True

    def _call(self, film: int) -> str | None:
        try:
            body = json.dumps(_message(self._store.get(film))).encode()
            request = Request(self._url, body, {"Content-Type": "application/json", "User-Agent": "hilum"})
            self._opener.open(request, timeout=_SECONDS).close()
        except NoSuchFilm:
            return "the film was deleted"
        except HTTPError as answer:
            answer.close()
            return f"status {answer.code}"
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", type(error).__name__)
            raise HilumError(f"The webhook at {self.name} cannot be called: {cause}") from None
        return None


def _message(film: StoredFilm) -> dict[str, Any]:
    """`text` is what chat systems show. `decision` and the fields after it are pneumonia's alone."""
    positive = listing([each.label for each in film.findings if each.decision == "positive"])
    decisions = {each.name: each.decision for each in film.findings}
    return {
        "text": f"hilum: film {film.id} is positive for {positive}. {RESEARCH_ONLY}",
        "film": film.id,
        "received": film.received.isoformat(timespec="seconds"),
        "priority": film.priority,
        "findings": list(map(asdict, film.findings)),
        "decision": decisions.get(PNEUMONIA, None if film.probability is None else "negative"),
        "probability": film.probability,
        "grade": film.grade,
        "appearance": film.appearance,
        "extent": film.extent,
        "involved": film.involved,
    }
