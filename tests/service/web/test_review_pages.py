"""The pages of review and of a reader study in Chromium."""

import re

import numpy as np
import pytest
from browser_actions import TABLET, answer, at, colour, drag, grey, press, touch
from playwright.sync_api import expect
from web_phantoms import HEIGHT, LESION, OTHER_LESION, SECRET, WIDTH, proposed, region

from hilum.data import Box
from hilum.film import load_mask


def begin(page, rater):
    """From a queue to its first film."""
    page.get_by_role("button", name="Start").click()
    answer(page, "Who is reading?", rater)
    expect(page.locator("canvas")).to_be_visible()
    return page


def exported(ward, page, label):
    with page.expect_download() as download:
        page.get_by_role("link", name=label, exact=True).click()
    return ward.unpacked(download.value.path().read_bytes())


def test_boxes_are_accepted_moved_resized_retyped_deleted_and_drawn_with_undo(ward, serve, visit):
    boxes = [proposed(), proposed(OTHER_LESION), proposed((10, 10, 40, 40)), proposed((350, 250, 390, 290))]
    page = begin(visit(serve(review=ward.manifest(a={"boxes": boxes}, b={"boxes": boxes[:2]}))), "Ada")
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
    expect(page.locator(".panel h1")).to_have_text("b.png")
    press(page, "Enter")
    expect(page.locator(".panel h1")).to_have_text("a.png")
    press(page, "q")

    a, b = exported(ward, page, "Export all")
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
    page.get_by_role("button", name="Confirm").tap()

    [row] = exported(ward, page, "Export those done")
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    radius = 22 * WIDTH / 820
    expected = region(LESION) & (abs(x - 100) > radius) | (np.hypot(x - x.clip(250, 350), y - 100) < radius)
    assert (load_mask(row.opacity_mask) != expected).sum() < 0.03 * expected.sum()
    assert (row.mask_origin, row.boxes) == ("adjusted", None)


def test_confirming_accepts_no_hidden_layer_and_asks_when_boxes_and_mask_disagree(ward, serve, visit):
    ward.admit(), ward.admit()
    page = begin(visit(serve(), "#/review"), "Ada")
    press(page, "s Delete Enter")
    page.get_by_role("dialog", name="disagree").get_by_role("button", name="Go back").click()
    press(page, "n Enter")
    expect(page.locator(".panel h1")).to_have_text("Film 2")
    press(page, "o Enter")
    clear, boxed = exported(ward, page, "Export all")
    assert (clear.label("pneumonia"), clear.boxes, load_mask(clear.opacity_mask).any()) == ("0", (), False)
    assert (boxed.boxes[0].origin, boxed.mask_origin) == ("person", "model")


def test_an_unmarked_film_is_clear_only_if_a_person_says_so(ward, serve, visit):
    page = begin(visit(serve(review=ward.manifest(a={}, b={}))), "Ada")
    for name, choice in (("a.png", "No opacity"), ("b.png", "Cannot say")):
        expect(page.locator("main:not([inert]) .panel h1")).to_have_text(name)
        press(page, "Enter")
        page.get_by_role("dialog", name="Nothing is marked").get_by_role("button", name=choice).click()
    rows = exported(ward, page, "Export those done")
    assert [(row.label("pneumonia"), row.boxes) for row in rows] == [("0", ()), (None, None)]


def test_the_second_of_two_people_is_asked_and_neither_loses_their_marks(ward, serve, visit):
    address = serve(review=ward.manifest(a={"boxes": [proposed()]}))
    ada, ben = (begin(visit(address), name) for name in ("Ada", "Ben"))
    press(ada, "s 2")
    expect(ada.locator(".status")).to_have_text("Saved")
    press(ben, "s 3")
    ben.get_by_role("dialog", name="Ada has changed").get_by_role("button", name="Show theirs").click()
    expect(ben.locator(".choice")).to_contain_text(re.compile("ggo.*Ada"))
    press(ben, "z")
    expect(ben.locator(".choice")).to_contain_text(re.compile("consolidation.*Ben"))
    expect(ben.locator(".status")).to_have_text("Saved")

    press(ada, "1")
    ada.get_by_role("dialog", name="Ben has changed").get_by_role("button", name="Replace with mine").click()
    expect(ada.locator(".status")).to_have_text("Saved")
    ben.reload()
    expect(ben.locator(".choice")).to_contain_text(re.compile("opacity.*Ada"))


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


def test_a_blinded_study_from_login_to_export(ward, serve, visit):
    ward.admit(name="covid.png")
    page = visit(serve(blinded=True, secret=SECRET), "#/film/1")
    answer(page, "Sign in", "a guess")
    expect(page.get_by_role("alert")).to_contain_text("not the secret")
    answer(page, "Sign in", SECRET)
    answer(page, "Who is reading?", "Ada")
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".panel h1")).to_have_text("Film 1 of 1")
    assert colour(page, 100, 190) == grey(100)  # where the model found its lesion
    press(page, "Enter")
    expect(page.locator(".notice")).to_contain_text("Rate the film first")
    drag(page, (250, 100), (300, 100))
    press(page, "4 Enter")

    [row] = exported(ward, page, "Export all ratings")
    mask = load_mask(row.opacity_mask)
    assert (row.label("rater"), row.label("rating"), mask[100, 275], mask[190, 100]) == (
        "Ada",
        "4",
        True,
        False,
    )
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("dialog", name="Sign in")).to_be_visible()


def saved(page, source="manifest"):
    """The marks that the server has for the film on the page."""
    expect(page.locator(".status")).to_have_text("Saved")
    return page.request.get(page.url.replace("#/review/" + source, f"api/review/{source}/films")).json()[
        "marks"
    ]


def test_a_save_whose_answer_is_lost_can_be_undone_and_is_no_conflict(ward, serve, visit):
    page = begin(visit(serve(review=ward.manifest(a={"boxes": [proposed()]}))), "Ada")
    for first, then, types in [("s Delete", "z", ["opacity"]), ("s 2", "3", ["consolidation"])]:
        page.route("**/films/*", lambda route: (route.fetch(), route.abort()), times=1)
        press(page, first)
        expect(page.locator(".status")).to_contain_text("Not saved")
        press(page, then)
        assert [box["type"] for box in saved(page)["boxes"]] == types


def test_a_save_that_hangs_is_tried_again(ward, serve, visit):
    page = begin(visit(serve(review=ward.manifest(a={}))), "Ada")
    page.clock.install()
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
    expect(page.locator(".panel h1")).to_have_text("b.png")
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
    page = visit(serve(blinded=True, secret=SECRET))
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
    expect(page.get_by_role("dialog", name="Who is reading?")).to_be_visible()


def test_a_film_that_did_not_come_can_be_asked_for_again(ward, serve, visit):
    page = begin(visit(serve(review=ward.manifest(a={}, b={}))), "Ada")
    page.route("**/pixels", lambda route: route.abort(), times=1)
    press(page, "j")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".panel h1")).to_have_text("b.png")
