import asyncio
import re
import time

import pytest
from web_phantoms import SECRET, png

from hilum.pacs.peer import Peer

BEARER = {"Authorization": f"Bearer {SECRET}"}


@pytest.mark.parametrize("blinded", [False, True])
def test_with_a_secret_every_route_but_health_and_login_needs_it(ward, blinded):
    client = ward.client(secret=SECRET, blinded=blinded)
    open_to_all = {
        path
        for path, methods in client.app.openapi()["paths"].items()
        for method in methods
        if client.request(method, re.sub(r"\{\w+\}", "1", path)).status_code != 401
    }
    assert open_to_all == {"/health", "/api/session", "/api/login"}
    assert client.get("/metrics", headers=BEARER).status_code == 200
    assert client.get("/metrics", headers={"Authorization": "Bearer nearly"}).status_code == 401


def test_a_login_gives_a_guarded_cookie_that_ends_with_logout_or_the_shift(ward, monkeypatch):
    client = ward.client(secret=SECRET)
    assert client.post("/api/login", json={"secret": "wröng"}).status_code == 401
    cookie = client.post("/api/login", json={"secret": SECRET}).headers["set-cookie"]
    assert {"httponly", "samesite=strict"} <= set(cookie.lower().split("; "))
    assert client.get("/api/films").status_code == 200
    client.post("/api/logout")
    assert client.get("/api/films", headers={"Cookie": cookie.split(";")[0]}).status_code == 401

    cookie = client.post("/api/login", json={"secret": SECRET}).headers["set-cookie"]
    tomorrow = time.time() + 13 * 3600
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert client.get("/api/films", headers={"Cookie": cookie.split(";")[0]}).status_code == 401


def test_behind_a_tls_proxy_the_cookie_is_secure(ward):
    client = ward.client(secret=SECRET, host_names=("hilum.test",))
    headers = {"Host": "hilum.test", "Origin": "https://hilum.test"}
    assert (
        "Secure" in client.post("/api/login", json={"secret": SECRET}, headers=headers).headers["set-cookie"]
    )


def test_guessing_is_stopped_after_ten_tries_for_a_minute(ward, monkeypatch):
    client, now = ward.client(secret=SECRET), time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    statuses = [client.post("/api/login", json={"secret": str(guess)}).status_code for guess in range(11)]
    assert statuses == [401] * 10 + [429]
    assert client.get("/api/films", headers=BEARER).status_code == 429
    now += 61
    assert client.get("/api/films", headers=BEARER).status_code == 200


def test_only_the_servers_own_names_and_bare_addresses_are_answered(ward):
    client = ward.client(host="0.0.0.0", secret=SECRET, callers=(Peer("PACS"),), host_names=("hilum.test",))
    own = ["localhost:8420", "127.0.0.1", "[::1]:8420", "192.0.2.7:8420", "HILUM.test:8420"]
    foreign = ["other.test", "localhost.other.test", "127.0.0.1.other.test:8420", "localhost:x", "[", ""]
    statuses = [client.get("/health", headers={"Host": host}).status_code for host in own + foreign]
    assert statuses == [200] * len(own) + [421] * len(foreign)


def test_another_site_can_link_to_the_page_and_do_nothing_else(ward):
    film, client = ward.admit(), ward.client()
    for headers in (
        {"Origin": "http://other.test"},
        {"Origin": "http://127.0.0.1:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert client.post("/api/films", content=png(), headers=headers).status_code == 403
        assert client.delete(f"/api/films/{film}", headers=headers).status_code == 403
        assert client.get(f"/api/films/{film}/thumbnail.jpg", headers=headers).status_code == 403
    assert ward.store.worklist().total == 1
    assert client.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200
    assert client.delete(f"/api/films/{film}", headers={"Origin": "http://127.0.0.1:8420"}).status_code == 204


def test_every_answer_forbids_frames_foreign_code_and_caching(ward):
    client = ward.client(secret=SECRET)
    for answer in (client.get("/"), client.get("/api/films"), client.get("/api/films", headers=BEARER)):
        policy = set(answer.headers["Content-Security-Policy"].split("; "))
        assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= policy
        assert (answer.headers["Cache-Control"], answer.headers["X-Content-Type-Options"]) == (
            "no-store",
            "nosniff",
        )


def endless_upload(app, *headers):
    """The status that an upload without end gets, and the megabytes that were taken of it."""
    taken, messages = 0, []

    async def receive():
        nonlocal taken
        taken += 1
        return {"type": "http.request", "body": bytes(1_000_000), "more_body": True}

    async def send(message):
        messages.append(message)

    scope = {"type": "http", "method": "POST", "path": "/api/films", "query_string": b""}
    asyncio.run(app(scope | {"headers": [(b"host", b"localhost"), *headers]}, receive, send))
    return messages[0]["status"], taken


def test_an_upload_over_200_mb_is_refused_before_any_of_it_is_read(ward):
    assert endless_upload(ward.app(), (b"content-length", b"200000001")) == (413, 0)


def test_an_upload_that_states_no_length_is_cut_off_at_the_limit(ward):
    assert endless_upload(ward.app(max_upload=12_000_000)) == (413, 13)
    assert not list(ward.store.incoming.iterdir())
