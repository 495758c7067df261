import re

import pytest
from typer.testing import CliRunner
from web_phantoms import PASSWORD, SECRET, png

from hilum import HilumError
from hilum.cli import app as command
from hilum.service.accounts import has_users
from hilum.service.settings import Settings


def users(folder, *words, password=PASSWORD):
    """Run `hilum users`, and give what it printed."""
    arguments = ["users", *words, "--data", str(folder)]
    return CliRunner().invoke(command, arguments, f"{password}\r\n", catch_exceptions=False).output


def sign_in(client, name, password=PASSWORD):
    return client.post("/api/login", json={"name": name, "password": password}).status_code


def test_a_user_who_is_added_to_a_running_server_ends_its_openness_and_can_sign_in(ward):
    client = ward.client()
    assert client.get("/api/session").json()["role"] == "admin"
    assert "no admin yet" in users(ward.store.root, "add", "Ada Lü", "--role", "reader")
    assert client.get("/api/films").status_code == 401
    assert client.get("/api/films", headers={"Authorization": "Bearer "}).status_code == 401
    assert client.post("/api/login", json={"secret": ""}).status_code == 401
    assert (sign_in(client, "Ada Lü", "wrong"), sign_in(client, "Nobody", "")) == (401, 401)
    assert sign_in(client, " ADA  LU\u0308") == 204
    session = client.get("/api/session").json()
    assert (session["user"], session["role"]) == ("Ada Lü", "reader")
    stored = b"".join(path.read_bytes() for path in ward.store.root.glob("*.*"))
    assert b"$argon2id$" in stored and PASSWORD.encode() not in stored


@pytest.mark.parametrize("change", [("remove", "ada"), ("role", "ada", "rater"), ("password", "ada")])
def test_a_change_to_an_account_ends_its_sessions_and_no_others(ward, change):
    ward.enrol(Ada="admin", Ben="reader")
    app = ward.app()
    ada, ben = ward.client_of("Ada", app), ward.client_of("Ben", app)
    users(ward.store.root, *change, password="another password")
    assert (ada.get("/api/films").status_code, ben.get("/api/films").status_code) == (401, 200)


@pytest.mark.parametrize(
    ("words", "password", "cause"),
    [
        (("add", "ADA"), PASSWORD, "already a user Ada"),
        (("add", "Ben"), "short", "at least 8"),
        (("add", "=1+1"), PASSWORD, "letters, digits"),
        (("add", "Model"), PASSWORD, "cannot be called"),
        (("remove", "Ben"), PASSWORD, "no user Ben; there are Ada"),
    ],
)
def test_a_mistake_with_a_user_is_named_and_changes_nothing(ward, words, password, cause):
    ward.enrol(Ada="admin")
    with pytest.raises(HilumError, match=cause):
        users(ward.store.root, *words, password=password)
    assert users(ward.store.root, "list").split() == ["admin", "Ada"]


def test_users_can_be_added_before_the_first_start_and_stand_in_for_the_secret(tmp_path):
    with pytest.raises(HilumError, match="not the data folder"):
        users(tmp_path / "data", "list")
    assert not has_users(tmp_path / "data") and not (tmp_path / "data").exists()
    users(tmp_path / "data", "add", "Ada", "--role", "admin")
    assert Settings(data=tmp_path / "data", host_names=("hilum.test",)).exposed
    assert (tmp_path / "data").stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "data").iterdir()} == {0o600}


def test_a_server_that_others_can_reach_stays_closed_without_its_last_user(ward):
    ward.enrol(Ada="admin")
    client = ward.client(host_names=("hilum.test",))
    users(ward.store.root, "remove", "Ada")
    assert client.get("/api/films").status_code == 401


def test_each_role_has_its_own_routes_and_the_secret_has_all(ward):
    ward.enrol(Ada="admin", Ben="reader", Cy="rater")
    app = ward.app(secret=SECRET)
    routes = [(method, path) for path, methods in app.openapi()["paths"].items() for method in methods]
    routes = [each for each in routes if not re.search("health|session|log(in|out)|study", each[1])]

    def refused(client, **headers):
        answers = {
            each: client.request(each[0], re.sub(r"\{\w+\}", "1", each[1]), headers=headers)
            for each in routes
        }
        return {route for route, answer in answers.items() if answer.status_code in (401, 403)}

    assert refused(ward.client_of("Cy", app)) == set(routes)
    of_reader = refused(ward.client_of("Ben", app))
    assert of_reader >= {("delete", "/api/films/{film}"), ("get", "/metrics")}
    assert not {route for route in of_reader if "/films" in route[1] and route[0] != "delete"}
    assert not refused(ward.client_of("Ada", app))
    assert not refused(ward.client(secret=SECRET), Authorization=f"Bearer {SECRET}")


def test_guessing_a_password_is_stopped_and_signing_in_is_not(ward):
    ward.enrol(Ada="admin")
    client = ward.client()
    assert {sign_in(client, "Ada") for _ in range(12)} == {204}
    assert [sign_in(client, "Ada", str(guess)) for guess in range(11)] == [401] * 10 + [429]


def test_the_access_log_says_who_added_opened_changed_and_deleted_which_film(ward):
    ward.enrol(**{"Ada L": "admin", "Ben": "reader"})
    app = ward.app()
    ada, ben = ward.client_of("Ada L", app), ward.client_of("Ben", app)
    ben.post("/api/films", content=png())
    ben.get("/api/films/1/pixels")
    ben.patch("/api/films/1", json={"done": True})
    ada.delete("/api/films/1")
    sign_in(ben, "my password, typed in the wrong field")
    lines = [line.split() for line in (ward.store.root / "access.log").read_text().splitlines()]
    assert [(line[2], *line[6:]) for line in lines] == [
        ("POST", "Ada%20L"),
        ("POST", "Ben"),
        *((method, "Ben", "film=1") for method in ("POST", "GET", "PATCH")),
        ("DELETE", "Ada%20L", "film=1"),
        ("POST", "-"),
    ]
