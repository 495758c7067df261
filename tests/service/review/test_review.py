"""Review through the API, from the queue to the exported manifest."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from web_phantoms import BLANK, LESION, OTHER_LESION, painted, proposed, reading, region

from hilum import load
from hilum.data import Box, read_manifest, write_manifest
from hilum.errors import HilumError
from hilum.film import load_mask
from hilum.reading import Reading
from hilum.service.store import Store

MANIFEST, WORKLIST = "/api/review/manifest", "/api/review/worklist"
MINE = {"box": LESION, "type": "ggo", "origin": "person", "rater": "Ada"}


def keys(client):
    return {
        film["name"].removesuffix(".png"): film["key"]
        for film in client.get(f"{MANIFEST}/films").json()["films"]
    }


def save(client, key, version=0, rater="Ada", base=MANIFEST, **marks):
    return client.put(f"{base}/films/{key}", json={"version": version, "rater": rater, "marks": marks})


def reviewed(ward, cells, **marks):
    """The exported row of a film with these cells, after these marks."""
    client = ward.client(review=ward.manifest(a=cells))
    save(client, keys(client)["a"], **marks).raise_for_status()
    return ward.unpacked(client.get(f"{MANIFEST}/export").content).rows[0]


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
    sheet = client.get(f"{MANIFEST}/films/{keys(client)['a']}").json()
    [box] = sheet["marks"]["boxes"]
    assert (tuple(box["box"]), box["origin"], box["score"]) == (LESION, "model", 0.82)
    assert (sheet["proposal"], sheet["proposal_origin"]) == (painted(LESION), "transferred")
    assert (sheet["version"], sheet["marks"]["mask"], sheet["note"]) == (0, None, "a weak box")
    assert {"ggo", "consolidation", "nodule"} <= set(sheet["choices"])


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


def test_a_missing_film_or_mask_is_named_and_keeps_its_place(ward):
    client = ward.client(review=ward.manifest(a={}, b={"mask": [LESION]}))
    (ward.folder / "set/a.png").unlink()
    (ward.folder / "set/b.mask.png").write_text("no picture")
    key = keys(client)
    assert "cannot be opened" in client.get(f"{MANIFEST}/films/{key['a']}").json()["detail"]
    assert "opacity mask" in client.get(f"{MANIFEST}/films/{key['b']}").json()["detail"]
    assert client.get(f"{MANIFEST}/films/{key['a']}/place").json()["next"] == key["b"]


def test_the_export_tells_proposed_boxes_from_confirmed_and_leaves_the_manifest_alone(ward):
    cells = {"boxes": [proposed(), proposed(OTHER_LESION)], "mask": [LESION], "split": "train", "ward": "=4B"}
    manifest = ward.manifest(a=cells, b=cells, c=cells)
    before = {path: path.read_bytes() for path in manifest.parent.iterdir()}
    client = ward.client(review=manifest)
    key = keys(client)
    save(client, key["a"], boxes=[MINE, {"box": OTHER_LESION, "origin": "model", "score": 0.82}])
    save(client, key["b"], boxes=[MINE], mask=painted(OTHER_LESION), done=True)

    a, b, c = ward.unpacked(client.get(f"{MANIFEST}/export").content)
    mine = Box(*LESION, "ggo", "person", None, "Ada")
    assert (a.boxes, b.boxes, c.boxes) == ((mine, proposed(OTHER_LESION)), (mine,), tuple(cells["boxes"]))
    assert [row.label("review") for row in (a, b, c)] == ["started", "done", None]
    assert [row.label("pneumonia") for row in (a, b, c)] == [None, "1", None]
    assert np.array_equal(load_mask(b.opacity_mask), region(OTHER_LESION))
    assert c.opacity_mask.samefile(manifest.parent / "c.mask.png")
    assert (b.path.samefile(manifest.parent / "b.png"), b.split, b.label("ward")) == (True, "train", "=4B")
    [done] = ward.unpacked(client.get(f"{MANIFEST}/export?only_done=true").content)
    assert done.file == b.file
    assert {path: path.read_bytes() for path in manifest.parent.iterdir()} == before


@pytest.mark.parametrize(
    ("cells", "mask", "origin"),
    [
        ({"mask": [LESION], "mask_origin": "transferred"}, None, "transferred"),
        ({"mask": [LESION], "mask_origin": "transferred"}, LESION, "adjusted"),
        ({"mask": [LESION], "mask_origin": "Transferred"}, OTHER_LESION, "adjusted"),
        ({"mask": [LESION]}, OTHER_LESION, "drawn"),
        ({}, LESION, "drawn"),
    ],
)
def test_a_proposed_mask_becomes_adjusted_once_accepted_and_one_made_on_the_film_is_drawn(
    ward, cells, mask, origin
):
    row = reviewed(ward, cells, mask=mask and painted(mask), done=True)
    assert row.mask_origin == origin
    assert np.array_equal(load_mask(row.opacity_mask), region(mask or LESION))
    assert row.boxes is None


def test_a_mask_that_is_accepted_unchanged_keeps_its_own_file(ward):
    row = reviewed(ward, {"mask": [LESION]}, mask=painted(LESION))
    assert row.opacity_mask.samefile(ward.folder / "set/a.mask.png")


@pytest.mark.parametrize(
    ("cells", "marks", "expected"),
    [
        ({"pneumonia": 1, "grade": "typical"}, {"boxes": [], "mask": BLANK}, ("0", None, 0, True)),
        ({"pneumonia": 0, "grade": "negative"}, {"boxes": [MINE], "mask": BLANK}, ("1", None, 1, False)),
        ({"grade": "typical"}, {"boxes": [], "mask": painted(LESION)}, ("1", "typical", None, True)),
        ({"pneumonia": 1}, {}, ("1", None, None, False)),
        ({"pneumonia": 1, "mask": [LESION]}, {"boxes": []}, ("1", None, 0, True)),
        ({}, {"boxes": [MINE | {"type": "nodule"}]}, (None, None, 1, False)),
    ],
)
def test_labels_follow_the_review_and_what_it_contradicts_becomes_unknown(ward, cells, marks, expected):
    row = reviewed(ward, cells, **marks, done=True)
    boxes = None if row.boxes is None else len(row.boxes)
    assert (row.label("pneumonia"), row.label("grade"), boxes, bool(row.opacity_mask)) == expected


def test_the_worklists_export_holds_its_reviewed_films_and_outlives_them(ward):
    untouched = ward.admit(reading("negative"))
    accepted, begun = ward.admit(patient_id="MRN-4711"), ward.admit(patient_id="MRN-4711")
    client = ward.client()
    assert "nothing to export" in client.get(f"{WORKLIST}/export").json()["detail"]
    queue = client.get(f"{WORKLIST}/films").json()["films"]
    assert [int(film["key"]) for film in queue] == [accepted, begun, untouched]
    sheet = client.get(f"{WORKLIST}/films/{accepted}").json()
    save(client, accepted, base=WORKLIST, boxes=[MINE], mask=sheet["proposal"], done=True)
    save(client, begun, base=WORKLIST, boxes=sheet["marks"]["boxes"])

    exported = ward.unpacked(client.get(f"{WORKLIST}/export").content)
    ward.store.delete([accepted, begun])
    assert [(row.mask_origin, row.boxes[0].origin) for row in exported] == [
        ("adjusted", "person"),
        ("model", "model"),
    ]
    assert exported.rows[0].patient == exported.rows[1].patient is not None
    assert "4711" not in exported.path.read_text()
    for row in exported:
        assert load(row.path).width == 400
        assert np.array_equal(load_mask(row.opacity_mask), region(LESION))
    assert not list(ward.store.incoming.iterdir())
