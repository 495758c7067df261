"""A blinded reader study through the API, from the queue to `hilum evaluate`."""

import io
import json
import re

import pytest
from web_phantoms import BLANK, LESION, painted, png, proposed, reading

from hilum.data import Row, read_manifest, write_manifest
from hilum.evaluation import evaluate, reader_study
from hilum.film import load_mask
from hilum.reading import Reading
from hilum.service.review import saved


def queue(client, rater):
    return [film["key"] for film in client.get("/api/study/films", params={"rater": rater}).json()["films"]]


def rate(client, rater, key, rating, done=True, mask=None):
    change = {"version": 0, "rater": rater, "marks": {"rating": rating, "mask": mask, "done": done}}
    return client.put(f"/api/study/films/{key}", params={"rater": rater}, json=change)


def seed_of(client, key):
    """Which of the phantom's films this is, by its pixels alone."""
    return client.get(f"/api/study/films/{key}/pixels?rater=A").content[2] - 1


def everything(client, key):
    """The answer of every route that can be read, bar the figures of the process and its requests."""
    paths = [path for path, methods in client.app.openapi()["paths"].items() if "get" in methods]
    answers = {path: client.get(path.format(key=key), params={"rater": "A"}).content for path in paths}
    answers["/metrics"] = set(re.findall(rb"^hilum_(?!http)\w+", answers["/metrics"], re.M))
    return answers


def test_no_answer_of_a_blinded_server_depends_on_what_the_model_found(ward):
    films = [ward.store.add(io.BytesIO(png(seed)), name="covid.png")[0].id for seed in range(6)]
    client = ward.client(blinded=True)
    unread = everything(client, films[0])
    ward.report(films[0], reading(corrections=("turned 180°",)))
    ward.report(films[1], reading("negative"))
    ward.report(films[2], Reading(source="film", status="unsuitable", reason="lateral"))
    assert everything(client, films[0]) == unread
    assert unread["/metrics"] == {b"hilum_disk_free_bytes"}
    assert b"covid" not in unread["/api/study/films"] + unread["/api/study/films/{key}"]
    for path in ("films", f"films/{films[0]}", f"films/{films[0]}/heat.png", "review/worklist/films"):
        assert client.get(f"/api/{path}").status_code == 404


def test_nothing_in_a_manifest_but_its_films_reaches_a_rater(ward):
    names = [f"covid_{number}" for number in range(6)]
    bare = ward.client(blinded=True, review=ward.manifest(**{name: {} for name in names}))
    cells = {"boxes": [proposed()], "mask": [LESION], "triage": "covid", "annotation_note": "weak"}
    full = {name: cells | {"review_priority": number} for number, name in enumerate(names)}
    labelled = ward.client(blinded=True, review=ward.manifest(**full))
    key = queue(bare, "A")[0]
    answers = everything(labelled, key)
    assert answers == everything(bare, key)
    assert b"covid_" not in answers["/api/study/films"] + answers["/api/study/films/{key}"]


def test_each_rater_has_their_own_lasting_order_and_sees_only_their_own_marks(ward):
    client = ward.client(blinded=True, review=ward.manifest(**{name: {} for name in "abcdefgh"}))
    order = queue(client, "Ada")
    assert order == queue(client, " ada") != queue(client, "Ben")
    assert sorted(order) == sorted(queue(client, "Ben"))
    rate(client, "Ada", order[0], 5, mask=painted(LESION))
    ada, ben = (client.get(f"/api/study/films/{order[0]}?rater={name}").json() for name in ("Ada", "Ben"))
    assert ada["marks"]["rating"] == 5
    assert (ben["marks"]["rating"], ben["marks"]["mask"], ben["rater"]) == (None, None, None)


def test_a_raters_order_is_shuffled_anew_only_when_a_film_comes_or_goes(ward, monkeypatch):
    client, digest, hashed = ward.client(blinded=True), saved.digest, []
    monkeypatch.setattr(saved, "digest", lambda *parts: hashed.append(parts) or digest(*parts))
    for _ in range(4):
        ward.admit()
    order = queue(client, "Ada")
    assert order == sorted("1234", key=lambda key: digest("ada", key))
    rate(client, "Ada", order[0], 1)
    assert client.get(f"/api/study/films/{order[2]}/place?rater=Ada").json()["next"] == order[3]
    assert len(hashed) == 4

    ward.store.delete(1), ward.admit()
    assert sorted(queue(client, "Ada")) == list("2345")
    ward.report(2, Reading(source="film", status="error", reason="damaged"))
    assert sorted(queue(client, "Ada")) == list("345")
    ward.store.delete(3)
    assert sorted(queue(client, "Ada")) == list("45")


@pytest.mark.parametrize(
    ("rater", "rating", "cause"), [("A", None, "rating"), ("A", 6, "rating"), ("Model", 1, "called")]
)
def test_what_evaluate_would_refuse_is_refused_at_once(ward, rater, rating, cause):
    answer = rate(ward.client(blinded=True), rater, ward.admit(), rating)
    assert answer.status_code == 422
    assert cause in answer.json()["detail"]


def test_the_export_is_a_reader_study_for_evaluate(ward):
    sick = {"triage": "covid", "pneumonia": 1, "mask": [LESION]}
    well = {"triage": "normal", "pneumonia": 0}
    manifest = ward.manifest(a=sick, b=sick, c=well, d=well)
    client = ward.client(blinded=True, review=manifest)
    half = (60, 150, 100, 230)
    for key in queue(client, "Ada"):
        seed = seed_of(client, key)
        rate(client, "Ada", key, [5, 4, 2, 1][seed], mask=painted(LESION) if seed < 2 else BLANK)
        rate(client, "Ben", key, [5, 3, 4, 1][seed], mask=painted(half) if seed != 2 else None)
        rate(client, "Cy", key, 5, done=False)

    ratings = ward.unpacked(client.get("/api/study/export").content)
    rows = {(row.label("rater"), row.path.stem): row for row in ratings}
    assert {rater for rater, _ in rows} == {"Ada", "Ben"}
    assert [rows["Ben", film].label("triage") for film in "abcd"] == ["covid", "other", "covid", "normal"]
    assert rows["Ben", "c"].opacity_mask is None  # rated as pneumonia, and not painted
    assert not load_mask(rows["Ben", "d"].opacity_mask).any()  # painted, and rated as clear

    lines = ward.folder / "readings.jsonl"
    said = {"pneumonia": {"probability": 0.5}, "classes": {"triage": {"covid": 0.5, "normal": 0.5}}}
    lines.write_text("".join(json.dumps({"source": f"{film}.png"} | said) + "\n" for film in "abcd"))
    study = reader_study(
        evaluate(lines, read_manifest(manifest), resamples=0), ratings, target="triage=covid"
    )
    figures = {rater: {name: each.value for name, each in of.items()} for rater, of in study.raters.items()}
    assert (figures["Ada"]["target.auc"], figures["Ben"]["target.auc"]) == (1, 0.75)
    assert (figures["Ada"]["opacity.dice"], figures["Ben"]["opacity.dice"]) == (1, pytest.approx(2 / 3))


def test_a_study_of_stored_films_names_no_upload_and_is_still_matched_to_the_truth(ward):
    for seed, name in enumerate(["Quill.png", "Reed.png"]):
        (ward.folder / name).write_bytes(png(seed))
        ward.report(ward.store.add(io.BytesIO(png(seed)), name=name)[0].id, reading())
    client = ward.client(blinded=True)
    for rater, ratings in (("Ada", (4, 1)), ("NA", (1, 4))):
        for film, rating in enumerate(ratings, 1):
            rate(client, rater, film, rating)
    archive = client.get("/api/study/export").content
    ratings = ward.unpacked(archive)
    assert (b"Quill" in archive, {row.boxes for row in ratings}) == (False, {None})
    assert sorted(path.name for path in ratings.path.parent.glob("films/*")) == ["1.png", "2.png"]

    truth, lines = ward.folder / "truth.csv", ward.folder / "readings.jsonl"
    write_manifest(
        truth, [Row.of(ward.folder / "Quill.png", pneumonia=1), Row.of(ward.folder / "Reed.png", pneumonia=0)]
    )
    said = {"pneumonia": {"probability": 0.5}}
    lines.write_text(
        "".join(json.dumps({"source": f"{name}.png"} | said) + "\n" for name in ("Quill", "Reed"))
    )
    raters = reader_study(evaluate(lines, read_manifest(truth), resamples=0), ratings).raters
    assert (raters["Ada"]["target.auc"].value, raters["NA (rater)"]["target.auc"].value) == (1, 0)


def test_a_rater_has_only_their_own_study_and_only_the_organiser_has_its_progress_and_export(ward):
    film, _, app = ward.admit(), ward.admit(), ward.app(blinded=True)
    ward.enrol(Olga="admin", Rex="reader", Ada="rater", Ben="rater")
    olga, rex, ada = (ward.client_of(name, app) for name in ("Olga", "Rex", "Ada"))
    rate(ada, "ada", film, 4).raise_for_status()
    assert ada.get(f"/api/study/films/{film}").json()["rater"] == "Ada"
    for client in (ada, rex):
        for path in (
            "export",
            "progress",
            "rater?rater=Ben",
            "films?rater=Ben",
            f"films/{film}/versions?rater=Ben",
        ):
            assert client.get(f"/api/study/{path}").status_code == 403
        assert client.post("/api/study/reopen", json={"rater": "Ada"}).status_code == 403
    progress = olga.get("/api/study/progress").json()
    assert [(each["name"], each["done"]) for each in progress["raters"]] == [("Ada", 1), ("Ben", 0)]
    assert len(ward.unpacked(olga.get("/api/study/export").content)) == 1


def test_answers_are_final_after_the_last_film_unless_undone_at_once_or_reopened(ward, monkeypatch):
    def change(film, rating, done):
        version = client.get(f"/api/study/films/{film}?rater=Ada").json()["version"]
        body = {"version": version, "marks": {"rating": rating, "done": done}}
        return client.put(f"/api/study/films/{film}?rater=Ada", json=body).status_code

    first, last, client = ward.admit(), ward.admit(), ward.client(blinded=True)
    assert [change(first, 1, True), change(first, 2, True), change(last, 3, True)] == [200] * 3
    assert [change(first, 5, True), change(last, 5, True), change(last, 5, False)] == [403] * 3
    assert [change(last, 3, False), change(first, 5, True), change(last, 3, True)] == [200] * 3
    monkeypatch.setattr(saved, "UNDO_SECONDS", -1)
    assert (change(last, 3, False), client.get("/api/study/films?rater=Ada").json()["final"]) == (403, True)
    late = ward.admit()
    assert [change(first, 1, True), change(late, 1, True)] == [403, 200]
    client.post("/api/study/reopen", json={"rater": "Ada"}).raise_for_status()
    assert [change(first, 1, True), change(late, 1, True), change(first, 2, True)] == [200, 200, 403]


def test_a_name_that_is_typed_a_little_differently_goes_on_with_the_same_study(ward):
    first, second, client = ward.admit(), ward.admit(), ward.client(blinded=True)
    rate(client, "Zoë O'Neil", first, 4)
    rate(client, "zoe  o neil.", second, 4).raise_for_status()
    assert [row.label("rater") for row in ward.unpacked(client.get("/api/study/export").content)] == [
        "Zoë O'Neil"
    ] * 2
    for typed, alike in {"Zoe ONiel": 1, "Zoë": 1, "Z.O.N.": 1, "Ben": 0, "ZOE ONEIL": 0}.items():
        assert len(client.get("/api/study/rater", params={"rater": typed}).json()["alike"]) == alike, typed


def test_only_a_film_that_cannot_be_opened_is_set_aside_and_only_the_organiser_learns_its_name(ward):
    manifest = ward.manifest(good={}, covid={})
    (ward.folder / "set/covid.png").unlink()
    client = ward.client(blinded=True, review=manifest)
    listed = client.get("/api/study/films?rater=Ada")
    good, missing = listed.json()["next_open"], listed.json()["unusable"][0]["key"]
    assert "covid" not in listed.text + client.get(f"/api/study/films/{missing}?rater=Ada").text
    aside = [
        client.put(f"/api/study/films/{key}/aside?rater=Ada", json={"aside": True}) for key in (good, missing)
    ]
    assert [each.status_code for each in aside] == [422, 200]
    rate(client, "Ada", good, 1)
    progress = client.get("/api/study/progress").json()
    assert ([*progress["unusable"]], progress["raters"][0]["final"]) == (["covid.png"], True)
