"""The main screens in Firefox, through Mozilla's own driver."""

import json
import os
from datetime import datetime

import pytest
from dicom_peers import HOST, free_port, running, tool
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette
from marionette_driver.wait import Wait
from web_phantoms import PASSWORD, png, reading

OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.connectivity-service.enabled": False,
    "browser.newtabpage.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
}
MIDDLE = """const canvas = document.querySelector("canvas");
const {data} = canvas.getContext("2d").getImageData(canvas.width / 2, canvas.height / 2, 1, 1);
return [...data].slice(0, 3)"""


@pytest.fixture
def firefox(tmp_path):
    profile, port = tmp_path / "firefox", free_port()
    profile.mkdir()
    preferences = OFFLINE | {"marionette.port": port}
    (profile / "user.js").write_text(
        "".join(f"user_pref({json.dumps(each)[1:-1]});\n" for each in preferences.items())
    )
    command = [tool("firefox-esr"), "--headless", "--marionette", "--no-remote", "--profile", profile]
    with running(command, tmp_path / "firefox.log", env=os.environ | {"HOME": str(profile)}):
        browser = Marionette(HOST, port)
        browser.raise_for_port(timeout=120, check_process_status=False)
        browser.start_session({"strictFileInteractability": False})
        browser.timeout.implicit = 60
        yield browser
        browser.delete_session()


def test_a_reader_signs_in_and_works_through_every_main_screen(ward, serve, firefox):
    wait = Wait(firefox, timeout=60)

    def find(selector):
        return firefox.find_element("css selector", selector)

    def shows(selector, text):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent).join()"
        wait.until(lambda _: text in firefox.execute_script(script, [selector]), message=text)

    def press(*keys):
        firefox.actions.sequence("key", "keyboard").send_keys("".join(keys)).perform()

    ward.enrol(Ada="reader")
    for day in (1, 3):
        ward.admit(reading(involved=day / 10), patient_id="Okafor", taken=datetime(2020, 4, day))
    (ward.folder / "new.png").write_bytes(png())
    firefox.navigate(serve())
    find("dialog input").send_keys("Ada")
    find("dialog [type=password]").send_keys(PASSWORD + Keys.ENTER)
    find("input[type=file]").send_keys(str(ward.folder / "new.png"))
    shows("td.name a", "Okafor,Okafor,new.png")

    press("j", Keys.ENTER)
    find("main:not([inert]) .stage.seen")
    assert firefox.execute_script(MIDDLE) == pytest.approx([128] * 3, abs=4)
    press("p")
    shows("main:not([inert]) .films .change", "Up 20 points")
    press(Keys.ESCAPE)
    find("main:not([inert]) .stage.seen")
    press(Keys.ENTER)
    shows(".notice.undo", "Okafor: marked as done")
    shows("main:not([inert]) .severity", "10%")
    assert ward.store.get(2).done

    press("r")
    shows("main:not([inert]) .controls", "Paint")
    press("p")
    mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    mouse.pointer_move(-30, 0, origin=find(".stage.seen canvas")).pointer_down()
    mouse.pointer_move(60, 0, origin="pointer").pointer_up().perform()
    wait.until(lambda _: find(".status").text == "Saved")
    wait.until(lambda _: len({*firefox.execute_script(MIDDLE)}) > 1)

    find("#places a[href='#/api']").click()
    shows(".errors", "422")
    find("#account button:last-child").click()
    assert find("dialog[aria-label='Sign in']").is_displayed()
