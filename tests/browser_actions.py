"""What a person does on a page, and what they see of the phantom film."""

import pytest
from playwright.sync_api import expect
from web_phantoms import HEIGHT, PASSWORD, WIDTH

TABLET = {"viewport": {"width": 820, "height": 1180}, "has_touch": True, "is_mobile": True}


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


def wait_until_seen(page):
    """Wait until the film has been on screen for long enough to be finished."""
    expect(page.locator("main:not([inert]) .stage.seen")).to_be_visible()


def sign_in(page, name, password=PASSWORD):
    dialog = page.get_by_role("dialog", name="Sign in")
    dialog.get_by_label("Name").fill(name)
    dialog.get_by_label("Password").fill(password)
    press(page, "Enter")
    return page
