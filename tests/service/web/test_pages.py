"""The pages in Chromium."""

import re
from datetime import datetime
from importlib.resources import files

import numpy as np
import pytest
from dicom_peers import service
from playwright.sync_api import expect
from web_phantoms import HEIGHT, LESION, OTHER_LESION, SECRET, WIDTH, png, proposed, reading, region

from hilum.data import Box
from hilum.film import load_mask
from hilum.reading import Reading
from hilum.reading.screening import MIRRORED, TURNED

TABLET = {"viewport": {"width": 820, "height": 1180}, "has_touch": True, "is_mobile": True}
MARKUP = "<img src=x onerror=alert(1)>"


def at(page, x, y):
    """Where a point of the film is on the page, while the film is fitted."""
    area = page.locator("canvas").bounding_box()
    scale = min(area["width"] / WIDTH, area["height"] / HEIGHT)
    middle = area["x"] + area["width"] / 2, area["y"] + area["height"] / 2
    return middle[0] + (x - WIDTH / 2) * scale, middle[1] + (y - HEIGHT / 2) * scale


def colour(page, x, y):
    """The canvas's colour at `at(x, y)`, once it has been drawn."""
    return page.locator("canvas").evaluate(
        """async (canvas, [x, y]) => {
            for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
            const {left, top} = canvas.getBoundingClientRect();
            return [...canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data].slice(0, 3);
        }""",
        list(at(page, x, y)),
    )


def grey(x):
    """Of the phantom's column."""
    return pytest.approx([255 * x / WIDTH] * 3, abs=4)


def drag(page, start, end, button="left"):
    page.mouse.move(*at(page, *start))
    page.mouse.down(button=button)
    page.mouse.move(*at(page, *end), steps=2)
    page.mouse.up(button=button)


def touch(page, *fingers):
    """Move fingers together, each along its own points of the film."""
    device = page.context.new_cdp_session(page)
    for step, points in enumerate(zip(*fingers, strict=True)):
        places = [
            dict(zip(("id", "x", "y"), (n, *at(page, *point)), strict=True)) for n, point in enumerate(points)
        ]
        device.send(
            "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": places}
        )
    page.wait_for_timeout(150)  # a finger comes to rest before it lifts
    device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def answer(page, heading, text):
    page.get_by_role("dialog", name=heading).locator("input").fill(text)
    press(page, "Enter")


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


def drop_folder(page, folder, **named):
    (folder / "deeper").mkdir(parents=True)
    for name, content in named.items():
        (folder / "deeper" / name).write_bytes(content)
    device = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        device.send("Input.dispatchDragEvent", {"type": step, "x": 500, "y": 500, "data": data})


def test_the_worklist_updates_by_itself_filters_takes_drops_and_keeps_names_as_text(ward, serve, visit):
    ward.admit(reading("negative", 0), patient_id="Calm")
    page = visit(serve(max_upload=100_000))
    names = page.locator("td.name a")
    expect(names).to_have_text(["Calm"])
    expect(page.get_by_text("Not for patient care")).to_be_visible()
    ward.admit(patient_id=MARKUP)
    expect(names).to_have_text([MARKUP, "Calm"])

    drop_folder(page, ward.folder / "drop", film=png(), letter=b"Dear colleague", huge=bytes(100_001))
    for words in ("1 film added · 2 refused", "letter The file is not a DICOM", "huge The limit is 0.1 MB"):
        expect(page.locator(".uploads")).to_contain_text(words)
    expect(names).to_have_text([MARKUP, "film", "Calm"])
    page.get_by_role("button", name="Waiting").click()
    expect(names).to_have_text(["film"])
    page.get_by_role("button", name="All").click()
    press(page, "/ c a l")
    expect(names).to_have_text(["Calm"])
    page.get_by_label("Search").fill("")
    expect(names).to_have_count(3)

    press(page, "Enter")
    expect(page.get_by_label("Search")).not_to_be_focused()
    press(page, "j Enter")
    expect(page.locator(".panel h1")).to_have_text(MARKUP)
    press(page, "Enter")
    expect(page.locator(".panel")).to_contain_text("Waiting to be read")
    ward.report(3, Reading(source="film", status="unsuitable", reason="it is a lateral film"))
    expect(page.locator(".panel")).to_contain_text("it is a lateral film")
    press(page, "Delete")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(names).to_have_text(["Calm"])
    assert [entry.done for entry in ward.store.worklist().entries] == [True, False]


def test_the_viewer_draws_each_layer_in_its_place_and_windows_zooms_and_pans(ward, serve, visit):
    page = visit(serve(), f"#/film/{ward.admit()}")
    expect(page.locator(".zones td")).to_have_text(["0%", "0%", "0%", "0%", "64%", "0%"])
    expect(page.locator(".severity")).to_contain_text(re.compile("25%.*2 / 8"))
    expect(page.locator(".likeliest")).to_contain_text(re.compile("Typical.*71%"))

    for key, x, y, channel in [("b", 60, 190, 1), ("o", 100, 190, 0), ("l", 40.5, 100, 2)]:
        assert colour(page, x, y)[channel] > 255 * x / WIDTH + 15
        press(page, key)
        assert colour(page, x, y) == grey(x)
    page.wait_for_load_state("networkidle")
    press(page, "h")
    assert colour(page, 290, 90)[1] < 130
    press(page, "h")
    assert colour(page, 290, 90) == grey(290)

    drag(page, (300, 150), (200, 150), "right")
    window = int(re.search(r"W (\d+)", page.locator(".readout", has_not_text="W 100").inner_text())[1]) / 100
    assert window < 0.6
    assert (colour(page, 150, 20), colour(page, 330, 20)) == (grey(200 - 50 / window), grey(400))
    press(page, "f i")
    assert colour(page, 100, 20) == grey(300)
    press(page, "f")
    drag(page, (100, 150), (150, 150))
    assert colour(page, 250, 20) == grey(200)
    press(page, "f")
    page.mouse.move(*at(page, 100, 150))
    page.mouse.wheel(0, -400)
    expect(page.locator(".readout")).to_contain_text("Zoom 200%")
    assert (colour(page, 100, 150), colour(page, 300, 150)) == (grey(100), grey(200))


def test_a_film_that_came_on_its_side_is_shown_upright(ward, serve, visit):
    page = visit(serve(), f"#/film/{ward.admit(reading(corrections=('turned 90° anticlockwise',)))}")
    expect(page.locator(".panel")).to_contain_text("was turned 90° anticlockwise")
    assert colour(page, 200, 10)[0] > 225 > 30 > colour(page, 200, 290)[0]  # its right edge is now on top


def test_a_mirrored_film_is_shown_the_usual_way_round_after_any_turn(ward, serve, visit):
    address = serve()
    page = visit(address, f"#/film/{ward.admit(reading(corrections=(MIRRORED,)))}")
    assert colour(page, 10, 10) == grey(WIDTH - 10)
    page = visit(address, f"#/film/{ward.admit(reading(corrections=(TURNED[3], MIRRORED)))}")
    assert colour(page, 200, 10)[0] > 225 > 30 > colour(page, 200, 290)[0]


def test_a_patients_films_are_charted_with_their_change(ward, serve, visit):
    for day, involved in [(1, 0.2), (11, 0.4), (3, 0.6)]:
        film = ward.admit(reading(involved=involved), patient_id="7", taken=datetime(2020, 4, day))
    page = visit(serve(), f"#/film/{film}")
    expect(page.locator(".panel")).to_contain_text("Up 40 points in 2 days")
    press(page, "p")
    expect(page.locator(".films .change")).to_contain_text(["Up 40 points", "Down 20 points in 8 days"])
    points = page.locator(".chart .point").evaluate_all(
        "all => all.map(p => [p.cx.baseVal.value, p.cy.baseVal.value])"
    )
    first, second, third = np.array(points)
    assert (second - first) / (third - first) == pytest.approx([2 / 10, 0.4 / 0.2], abs=0.001)
    page.locator(".chart a").first.click()
    expect(page).to_have_url(re.compile("#/film/1$"))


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


def test_the_api_docs_show_every_operation(ward, serve, visit):
    page = visit(serve(), "docs")
    operations = sum(map(len, ward.app().openapi()["paths"].values()))
    expect(page.locator("details")).to_have_count(operations)
    page.get_by_text("Save Marks").click()
    expect(page.locator("details[open]")).to_contain_text(re.compile("409.*version.*runs", re.S))


def test_hilum_serve_reads_a_film_that_is_chosen_in_the_browser(visit, tmp_path_factory):
    with service(tmp_path_factory.mktemp("served")) as server:
        page = visit(server.url)
        page.locator("input[type=file]").set_input_files(str(files("hilum") / "sample/synthetic-chest.dcm"))
        page.get_by_role("link", name="SYNTHETIC").click()
        expect(page.locator(".zones td")).to_have_count(6)
        expect(page.get_by_role("button", name="Heat")).to_be_visible()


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
