import io

import pytest
from web_phantoms import LESION, open_ward, painted, png

from hilum.service.retention import expire

ward = pytest.fixture(open_ward, name="ward")


def test_retention_keeps_what_is_unread_undelivered_or_unexported_and_health_says_so(ward):
    old, recent, undelivered, reviewed = (ward.admit() for _ in range(4))
    unread = ward.store.add(io.BytesIO(png()))[0].id
    client = ward.client(keep_days=30)
    change = {"version": 0, "rater": "Ada", "marks": {"mask": painted(LESION)}}
    client.put(f"/api/review/worklist/films/{reviewed}", json=change).raise_for_status()
    assert client.get("/health").json() == {"status": "ok"}
    with ward.store.transaction() as connection:
        connection.execute("INSERT INTO outbox (film, kind) VALUES (?, 'report')", (undelivered,))
        connection.execute(
            "UPDATE films SET received = received - iif(id = ?, 29.9, 30.1) * 86400", (recent,)
        )

    assert expire(ward.store, 30) == 1 and not ward.store.folder(old).exists()
    assert {each.id for each in ward.store.worklist().films} == {recent, undelivered, reviewed, unread}
    assert client.get("/health").json()["kept"] == {"undelivered": 1, "unexported_reviews": 1}
    assert "hilum_unsent_results 1.0" in client.get("/metrics").text

    with ward.store.transaction() as connection:
        connection.execute("DELETE FROM outbox")
    assert expire(ward.store, 30) == 1 and not ward.store.folder(undelivered).exists()
