"""The pages of review and of a reader study in Chromium."""

import re

import numpy as np
import pytest
from browser_actions import TABLET, answer, at, colour, drag, grey, press, sign_in, touch, wait_until_seen
from playwright.sync_api import expect
from review_phantoms import DRAIN, chest_reading
from web_phantoms import HEIGHT, LESION, OTHER_LESION, SECRET, WIDTH, proposed, region

from hilum.data import Box
from hilum.film import load_mask
from hilum.service.review.marks import Mask


def begin(page, rater):
    """From a queue to its first film."""
    page.get_by_role("button", name="Start").click()
    answer(page, "Who is reading?", rater)
    expect(page.locator("canvas")).to_be_visible()
    return page


def opened(page, name):
    expect(page.locator("main:not([inert]) .panel h1")).to_have_text(name)
    wait_until_seen(page)


def choose(page, heading, answer):
    page.get_by_role("dialog", name=heading).get_by_role("button", name=answer, exact=True).click()
    # A dialog is hidden at once, but the page acts on its answer only when it removes it.
    expect(page.get_by_role("dialog", name=heading, include_hidden=True)).to_have_count(0)


def stop_clock(page):
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 600)


def saved(page, source="manifest"):
    """The marks that the server has for the film on the page."""
    expect(page.locator(".status")).to_have_text("Saved")
    return page.request.get(page.url.replace(f"#/review/{source}", f"api/review/{source}/films")).json()[
        "marks"
    ]


def exported(ward, page, label):
    with page.expect_download() as download:
        page.get_by_role("button", name=label, exact=True).click()
    return ward.unpacked(download.value.path().read_bytes())


def test_boxes_are_accepted_moved_resized_retyped_deleted_and_drawn_with_undo(ward, serve, visit):
    boxes = [proposed(), proposed(OTHER_LESION), proposed((10, 10, 40, 40)), proposed((350, 250, 390, 290))]
    page = begin(
        visit(
            serve(
                review=ward.manifest(
                    a={"boxes": boxes, "ward": "4B", "notes": "Quill"}, b={"boxes": boxes[:2]}
                )
            )
        ),
        "Ada",
    )
    press(page, "a 2")  # accepts the first, and retypes the second
    drag(page, (290, 90), (280, 110))
    drag(page, (320, 140), (340, 160))
    press(page, "s Delete")
    drag(page, (230, 280), (170, 200))
    press(page, "3 ArrowRight Shift+ArrowDown c Control+z Control+z y")
    expect(page.locator(".status")).to_have_text("Saved")
    page.reload()
    expect(page.locator(".choice small")).to_have_text(
        [*["Confirmed by Ada"] * 2, "Proposed · 0.82", "Confirmed by Ada"]
    )
    press(page, "j")
    opened(page, "b.png")
    press(page, "Enter")
    expect(page.locator("main:not([inert]) .panel h1")).to_have_text("a.png")
    press(page, "q")

    page.get_by_text("2 other columns").click()
    page.get_by_label("ward").check()
    a, b = exported(ward, page, "Export all")
    assert (a.label("ward"), a.label("notes")) == ("4B", None)
    expected = [
        Box(*LESION, "opacity", "person", None, "Ada"),
        Box(240, 80, 340, 160, "ggo", "person", None, "Ada"),
        boxes[3],
        Box(172, 198, 232, 282, "consolidation", "person", None, "Ada"),
    ]
    assert list(a.boxes) == [pytest.approx(box, abs=0.6) for box in expected]
    assert (b.label("review"), {box.origin for box in b.boxes}) == ("done", {"person"})


def test_a_transferred_mask_is_painted_and_erased_by_finger_and_a_pinch_paints_nothing(ward, serve, visit):
    manifest = ward.manifest(a={"mask": [LESION], "mask_origin": "transferred"})
    page = begin(visit(serve(review=manifest), **TABLET), "Ada")
    touch(page, [(250, 100), (300, 100), (350, 100)])
    touch(page, [(300, 250), (350, 250)])
    page.get_by_role("button", name="Undo").tap()
    page.get_by_role("button", name="Erase").tap()
    touch(page, [(100, 130), (100, 200), (100, 250)])
    page.get_by_role("button", name="Paint").tap()
    touch(page, [(180, 30), (170, 30), (160, 30)], [(220, 30), (230, 30), (240, 30)])
    expect(page.locator(".readout")).to_contain_text("Zoom 200%")
    assert page.evaluate("document.documentElement.scrollWidth") == 820
    wait_until_seen(page)
    page.get_by_role("button", name="Confirm").tap()

    [row] = exported(ward, page, "Export those done")
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    radius = 22 * WIDTH / 820
    expected = region(LESION) & (abs(x - 100) > radius) | (np.hypot(x - x.clip(250, 350), y - 100) < radius)
    assert (load_mask(row.opacity_mask) != expected).sum() < 0.03 * expected.sum()
    assert (row.mask_origin, row.boxes) == ("adjusted", None)


def test_any_finding_is_corrected_and_only_what_was_shown_is_confirmed(ward, serve, visit):
    ward.admit(
        chest_reading(
            pneumothorax="positive", cardiomegaly="positive", chest_drain="positive", mass="uncertain"
        )
    )
    ward.admit(chest_reading(pneumothorax="uncertain"))
    page = begin(visit(serve(), "#/review", viewport={"width": 1280, "height": 800}), "Ada")
    chips, others = page.locator(".chip"), page.get_by_label("Other findings")
    expect(chips).to_have_text(["Pneumothorax", "No pneumonia", "Mass?", "Cardiomegaly", "Chest drain"])
    for name in ("Presence", "Mask", "Box"):
        expect(page.get_by_role("group", name=name, exact=True)).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Cardiomegaly").click()
    press(page, "n")
    others.select_option("effusion")
    drag(page, (30, 240), (120, 280))
    others.select_option(label="A finding of your own…")
    answer(page, "A finding of your own", "Rib fracture")
    expect(page.locator(".selected-finding")).to_contain_text("Rib fracture")
    press(page, "p")
    drag(page, (350, 200), (370, 200))
    wait_until_seen(page)
    press(page, "Enter")
    opened(page, "Film 2")
    press(page, "Shift+N")
    expect(others.locator("option").first).to_have_text(re.compile(r"\d+ others absent"))
    press(page, "Enter")

    sick, normal = exported(ward, page, "Export all")
    expected = dict.fromkeys(["pneumothorax", "effusion", "chest_drain", "rib_fracture"], True)
    expected |= {"pneumonia": False, "cardiomegaly": False, "mass": None, "hernia": None, "nodule": None}
    assert {name: sick.finding(name) for name in expected} == expected
    assert [(box.type, box.origin, box[:4]) for box in sick.finding_boxes] == [
        ("pneumothorax", "person", OTHER_LESION),
        ("effusion", "person", pytest.approx((30, 240, 120, 280), abs=0.6)),
    ]
    assert np.array_equal(load_mask(sick.mask("chest_drain")), region(DRAIN))
    assert (load_mask(sick.mask("rib_fracture"))[200, 360], load_mask(sick.opacity_mask).any()) == (
        True,
        False,
    )
    assert [normal.finding(name) for name in ("hernia", "pneumothorax", "rib_fracture")] == [
        False,
        None,
        None,
    ]
    assert (normal.finding_boxes, normal.finding("abnormal")) == ((), None)


def test_confirming_accepts_no_hidden_layer_and_asks_when_boxes_and_mask_disagree(ward, serve, visit):
    ward.admit(), ward.admit()
    page = begin(visit(serve(), "#/review"), "Ada")
    wait_until_seen(page)
    press(page, "s Delete Enter")
    choose(page, "disagree", "Go back")
    press(page, "n Enter")
    opened(page, "Film 2")
    press(page, "o Enter")
    clear, boxed = exported(ward, page, "Export all")
    assert (clear.label("pneumonia"), clear.boxes, load_mask(clear.opacity_mask).any()) == ("0", (), False)
    assert (boxed.boxes[0].origin, boxed.mask_origin) == ("person", "model")


def test_an_unmarked_film_gets_the_label_that_a_person_gives_and_a_box_keeps_its_rater(ward, serve, visit):
    positive = {"pneumonia": 1, "grade": "typical"}
    manifest = ward.manifest(a=positive, b=positive, c={}, d={"boxes": [Box(*LESION, rater="R8")]})
    page = begin(visit(serve(review=manifest)), "Ada")
    for name, choice in (("a.png", "Present"), ("b.png", "Cannot say"), ("c.png", "Absent")):
        opened(page, name)
        press(page, "c Delete Enter")
        choose(page, "Nothing is marked", choice)
    opened(page, "d.png")
    press(page, "Enter")
    rows = exported(ward, page, "Export those done")
    assert [(row.finding("pneumonia"), row.boxes) for row in rows] == [
        (True, None),
        (None, None),
        (False, ()),
        (True, (Box(*LESION, origin="person", rater="R8"),)),
    ]


def test_a_second_press_finishes_no_film_and_a_finish_is_announced_and_undone(ward, serve, visit):
    ward.admit(), ward.admit()
    page = begin(visit(serve(), "#/review", real_time=True), "Ada")
    wait_until_seen(page)
    stop_clock(page)
    press(page, "Enter")
    expect(page.locator("main:not([inert]) .panel h1")).to_have_text("Film 2")
    page.clock.run_for(450)
    press(page, "Enter")
    expect(page.locator(".notice")).to_contain_text(["“Film 1” is done", "not finished"])
    page.clock.resume()
    page.locator(".notice").get_by_role("button", name="Undo").click()
    opened(page, "Film 1")
    expect(page.locator(".choice small")).to_have_text("Proposed · 0.82")
    expect(page.locator(".panel")).to_contain_text("0 done")

    press(page, "s")
    page.get_by_label("Size of the brush").press("ArrowRight")
    expect(page.get_by_label("Size of the brush")).to_have_value("23")
    expect(page.locator(".choice small")).to_have_text("Proposed · 0.82")


def test_two_people_get_different_films_and_on_one_film_both_keep_their_marks(ward, serve, visit):
    address = serve(review=ward.manifest(a={"boxes": [proposed()]}, b={}, c={}))
    ada, ben = (visit(address) for _ in "ab")
    opened(begin(ada, "Ada"), "a.png")
    opened(begin(ben, "Ben"), "b.png")
    press(ben, "k")
    opened(ben, "a.png")
    expect(ben.locator(".panel")).to_contain_text("Ada has this film open too")
    press(ada, "p")
    drag(ada, (90, 190), (110, 190))
    press(ada, "Enter")
    opened(ada, "b.png")

    press(ben, "p")
    drag(ben, (280, 90), (300, 90))
    expect(ben.locator(".panel")).to_contain_text("Ada has changed this film too")
    press(ben, "d")
    drag(ben, (250, 60), (330, 120))
    marks = saved(ben)
    mask = Mask(**marks["mask"]).pixels()
    assert ([box["rater"] for box in marks["boxes"]], marks["done"]) == (["Ada", "Ben"], True)
    assert mask[190, 100] and mask[90, 290]
    press(ben, "z z z z")
    marks = saved(ben)
    assert ([box["rater"] for box in marks["boxes"]], marks["done"]) == (["Ada"], True)

    press(ada, "k")
    opened(ada, "a.png")
    press(ben, "n")
    saved(ben)
    press(ada, "Enter")
    expect(ada.locator(".notice.bad")).to_contain_text("“a.png” was not finished")
    expect(ada.locator(".chip")).to_have_text("No pneumonia")
    press(ada, "h")
    ada.locator(".version", has_text="Ada").get_by_role("button").first.click()
    expect(ada.locator(".choice")).to_contain_text("Confirmed by Ada")
    assert Mask(**saved(ada)["mask"]).pixels()[190, 100]
    expect(ben.locator(".panel")).to_contain_text("Ada has changed this film since")


def test_a_merge_of_random_changes_keeps_every_box_and_stroke_that_either_added(serve, visit):
    random = np.random.default_rng(0)

    def marks(pixels, boxes):
        mask = Mask.of(pixels, 6, 6).model_dump()
        boxes = [{"box": [0, 0, 1, int(side)], "type": "ggo"} for side in np.flatnonzero(boxes) + 1]
        return {"findings": {"mass": {"presence": None, "boxes": boxes, "mask": mask}}}

    pixels, boxes = random.random((30, 3, 6, 6)) < 0.5, random.random((30, 3, 5)) < 0.5
    trials = [[*map(marks, *each)] for each in zip(pixels, boxes, strict=True)]
    merge = """async trials => {
        const {merged} = await import("./static/review/marks.js");
        return trials.map(each => merged(...each));
    }"""
    for result, *sides in zip(visit(serve(), "#/api").evaluate(merge, trials), pixels, boxes, strict=True):
        expected = marks(*((mine & theirs) | (~base & (mine | theirs)) for base, mine, theirs in sides))
        result["findings"]["mass"]["boxes"].sort(key=lambda each: each["box"])
        assert result["findings"] == expected["findings"]


def test_marks_made_while_the_server_is_away_are_kept_and_saved_when_it_is_back(ward, serve, visit):
    page = begin(visit(serve(review=ward.manifest(a={"boxes": [proposed()]}, b={}))), "Ada")
    page.context.set_offline(True)
    press(page, "a j")
    page.get_by_role("dialog", name="not saved").get_by_role("button", name="Stay").click()
    expect(page.locator(".status")).to_contain_text("Not saved")
    page.context.set_offline(False)
    expect(page.locator(".status")).to_have_text("Saved")
    page.reload()
    expect(page.locator(".choice")).to_contain_text("Confirmed by Ada")


def test_a_blinded_study_from_a_raters_login_to_the_organisers_export(ward, serve, visit):
    manifest = ward.manifest(a={}, b={}, covid={})
    (ward.folder / "set/covid.png").unlink()
    ward.enrol(Olga="admin", NA="rater", Ben="rater")
    address = serve(blinded=True, review=manifest)
    page = sign_in(visit(address, "#/progress"), "NA")
    page.get_by_role("button", name="Set aside").click()
    expect(page.locator(".queue")).to_contain_text("0 of 2 films done · 1 set aside")
    page.get_by_role("button", name="Start").click()
    wait_until_seen(page)
    press(page, "Enter")
    expect(page.get_by_text("Rate the film first")).to_be_visible()
    drag(page, (250, 100), (300, 100))
    press(page, "4 Enter")
    expect(page.locator("main:not([inert]) .panel")).to_contain_text("your last film")
    wait_until_seen(page)
    drag(page, (250, 100), (300, 100))
    press(page, "1 Enter")
    choose(page, "Paint is left", "Remove the paint")
    expect(page.locator(".queue")).to_contain_text("Your answers are final")
    expect(page.locator("body")).not_to_contain_text(re.compile("Export|Progress|covid"))

    organiser = sign_in(visit(address), "Olga")
    expect(organiser.locator("tbody tr")).to_contain_text(
        [re.compile("Not begun.*Ben"), re.compile("Finished.*NA")]
    )
    expect(organiser.locator(".unusable")).to_contain_text("covid.png")
    rows = exported(ward, organiser, "Export all ratings")
    assert {(row.label("rater"), row.label("rating"), load_mask(row.opacity_mask).any()) for row in rows} == {
        ("NA (rater)", "4", True),
        ("NA (rater)", "1", False),
    }
    organiser.get_by_role("button", name="Reopen").click()
    choose(organiser, "Reopen", "Reopen")
    expect(organiser.locator("tbody tr").last).to_contain_text("Started")


def test_a_save_whose_answer_is_lost_can_be_undone_and_is_no_conflict(ward, serve, visit):
    page = begin(visit(serve(review=ward.manifest(a={"boxes": [proposed()]})), real_time=True), "Ada")
    stop_clock(page)  # or the save would be tried again by itself
    for first, then, types in [("s Delete", "z", ["opacity"]), ("s 2", "3", ["consolidation"])]:
        page.route("**/films/*", lambda route: (route.fetch(), route.abort()), times=1)
        press(page, first)
        expect(page.locator(".status")).to_contain_text("Not saved")
        press(page, then)
        assert [box["type"] for box in saved(page)["boxes"]] == types


def test_a_save_that_hangs_is_tried_again(ward, serve, visit):
    page = begin(visit(serve(review=ward.manifest(a={})), real_time=True), "Ada")
    stop_clock(page)
    page.route("**/films/*", lambda route: None, times=1)
    with page.expect_request("**/films/*"):
        press(page, "n")
    page.clock.fast_forward(20_000)
    expect(page.locator(".status")).to_contain_text("Not saved")
    page.clock.fast_forward(2000)
    assert saved(page)["boxes"] == []


def test_a_key_that_is_pressed_before_the_button_is_let_go_follows_the_drag(ward, serve, visit):
    manifest = ward.manifest(a={"boxes": [proposed(), proposed(OTHER_LESION)]})
    page = begin(visit(serve(review=manifest)), "Ada")
    page.mouse.move(*at(page, 140, 230))
    page.mouse.down()
    page.mouse.move(*at(page, 160, 250))
    press(page, "a")
    page.mouse.up()
    boxes = [box["box"] for box in saved(page)["boxes"]]
    assert boxes == [pytest.approx([60, 150, 160, 250], abs=0.6), list(OTHER_LESION)]


def test_a_stroke_shows_its_layer_and_one_beside_the_film_says_nothing(ward, serve, visit):
    page = begin(visit(serve(review=ward.manifest(a={}))), "Ada")
    press(page, "p o")
    drag(page, (100, 100), (120, 100))
    assert colour(page, 110, 100) != grey(110)
    press(page, "z")
    assert colour(page, 110, 100) == grey(110)
    press(page, "- - -")
    drag(page, (10, 10), (20, 10))
    assert saved(page)["mask"] is None


def test_a_question_about_a_film_goes_when_the_film_does(ward, serve, visit):
    page = begin(visit(serve(review=ward.manifest(a={}, b={}))), "Ada")
    press(page, "j")
    opened(page, "b.png")
    press(page, "Enter")
    expect(page.get_by_role("dialog", name="Nothing is marked")).to_be_visible()
    page.go_back()
    expect(page.locator(".panel h1")).to_have_text("a.png")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_late_answer_takes_nobody_from_the_film_that_they_have_opened_since(ward, serve, visit):
    ward.admit(), ward.admit(patient_id="4711/20")
    page, held = begin(visit(serve(), "#/review"), "Ada"), []
    page.evaluate("location.hash = '#/film/2'")
    expect(page.locator(".zones")).to_be_visible()
    wait_until_seen(page)
    page.route("**/api/films/2", lambda route: held.append(route))
    press(page, "Enter r")
    expect(page.get_by_role("button", name="Confirm")).to_be_visible()
    with page.expect_response(lambda response: response.request.method == "PATCH"):
        held[0].continue_()
    colour(page, 0, 0)
    assert page.url.endswith("#/review/worklist/2")
    expect(page.locator(".panel h1")).to_have_text("4711/20")


def test_after_a_session_ends_work_goes_on_and_signing_out_still_forgets_the_rater(ward, serve, visit):
    ward.admit(), ward.admit()
    page = visit(serve(blinded=True, secret=SECRET), real_time=True)
    stop_clock(page)  # or a poll could be the first to find that the session has ended
    answer(page, "Sign in", SECRET)
    answer(page, "Who is reading?", "Ada\tL")  # as pasted from a spreadsheet; the server would refuse it
    answer(page, "Who is reading?", "Ada")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("canvas")).to_be_visible()
    page.context.clear_cookies()
    press(page, "2")
    answer(page, "Sign in", SECRET)
    expect(page.locator(".status")).to_have_text("Saved")
    press(page, "Alt+1")  # a browser's key for its first tab
    expect(page.locator(".choice[aria-pressed=true]")).to_contain_text("No sign of pneumonia")
    page.context.clear_cookies()
    press(page, "j")
    answer(page, "Sign in", SECRET)
    expect(page.locator(".panel h1")).to_have_text("Film 2 of 2")
    page.context.clear_cookies()
    with page.expect_event("load"):
        page.get_by_role("button", name="Sign out").click()
    answer(page, "Sign in", SECRET)
    answer(page, "Who is reading?", "Dr Ada")
    choose(page, "another name", "Go on as Ada")
    expect(page.locator(".panel")).to_contain_text("reading as Ada")


def test_a_film_that_does_not_come_is_named_and_set_aside_and_a_failed_export_says_why(ward, serve, visit):
    page = begin(visit(serve(review=ward.manifest(a={}, b={}, c={}))), "Ada")
    page.route("**/pixels?*", lambda route: route.abort(), times=1)
    press(page, "n j")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".panel h1")).to_have_text("b.png")
    (ward.folder / "set/c.png").write_text("no picture")
    press(page, "j")
    expect(page.locator("main")).to_contain_text("“c.png” cannot be shown")
    page.get_by_role("button", name="Set aside").click()
    expect(page.locator("main:not([inert]) .panel h1")).to_have_text("a.png")
    press(page, "q")
    expect(page.locator("tbody .badge")).to_have_text(["Started", "To do", "Set aside"])
    ward.store.incoming.rmdir()
    page.get_by_role("button", name="Export all").click()
    expect(page.locator(".notice.bad")).to_contain_text("The export failed: the export cannot be written")
