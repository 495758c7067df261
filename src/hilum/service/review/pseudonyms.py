"""The names that the patients of stored films have in an export."""

import hmac
import json
from collections.abc import Iterable

from hilum.film.patient import PatientKey, possibly_same
from hilum.service.store import Store


def pseudonyms(store: Store, films: Iterable[int]) -> dict[int, str]:
    """By film. They are the same in every export of one store, and no id can be found from them.

    Films that may be one person's share a name, so that a split keeps them together.
    """
    query = "SELECT id, patient_key FROM films WHERE id IN (SELECT value FROM json_each(?))"
    with store.connection() as connection:
        [secret] = connection.execute("SELECT secret FROM pseudonym_key").fetchone()
        rows = connection.execute(query, (json.dumps([*films]),)).fetchall()
    keys = [PatientKey(*json.loads(key or "[]")) for _, key in rows]
    names: dict[int, str] = {}
    for group in possibly_same(keys).groups:
        ids = sorted(filter(None, (keys[index].lookup for index in group)))
        if ids or len(group) > 1:
            person = ids[0] if ids else f"film {rows[group[0]]['id']}"
            name = f"patient-{hmac.new(secret, person.encode(), 'sha256').hexdigest()[:16]}"
            names |= {rows[index]["id"]: name for index in group}
    return names
