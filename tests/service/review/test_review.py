"""Review through the API, from the queue to the saved marks."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from review_phantoms import MANIFEST, WORKLIST, drawn, keys, save
from web_phantoms import LESION, painted, png, proposed, reading

from hilum.data import read_manifest, write_manifest
from hilum.errors import HilumError
from hilum.reading import Reading
from hilum.service.review import claims
from hilum.service.store import Store

MINE = drawn(kind="ggo")


def test_the_highest_priority_comes_first_and_films_without_one_last(ward):
    manifest = ward.manifest(a={}, b={"review_priority": "0,2"}, c={"review_priority": 0.9}, d={})
    assert list(keys(ward.client(review=manifest))) == ["c", "b", "a", "d"]


def test_a_manifest_that_cannot_be_reviewed_stops_the_start(ward):
    with pytest.raises(HilumError, match="row 2, column review_priority"):
        ward.app(review=ward.manifest(a={"review_priority": "high"}))
    with pytest.raises(HilumError, match="no film"):
        ward.app(review=ward.manifest())


def test_a_film_opens_with_what_is_proposed_for_it(ward):
    cells = {"boxes": [proposed(kind="nodule")], "mask": [LESION], "mask_origin": "transferred"}
    client = ward.client(review=ward.manifest(a=cells | {"annotation_note": "a weak box"}))
    opened = client.get(f"{MANIFEST}/films/{keys(client)['a']}").json()
    [box] = opened["marks"]["boxes"]
    assert (tuple(box["box"]), box["origin"], box["score"]) == (LESION, "model", 0.82)
    assert (opened["proposal"], opened["proposal_origin"]) == (painted(LESION), "transferred")
    assert (opened["version"], opened["marks"]["mask"], opened["note"]) == (0, None, "a weak box")
    assert {"ggo", "consolidation", "nodule"} <= set(opened["choices"])


def test_the_next_open_film_skips_those_done_and_goes_round(ward):
    client = ward.client(review=ward.manifest(a={}, b={}, c={}))
    key = keys(client)
    save(client, key["c"], done=True)
    place = client.get(f"{MANIFEST}/films/{key['b']}/place").json()
    assert (place["previous"], place["next"], place["next_open"]) == (key["a"], key["c"], key["a"])


def test_the_worklists_queue_and_places_follow_urgency_and_leave_out_unread_films(ward):
    found = [reading("negative", 0), reading(involved=0.1), reading(involved=0.8), reading(involved=0.1)]
    clear, mild, grave, also_mild, failed = map(ward.admit, [*found, reading()])
    order, client = [str(each) for each in (grave, mild, also_mild, clear)], ward.client()
    for film in (grave, also_mild, failed):
        save(client, film, base=WORKLIST, done=True)
    ward.report(failed, Reading(source="film", status="error", reason="damaged"))

    places = [client.get(f"{WORKLIST}/films/{key}/place").json() for key in order]
    assert [(each["number"], each["total"], each["done"]) for each in places] == [
        (n, 4, 2) for n in (1, 2, 3, 4)
    ]
    assert [each["previous"] for each in places] == [None, *order[:-1]]
    assert [each["next"] for each in places] == [*order[1:], None]
    assert [int(each["next_open"]) for each in places] == [mild, clear, clear, mild]
    for key in (failed, 99, "x", "01", "9" * 30):
        assert client.get(f"{WORKLIST}/films/{key}/place").status_code == 404
    queue = client.get(f"{WORKLIST}/films?offset=1&limit=2").json()
    assert [film["key"] for film in queue.pop("films")] == order[1:3]
    assert queue == {"total": 4, "begun": 2, "done": 2, "next_open": order[1]}
    assert client.get(f"{WORKLIST}/films?offset={10**30}").json()["films"] == []


def test_a_reviewed_film_is_exported_while_it_waits_to_be_read_again(ward):
    film, client = ward.admit(), ward.client()
    save(client, film, base=WORKLIST, boxes=[MINE], done=True)
    with ward.store.path(film).open("rb") as again:
        assert ward.store.add(again, answer=True)[0].outcome == "waiting"
    [row] = ward.unpacked(client.get(f"{WORKLIST}/export").raise_for_status().content)
    assert row.boxes[0].rater == "Ada"


def test_a_save_over_a_version_that_was_not_seen_is_refused_and_names_the_other(ward):
    client = ward.client(review=ward.manifest(a={}))
    key = keys(client)["a"]
    assert save(client, key, boxes=[MINE]).json() == {"version": 1}
    late = save(client, key, rater="Ben", boxes=[])
    assert late.status_code == 409
    assert "Ada" in late.json()["detail"]
    assert len(client.get(f"{MANIFEST}/films/{key}").json()["marks"]["boxes"]) == 1
    assert save(client, key, 1, "Ben", boxes=[]).json() == {"version": 2}


def test_of_many_who_save_at_once_one_succeeds(ward):
    with ward.client(review=ward.manifest(a={})) as client, ThreadPoolExecutor(6) as pool:
        key = keys(client)["a"]
        answers = list(pool.map(lambda name: save(client, key, rater=name, boxes=[]), "abcdef"))
    assert sorted(answer.status_code for answer in answers) == [200] + [409] * 5


def test_a_save_that_is_sent_twice_is_no_conflict(ward):
    client = ward.client(review=ward.manifest(a={}))
    assert [save(client, keys(client)["a"], boxes=[MINE]).json() for _ in "12"] == [{"version": 1}] * 2


def test_bad_marks_are_refused_with_the_cause(ward):
    client = ward.client(review=ward.manifest(a={}))
    key = keys(client)["a"]
    for marks, cause in [
        ({"boxes": [MINE | {"box": [9, 9, 1, 1]}]}, "has an area"),
        ({"mask": {"width": 2, "height": 2, "runs": [4]}}, "400 × 300"),
        ({"rater": " "}, "rater"),
    ]:
        answer = save(client, key, **marks)
        assert answer.status_code == 422
        assert cause in answer.json()["detail"]
    assert client.get(f"{MANIFEST}/films/{key}").json()["version"] == 0


def test_reviews_outlast_a_restart_and_a_reordered_manifest(ward):
    manifest = ward.manifest(a={}, b={})
    client = ward.client(review=manifest)
    save(client, keys(client)["a"], boxes=[MINE], done=True)
    write_manifest(manifest, read_manifest(manifest).rows[::-1])
    ward.store.close()
    with Store(ward.store.root) as ward.store:
        films = ward.client(review=manifest).get(f"{MANIFEST}/films").json()["films"]
    assert [(film["name"], film["state"]) for film in films] == [("b.png", "new"), ("a.png", "done")]


def test_each_of_a_films_rows_is_reviewed_apart(ward):
    manifest = ward.manifest(a={"mask": [LESION]})
    [row] = read_manifest(manifest)
    write_manifest(manifest, [row, row, row.updated(mask_origin="transferred")])
    assert (
        len({film["key"] for film in ward.client(review=manifest).get(f"{MANIFEST}/films").json()["films"]})
        == 3
    )


def test_missing_and_damaged_films_are_named_at_the_start_passed_over_and_set_aside(ward, caplog):
    manifest = ward.manifest(a={}, b={}, c={"mask": [LESION]})
    (ward.folder / "set/a.png").unlink()
    (ward.folder / "set/b.png").write_bytes(png()[:-600])  # its header is whole
    (ward.folder / "set/c.mask.png").write_text("no picture")
    client = ward.client(review=manifest)
    assert re.findall(r"(\S+) cannot be reviewed", caplog.text) == ["a.png", "b.png"]
    key, queue = keys(client), client.get(f"{MANIFEST}/films").json()
    assert ([film["name"] for film in queue["unusable"]], queue["next_open"]) == (
        ["a.png", "b.png"],
        key["c"],
    )
    findings = {each["name"]: each for each in client.get(f"{MANIFEST}/films/{key['c']}").json()["findings"]}
    assert "mask cannot be used" in findings["pneumonia"]["proposal"]["problem"]

    client.put(f"{MANIFEST}/films/{key['a']}/aside?rater=Ada", json={"aside": True}).raise_for_status()
    (ward.folder / "set/b.png").write_bytes(png())
    client.get(f"{MANIFEST}/films/{key['b']}/pixels").raise_for_status()
    queue = client.get(f"{MANIFEST}/films").json()
    assert (queue["set_aside"], queue["next_open"], "unusable" in queue) == (1, key["b"], False)
    assert [row.path.name for row in ward.unpacked(client.get(f"{MANIFEST}/export").content)] == [
        "b.png",
        "c.png",
    ]


def test_every_version_is_kept_with_who_saved_it_and_can_be_opened(ward):
    client = ward.client(review=ward.manifest(a={}))
    key = keys(client)["a"]
    save(client, key, boxes=[MINE], mask=painted(LESION), done=True)
    save(client, key, 1, "Ben", findings={"effusion": {"presence": "absent"}})
    versions = client.get(f"{MANIFEST}/films/{key}/versions").json()
    assert [(each["version"], each["rater"], each["done"], each["summary"]) for each in versions] == [
        (2, "Ben", False, "no pleural effusion"),
        (1, "Ada", True, "pneumonia (1 box, mask)"),
    ]
    first = client.get(f"{MANIFEST}/films/{key}?version=1").json()
    assert (first["rater"], first["marks"]["mask"]) == ("Ada", painted(LESION))
    assert client.get(f"{MANIFEST}/films/{key}?version=3").status_code == 404


def test_people_who_ask_at_once_get_different_films_until_a_claim_ends(ward, monkeypatch):
    def take(name):
        return client.post(f"{MANIFEST}/next?rater={name}").json()["key"]

    with ward.client(review=ward.manifest(a={}, b={}, c={})) as client, ThreadPoolExecutor(3) as pool:
        taken = dict(zip("xyz", pool.map(take, "xyz"), strict=True))
        assert sorted(taken.values()) == sorted(keys(client).values())
        assert (take("w"), take("x")) == (None, taken["x"])
        client.delete(f"{MANIFEST}/films/{taken['y']}/activity?rater=y")
        assert take("w") == taken["y"]
        monkeypatch.setattr(claims, "_LAPSE", -1)
        assert take("v") == keys(client)["a"]


def test_an_urgent_film_that_comes_meanwhile_is_next_and_one_that_was_skipped_is_not(ward):
    _, second, third = (ward.admit(reading(involved=share)) for share in (0.5, 0.25, 0.1))
    client = ward.client()

    def after_second():
        return int(client.post(f"{WORKLIST}/next?rater=Ada&after={second}").json()["key"])

    client.get(f"{WORKLIST}/films/{second}/activity?rater=Ada")
    assert after_second() == third
    client.get(f"{WORKLIST}/films/{second}/activity?rater=Ada")
    urgent = ward.admit(reading(involved=0.9))
    assert after_second() == urgent


def test_a_user_saves_under_their_own_name_and_a_rater_has_no_review(ward):
    film, app = ward.admit(), ward.app()
    ward.enrol(Ada="reader", Cy="rater")
    ada = ward.client_of("Ada", app)
    assert save(ada, film, rater="Ben", base=WORKLIST).status_code == 403
    save(ada, film, rater=None, base=WORKLIST, boxes=[MINE]).raise_for_status()
    assert ada.get(f"{WORKLIST}/films/{film}").json()["rater"] == "Ada"
    assert ward.client_of("Cy", app).get(f"{WORKLIST}/export").status_code == 403
