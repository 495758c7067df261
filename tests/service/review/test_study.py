"""A blinded reader study through the API, from the queue to `hilum evaluate`."""

import io
import json
import re

import pytest
from web_phantoms import BLANK, LESION, painted, png, proposed, reading

from hilum.data import read_manifest
from hilum.evaluation import evaluate, reader_study
from hilum.film import load_mask
from hilum.reading import Reading
from hilum.service.review import ledger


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
    client, digest, hashed = ward.client(blinded=True), ledger.digest, []
    monkeypatch.setattr(ledger, "digest", lambda *parts: hashed.append(parts) or digest(*parts))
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
        rate(client, "Ben", key, [5, 3, 4, 1][seed], mask=painted(half) if seed < 2 else None)
        rate(client, "Cy", key, 5, done=False)

    ratings = ward.unpacked(client.get("/api/study/export").content)
    rows = {(row.label("rater"), row.path.stem): row for row in ratings}
    assert {rater for rater, _ in rows} == {"Ada", "Ben"}
    assert [rows["Ben", film].label("triage") for film in "abcd"] == ["covid", "other", "covid", "normal"]
    assert rows["Ben", "c"].opacity_mask is None  # rated as pneumonia, and not painted
    assert not load_mask(rows["Ben", "d"].opacity_mask).any()

    lines = ward.folder / "readings.jsonl"
    said = {"pneumonia": {"probability": 0.5}, "classes": {"triage": {"covid": 0.5, "normal": 0.5}}}
    lines.write_text("".join(json.dumps({"source": f"{film}.png"} | said) + "\n" for film in "abcd"))
    study = reader_study(
        evaluate(lines, read_manifest(manifest), resamples=0), ratings, target="triage=covid"
    )
    figures = {rater: {name: each.value for name, each in of.items()} for rater, of in study.raters.items()}
    assert (figures["Ada"]["target.auc"], figures["Ben"]["target.auc"]) == (1, 0.75)
    assert (figures["Ada"]["opacity.dice"], figures["Ben"]["opacity.dice"]) == (1, pytest.approx(2 / 3))


def test_a_study_of_the_worklist_exports_each_film_once_and_none_of_its_findings(ward):
    film, client = ward.admit(name="a.png"), ward.client(blinded=True)
    for rater in ("Ada", "Ben"):
        rate(client, rater, film, 4)
    ratings = ward.unpacked(client.get("/api/study/export").content)
    assert [(row.label("name"), row.boxes, row.opacity_mask) for row in ratings] == [
        ("a.png", None, None)
    ] * 2
    assert [path.name for path in ratings.path.parent.glob("*/*")] == [f"{film}.png"]
