import json

import pytest
from browsing import CHROMIUM, DRIVER, chromium, serving
from places import SAMPLES
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from fmltool.common.text import number

pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="Chromium is not installed")
TIPPER = SAMPLES / "tipper.fml"


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture
def inferred(run):
    def tip(path, **values):
        words = (f"{name}={value}" for name, value in values.items())
        return number(json.loads(run("infer", path, *words, "--json").stdout)["tip"])

    return tip


def find(browser, selector):
    return browser.find_elements("css selector", selector)


def wait_for_text(browser, selector, text):
    script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.innerText)"
    WebDriverWait(browser, 120, 0.05).until(
        lambda _: any(text in shown for shown in browser.execute_script(script, selector)),
        f"{selector} does not show {text!r}",
    )


def test_sliders_give_what_infer_gives_by_keyboard_and_mouse(browser, inferred):
    with serving(TIPPER) as url:
        browser.get(url)
        wait_for_text(browser, "output", inferred(TIPPER, food=5, service=5))

        # Tab reaches the field of food, its slider, the field of service, and its slider.
        keys = [Keys.TAB, Keys.TAB, Keys.END, Keys.TAB, Keys.TAB, *[Keys.ARROW_RIGHT] * 25]
        ActionChains(browser).send_keys(*keys).perform()
        wait_for_text(browser, "output", inferred(TIPPER, food=10, service=7.5))
        wait_for_text(browser, "tbody", "IF food is delicious AND service is excellent")
        wait_for_text(browser, ".input .key", "excellent 0.50")

        ActionChains(browser).drag_and_drop_by_offset(
            find(browser, "#input-1")[0], -70, 0
        ).perform()
        service = float(find(browser, "[type=number]")[1].get_property("value"))
        assert 1 < service < 4
        wait_for_text(browser, "output", inferred(TIPPER, food=10, service=service))
        wait_for_text(browser, "#surface-key", "tip (per cent)")
        assert browser.get_log("browser") == []


def test_a_name_with_markup_appears_as_text(browser, tipper_with):
    name = "<img src=x onerror=document.title='run'>"
    escaped = name.replace("<", "&lt;")
    path = tipper_with({"good": f"{escaped}1", "food": f"{escaped}2", "tipper": f"{escaped}3"})
    with serving(path) as url:
        browser.get(url)
        for selector, end in ((".input .key", 1), ("tbody", 1), (".plot", 2), ("h1", 3)):
            wait_for_text(browser, selector, f"{name}{end}")
        assert find(browser, "img") == []
        assert browser.title != "run"


def test_it_follows_the_file_and_shows_its_faults(browser, tipper_with, inferred):
    with serving(tipper_with({})) as url:
        browser.get(url)
        wait_for_text(browser, "output", "1")
        find(browser, "#input-0")[0].send_keys(Keys.HOME)

        tipper_with({">good<": ">god<"})
        wait_for_text(browser, "#errors", "'god'")

        path = tipper_with({'domainright="30"': 'domainright="20"'})
        wait_for_text(browser, "output", inferred(path, food=0, service=5))
        assert not find(browser, "#errors")[0].is_displayed()
