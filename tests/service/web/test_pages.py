"""The worklist, the viewer and the other pages in Chromium."""

import re
import shlex
import subprocess
import time
from datetime import datetime
from importlib.resources import files
from types import SimpleNamespace

import numpy as np
import pytest
from browser_actions import TABLET, at, colour, drag, grey, press, sign_in, wait_until_seen
from dicom_peers import content, service, tool
from dicom_peers import film as dicom_film
from drawn_models import write_chest_model
from loopback_cluster import wait_until
from playwright.sync_api import expect
from read_phantoms import chest_reading
from web_phantoms import HEIGHT, WIDTH, png, ramp, reading

from hilum.reading import Reading
from hilum.reading.colours import colour as colour_of
from hilum.service.query import Query
from hilum.service.web import login

MARKUP = "<img src=x onerror=alert(1)>"


def finish(page):
    wait_until_seen(page)
    press(page, "Enter")


def heading(page):
    return page.locator("main:not([inert]) .panel h1")


def done(ward):
    return {film.id for film in ward.store.worklist(Query(done=True)).films}


def drop_folder(page, folder, **named):
    (folder / "deeper").mkdir(parents=True)
    for name, data in named.items():
        (folder / "deeper" / name).write_bytes(data)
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
    finish(page)
    expect(page.locator(".panel")).to_contain_text("Waiting to be read")
    ward.report(3, Reading(source="film", status="unsuitable", reason="it is a lateral film"))
    expect(page.locator(".panel")).to_contain_text("It is a lateral film")
    press(page, "Delete")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(names).to_have_text(["Calm"])
    assert [each.done for each in ward.store.worklist().films] == [True, False]


def test_the_viewer_draws_each_layer_in_its_place_and_windows_zooms_and_pans(ward, serve, visit):
    page = visit(serve(), f"#/film/{ward.admit()}")
    expect(page.locator(".zones td")).to_have_text(["0%", "0%", "0%", "0%", "64%", "0%"])
    expect(page.locator(".severity")).to_contain_text(re.compile("25%.*2 / 8"))
    expect(page.locator(".panel")).not_to_contain_text("COVID")  # the reading names no appearance

    for key, x, y, channel in [("o", 100, 190, 0), ("b", 60, 190, 0), ("l", 40.5, 100, 2)]:
        assert colour(page, x, y)[channel] > 255 * x / WIDTH + 15
        press(page, key)
        assert colour(page, x, y) == grey(x)
    press(page, "h")
    wait_until(lambda: colour(page, 290, 90)[1] < 130, 60)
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


def test_the_labels_of_boxes_with_one_corner_do_not_cover_each_other(ward, serve, visit):
    lesions = [{"box": (300, 100, right, 200), "score": 0.8} for right in (390, 380)]
    page = visit(serve(), f"#/film/{ward.admit(reading(lesions=lesions))}")
    expect(page.locator(".lesions li")).to_have_count(2)
    scale = at(page, 1, 0)[0] - at(page, 0, 0)[0]
    first, second, below = (colour(page, 300 + 3 / scale, 100 + y / scale)[2] for y in (-10, 10, 30))
    assert first == pytest.approx(second, abs=4) and second < below / 2


def test_a_film_is_shown_upright_unmirrored_bone_bright_and_in_its_true_shape(ward, serve, visit):
    page = visit(serve())

    def show(film, name):
        page.evaluate(f"location.hash = '#/film/{film}'")
        expect(heading(page)).to_have_text(name)

    show(ward.admit(reading(corrections=("turned 90° anticlockwise",))), "Film 1")
    expect(page.locator(".panel")).to_contain_text("was turned 90° anticlockwise")
    assert colour(page, 200, 10)[0] > 225 > 30 > colour(page, 200, 290)[0]  # its right edge is now on top
    show(ward.admit(reading(orientation={"mirrored": True})), "Film 2")
    assert colour(page, 10, 10) == grey(WIDTH - 10)
    show(ward.admit(reading(orientation={"turns": 1, "mirrored": True})), "Film 3")
    assert colour(page, 200, 10)[0] > 225 > 30 > colour(page, 200, 290)[0]
    show(ward.admit(reading(orientation={"inverted": True})), "Film 4")
    assert colour(page, 100, 20) == grey(WIDTH - 100)

    oblong = dicom_film(
        PatientName="Oblong", PixelSpacing=[0.6, 0.2]
    )  # a third as many rows, three times as tall
    oblong.set_pixel_data(ramp()[::3].copy(), "MONOCHROME2", 16)
    show(ward.store.add(content(oblong))[0].id, "Oblong")
    assert colour(page, 300, 5) == colour(page, 300, HEIGHT - 5) == grey(300)


def test_many_findings_are_listed_filtered_and_drawn_with_the_ratio(ward, serve, visit):
    def admit(name, **findings):
        return ward.admit(chest_reading(WIDTH, HEIGHT, **findings), patient_id=name)

    admit("Quiet", pneumothorax=0.05, abnormal=0.1)
    admit("Drain", pneumothorax=0.05, chest_drain=0.8)
    admit("Many", effusion=0.8, mass=0.7, hernia=0.95, atelectasis=0.5)
    page = visit(serve(), **TABLET)
    rows = page.locator("tbody tr")
    many = "Urgent.*Pneumothorax, pleural effusion and mass suspected \\(\\+2 more\\).*90%.*Many"
    quiet = "Routine.*Nothing found.*Looked for: pneumothorax.*Quiet"
    expect(rows).to_have_text(list(map(re.compile, [many, "Abnormal.*Chest drain suspected.*Drain", quiet])))
    assert "nodule" not in page.locator("main").text_content().lower()  # it has no decision
    red, green, blue = map(
        int, re.findall(r"\d+", page.locator(".badge.routine").evaluate("e => getComputedStyle(e).color"))
    )
    assert red <= green <= blue
    assert page.locator("main").evaluate("e => e.scrollWidth") == 820
    assert page.locator("th", has_text="Extent").bounding_box()["width"] > 30

    page.get_by_label("Finding").select_option("Chest drain")
    expect(rows).to_have_text([re.compile("Drain")])
    page.get_by_role("button", name="Urgent").tap()
    page.get_by_role("button", name="Clear the filters").tap()
    rows.first.tap()
    expect(page.locator(".finding .measure")).to_have_text(
        ["Pneumothorax90%", "Pleural effusion80%", "Mass70%", "Hernia95%", "Possible atelectasis50%"]
    )
    expect(page.locator(".panel")).to_contain_text("ratio is 0.50, on an AP view")
    expect(page.locator(".legend span")).to_have_text(["lungs", "heart", "pneumothorax"])
    expect(page.locator(".zones")).to_have_count(0)

    x0, y0, x1, y1 = ward.store.reading(3).findings["pneumothorax"].lesions[0].box
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    assert colour(page, x, y) == pytest.approx(
        0.16 * np.array(colour_of("pneumothorax")) + 0.84 * 255 * x / WIDTH, abs=4
    )
    on_chest_line = 60, 0.85 * HEIGHT
    assert colour(page, *on_chest_line) != grey(60)
    press(page, "c")
    assert colour(page, *on_chest_line) == grey(60)


def test_the_keyboard_works_after_a_menu_and_on_an_error_and_a_search_finds_who_is_done(ward, serve, visit):
    for name in ("Ann", "Bob", "Cat", "Done"):
        film = ward.admit(patient_id=name)
    ward.store.mark_done(film)
    page = visit(serve())
    names = page.locator("td.name a")
    expect(names).to_have_count(3)
    page.get_by_label("Search").fill("done")
    expect(names).to_have_text(["Done"])
    page.get_by_label("Search").fill("")
    page.get_by_label("Order").focus()
    page.get_by_label("Order").select_option("newest")
    expect(names).to_have_text(["Cat", "Bob", "Ann"])
    press(page, "j j Enter")
    expect(heading(page)).to_have_text("Bob")
    press(page, "Escape")
    names.first.focus()
    press(page, "j j Enter")
    expect(heading(page)).to_have_text("Ann")
    page.evaluate("location.hash = '#/film/99'")
    expect(page.locator("main")).to_contain_text("There is no film 99")
    press(page, "Escape")
    expect(names).to_have_count(3)


def test_a_double_press_finishes_one_film_which_is_said_and_can_be_undone(ward, serve, visit):
    for name in ("Ann", "Bob", "Cat"):
        ward.admit(patient_id=name)
    page = visit(serve(), "#/film/1", real_time=True)
    wait_until_seen(page)
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    press(page, "Enter Enter")
    expect(heading(page)).to_have_text("Bob")
    expect(page.locator(".readout")).not_to_be_empty()
    page.clock.run_for(450)
    press(page, "Enter")
    page.get_by_role("button", name="Done").click()
    expect(page.get_by_text("only just appeared")).to_have_count(2)
    expect(page.locator(".notice.undo")).to_contain_text("Ann: marked as done")
    assert done(ward) == {1}
    page.clock.resume()

    page.get_by_role("button", name="Undo").click()
    expect(heading(page)).to_have_text("Ann")
    assert done(ward) == set()
    finish(page)
    expect(heading(page)).to_have_text("Bob")
    page.go_back()
    expect(page.locator("footer .badge")).to_have_text("Done")
    press(page, "Enter")
    expect(page.get_by_text("already done")).to_be_visible()
    assert done(ward) == {1}
    page.get_by_role("button", name="Reopen").click()
    expect(page.get_by_role("button", name="Done")).to_be_visible()
    press(page, "Shift+Z")
    expect(page.locator("footer .badge")).to_have_text("Done")


def test_next_follows_the_live_list_past_its_page_and_a_reload_and_offers_an_urgent_arrival(
    ward, serve, visit
):
    for _ in range(53):
        ward.admit(Reading(source="film", pneumonia={"probability": 0.1, "decision": "negative"}))
    page = visit(serve())
    page.locator("td.name a").last.focus()
    press(page, "j")
    expect(page.locator("tr.marked .name a")).to_have_text("Film 51")
    press(page, "k")
    expect(page.locator("tr.marked .name a")).to_have_text("Film 50")
    press(page, "Enter")
    expect(heading(page)).to_have_text("Film 50")
    ward.store.mark_done(51)
    press(page, "j")
    expect(heading(page)).to_have_text("Film 52")

    ward.admit(patient_id="Urgent")
    expect(page.get_by_role("alert")).to_have_text("New urgent film: Pneumonia suspected")
    page.reload()
    finish(page)
    expect(heading(page)).to_have_text("Urgent")
    press(page, "j")
    expect(heading(page)).to_have_text("Film 1")
    press(page, "j")
    expect(heading(page)).to_have_text("Film 2")


def test_a_patients_films_are_charted_with_the_same_figures_everywhere(ward, serve, visit):
    for day, involved in [(1, 0.2), (11, 0.4), (3, 0.845)]:
        ward.admit(reading(involved=involved), patient_id="7", taken=datetime(2020, 4, day))
    page = visit(serve())
    expect(page.locator("tbody tr").first).to_contain_text("85% of lungs")
    press(page, "Enter")
    expect(page.locator(".severity")).to_contain_text("85%")
    expect(page.locator(".panel")).to_contain_text("Up 65 points from 20% on day 0")
    press(page, "p")
    expect(page.locator(".films .change")).to_contain_text(["Up 65", "Down 45 points from 85% on day 2"])
    expect(page.locator(".verdict")).to_contain_text("Day 10: 40% of the lungs involved, down 45 points")
    points = page.locator(".chart .point").evaluate_all(
        "all => all.map(p => [p.cx.baseVal.value, p.cy.baseVal.value])"
    )
    first, second, third = np.array(points)
    assert (second - first) / (third - first) == pytest.approx([2 / 10, 0.645 / 0.2], abs=0.001)
    page.locator(".chart a").first.click()
    expect(page).to_have_url(re.compile("#/film/1$"))


def test_signing_out_clears_every_tab_and_a_session_ends_by_itself(ward, serve, visit, monkeypatch):
    ward.enrol(Ada="admin", Ben="reader")
    ward.admit(patient_id="Okafor")
    page = visit(address := serve(), "#/film/1", real_time=True)
    sign_in(page, "Ben", "a guess")
    expect(page.get_by_role("alert")).to_contain_text("is wrong")
    sign_in(page, "ben")
    expect(heading(page)).to_have_text("Okafor")
    expect(page.locator("#account")).to_contain_text("Ben")
    expect(page.get_by_role("button", name="Delete")).to_have_count(0)

    other = page.context.new_page()
    other.clock.install()
    other.goto(f"{address}#/patient/1")  # a screen that asks the server nothing once it is shown
    name = other.get_by_role("heading", name="Okafor")
    expect(name).to_be_visible()
    later = login.SESSION_SECONDS + 60
    monkeypatch.setattr(login, "time", SimpleNamespace(time=lambda: time.time() + later))
    other.clock.fast_forward(1000 * later)
    expect(other.get_by_role("dialog", name="Sign in")).to_be_visible()
    expect(name).to_be_hidden()
    with page.expect_event("load"), other.expect_event("load"):  # nothing of Ben's is left for Ada
        sign_in(other, "Ada")
    expect(page.get_by_role("button", name="Delete")).to_be_visible()
    expect(name).to_be_visible()

    other.get_by_role("button", name="Sign out").click()
    for each in (page, other):
        expect(each.get_by_role("dialog", name="Sign in")).to_be_visible()
        assert "Okafor" not in each.content()


def test_the_api_page_has_the_errors_the_readings_fields_and_examples_that_work(ward, serve, visit):
    ward.admit()
    page = visit(serve(), "docs")
    expect(page.locator("details")).to_have_count(sum(map(len, ward.app().openapi()["paths"].values())))
    expect(page.locator(".errors")).to_contain_text(re.compile("401.*409.*422.*507", re.S))
    page.get_by_text("Get Film", exact=True).click()
    expect(page.locator("details[open]")).to_contain_text(
        re.compile("findings.*decision.*lesions.*ctr", re.S)
    )

    (ward.folder / "film.png").write_bytes(png())
    statuses = {}
    for example in sorted(page.locator("pre").all_text_contents(), key=lambda text: "DELETE" in text):
        _, *words = shlex.split(example.replace("wait=30", "wait=0"))
        command = [tool("curl"), "-s", "--noproxy", "*", "-w", "%{stderr}%{http_code}", *words]
        statuses[example] = int(
            subprocess.run(command, cwd=ward.folder, capture_output=True, check=True).stderr
        )
    assert {status for example, status in statuses.items() if "/api/films" in example} == {200, 201, 204}
    assert not {405, 415, 500} & {*statuses.values()}


def test_hilum_serve_reads_a_film_that_is_chosen_in_the_browser(visit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with service(folder, "--model", write_chest_model(folder / "model")) as server:
        page = visit(server.url)
        page.locator("input[type=file]").set_input_files(str(files("hilum") / "sample/synthetic-chest.dcm"))
        page.get_by_role("link", name="SYNTHETIC").click()
        expect(page.locator(".verdict")).to_have_text("Pneumothorax suspected")
        expect(page.locator(".controls .swatch")).to_have_count(4)  # heat, organs, ratio and boxes


def test_monitoring_shows_a_shift_takes_a_new_baseline_and_exports_the_readings(ward, serve, visit):
    ward.replay(MARKUP, 200)
    ward.replay(MARKUP, 100, sharpness=0.3)
    ward.admit()
    page = visit(serve(), "#/monitoring")
    expect(page.locator("details[open] summary")).to_have_text(f"{MARKUP}Shifted300 films · Sharpness fell")
    expect(page.locator(".weeks tbody tr")).to_have_count(2)
    page.get_by_label("Scanner").select_option(MARKUP)
    expect(page.locator(".weeks td")).to_contain_text(["Mar 30, 2020", "300", "0%", "0%", "100%"])
    page.get_by_role("button", name="Start a new baseline").click()
    page.get_by_role("button", name="Accept").click()
    expect(page.locator(".badge")).to_have_text(["Learning its baseline"] * 2)
    with page.expect_download() as download:
        page.get_by_role("button", name="Export readings").click()
    assert len(ward.unpacked(download.value.path().read_bytes()).rows) == 1
