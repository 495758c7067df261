"""The worklist, the viewer and the other pages in Chromium."""

import re
from datetime import datetime
from importlib.resources import files

import numpy as np
import pytest
from browser_actions import at, colour, drag, grey, press
from dicom_peers import service
from playwright.sync_api import expect
from web_phantoms import WIDTH, png, reading

from hilum.reading import Reading

MARKUP = "<img src=x onerror=alert(1)>"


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
    assert [entry.done for entry in ward.store.worklist().films] == [True, False]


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
    page = visit(address, f"#/film/{ward.admit(reading(orientation={'mirrored': True}))}")
    assert colour(page, 10, 10) == grey(WIDTH - 10)
    page = visit(address, f"#/film/{ward.admit(reading(orientation={'turns': 3, 'mirrored': True}))}")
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
