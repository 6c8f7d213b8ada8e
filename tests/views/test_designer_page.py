"""The page, end to end. With FMLTOOL_BROWSER=firefox, it runs in Firefox."""

import json
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from browsing import CHROMIUM, DRIVER, Page, chromium, firefox, serving
from places import SAMPLES
from selenium.webdriver import ActionChains, Keys

import fmltool
from fmltool import Gaussian, Input, Output
from fmltool.common.text import number

pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="Chromium is not installed")
TIPPER = SAMPLES / "tipper.fml"
IN_FIREFOX = os.environ.get("FMLTOOL_BROWSER") == "firefox"


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser(downloads):
    with (firefox if IN_FIREFOX else chromium)(downloads) as driver:
        yield driver


@pytest.fixture
def servers():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def opened(browser, servers, tmp_path):
    """Open a file, a copy of a sample, or a system."""

    def open_page(source):
        path = source if isinstance(source, Path) else tmp_path / "system.fml"
        if isinstance(source, fmltool.System):
            source.save(path)
        elif isinstance(source, str):
            shutil.copy(SAMPLES / source, path)
        page = Page(browser)
        page.path = path
        browser.set_window_size(1360, 900)
        browser.get(servers.enter_context(serving(path)))
        page.find("#save")
        return page

    yield open_page
    logged = [] if IN_FIREFOX else browser.get_log("browser")
    assert [entry for entry in logged if entry["source"] != "network"] == []


@pytest.fixture
def inferred(run):
    def output(path, **values):
        words = (f"{name}={value}" for name, value in values.items())
        value, *_ = json.loads(run("infer", path, *words, "--json").stdout).values()
        return value if isinstance(value, str) else number(value)

    return output


def saved(page):
    page.shows("#status", "Unsaved")
    page.press("s", holding=Keys.CONTROL)
    page.shows("#status", "Saved")
    return fmltool.load(page.path)


def drop(page, table):
    script = """const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([arguments[1]], arguments[0]));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));"""
    page.browser.execute_script(script, table.name, table.read_text())


def test_a_system_is_made_from_nothing_by_keyboard_alone(opened, tmp_path, inferred):
    page = opened(tmp_path / "new.fml")

    def use(selector, *keys):
        page.tab_to(selector)
        page.press(*keys or Keys.ENTER)

    for button, name in (("input", "heat"), ("input", "damp"), ("output", "fan speed")):
        use(f"#add-{button}")
        page.press(name, Keys.ENTER)
        page.shows("#variable-name", name)
    use("#handle-2", Keys.ARROW_LEFT, Keys.ARROW_LEFT)
    page.shows("#number-2", "4.9")
    use("#term-name", "slow", Keys.ENTER)
    page.shows(".chips", "slow")
    use("#defuzzifier", "M")
    use("#tab-Rules")
    use(".matrix select", "s")
    page.shows("#rule-1", "if heat is low and damp is low then fan speed is slow")
    use("#new-rule", "i", Keys.TAB, "h", Keys.TAB, "hi", Keys.TAB, "t", Keys.ENTER)
    page.press("f", Keys.TAB, Keys.ARROW_UP, *[Keys.ARROW_UP] * 2, Keys.ENTER, Keys.ENTER)
    page.shows("#rule-2", "if heat is high then fan speed is high")
    use("#slider-heat", Keys.HOME, *[Keys.ARROW_RIGHT] * 10)
    use("#input-damp", "2")
    assert list(tmp_path.iterdir()) == []

    use("#save")
    page.shows("#status", "Saved")
    output = fmltool.load(page.path).by_name["fan speed"]
    assert (output.defuzzifier, output.term("slow").shape.right) == ("MOM", 4.9)
    page.shows("output", inferred(page.path, heat=1, damp=2))


def test_a_dragged_corner_shows_at_once_and_is_one_step_to_undo(opened, inferred):
    page = opened("tipper.fml")
    page.click("#tab-Variables")
    page.shows("output", before := inferred(TIPPER, food=5, service=5))
    picture = "return document.querySelector('canvas').toDataURL()"
    surface = page.browser.execute_script(picture)
    mouse = ActionChains(page.browser, duration=0)
    mouse.click_and_hold(page.find("#handle-3")).move_by_offset(-30, 0)
    mouse.move_by_offset(-30, 0).perform()
    page.until(lambda: page.texts("output") != [before])
    assert page.browser.execute_script(picture) != surface
    assert page.texts("#status") == ["Saved"]
    mouse.release().perform()

    assert 5.5 < saved(page).by_name["food"].term("rancid").shape.right < 6.5
    page.shows("output", after := inferred(page.path, food=5, service=5))
    lines = zip(TIPPER.read_text().splitlines(), page.path.read_text().splitlines(), strict=True)
    assert sum(old != new for old, new in lines) == 1
    page.click("#undo")
    page.shows("output", before)
    page.find("#undo[aria-disabled=true]")
    page.press("y", holding=Keys.CONTROL)
    page.shows("output", after)


def test_terms_and_variables_are_added_changed_and_removed(opened, inferred):
    page = opened("tipper.fml")
    page.click("#tab-Variables")
    page.click("#add-term")
    page.press("fair", Keys.ENTER)
    page.shows("#term-name", "fair")
    page.choose("#shape", "gaussian")
    page.shows(".numbers", "sigma")
    page.fill("#number-1", 1.25, Keys.ENTER)
    page.fill("#variable-name", "meal", Keys.ENTER)
    page.click("#stretch")
    page.fill("#end-1", 20, Keys.ENTER)
    page.shows("#number-1", "2.5")
    page.fill("#number-1", 0, Keys.ENTER)
    page.find("#toast .error")
    page.shows("#number-1", "2.5")
    page.click(".chips button", "rancid")
    page.click("#remove-term")
    page.shows("dialog", "rule1")
    page.click("dialog .danger")
    page.lacks("dialog[open]")
    system = saved(page)
    assert system.by_name["meal"].term("fair").shape == Gaussian(10, 2.5)
    assert [rule.name for rule in system.rules] == ["rule2", "rule3"]

    page.click("#remove-variable")
    page.click("dialog .danger")
    page.lacks("dialog[open]")
    assert saved(page).input_names == ("service",)
    page.shows("output", inferred(page.path, service=5))


def test_rules_get_the_parsers_messages_and_findings_appear_in_place(
    opened, gappy_tipper, inferred
):
    page = opened(gappy_tipper)
    page.click("#tab-Rules")
    page.click(".findings button", "Try it")
    page.shows(".unfired", "Default: no rule fires")
    page.shows(".surface .key", "no rule fires")
    page.fill("#rule-2", "if service is god then tip is cheap", Keys.ENTER)
    page.shows(".rules .error", "did you mean 'good'?")
    page.fill("#rule-2", "if service is not poor then tip is average", Keys.ENTER)
    page.lacks(".unfired")
    page.fill("#new-rule", "if service is not poor then tip is cheap", Keys.ENTER)
    page.shows(".rules > li:nth-child(4) .findings", "from the same conditions")
    page.click("[aria-label='Remove rule 4']")
    page.lacks(".rules .findings")
    page.choose("#activation", "PROD")
    page.click("#tab-Variables")
    page.click(".list button", "service")
    page.find(".shapes .gap")
    page.shows(".findings", "between 4 and 6")
    page.fill("#input-food", 4)
    page.fill("#input-service", 7)
    assert saved(page).rule_bases[0].activation == "PROD"
    page.shows("output", inferred(page.path, food=4, service=7))


def test_work_survives_a_reload_and_a_change_on_disk(opened, tipper_with, inferred):
    page = opened(tipper_with({}))
    page.fill("#input-food", 2)
    tipper_with({'domainright="30"': 'domainright="20"'})
    page.shows("output", inferred(page.path, food=2, service=5))
    assert page.focused("#input-food")

    page.click("#tab-Rules")
    page.click("[aria-label='Remove rule 3']")
    page.shows("#status", "Unsaved")
    theirs = tipper_with({'"tipper"': '"theirs"'}).read_text()
    page.browser.refresh()
    page.shows(".banner", "has changed on disk")
    page.shows("#input-food", "2")
    page.click("#save")
    page.click("#load")
    page.shows("#panel h3", "3 rules")
    assert page.path.read_text() == theirs

    page.click("#undo")
    page.shows("#panel h3", "2 rules")
    tipper_with({'"tipper"': '"again"'})
    page.click("#overwrite")
    page.click("dialog .danger")
    page.shows("#status", "Saved")
    assert len(fmltool.load(page.path).rules) == 2


def test_another_format_is_saved_as_fml_and_downloaded_in_any(
    opened, tmp_path, downloads, inferred
):
    fmltool.load(TIPPER).save(original := tmp_path / "tipper.fis")
    page, expected = opened(original), inferred(TIPPER, food=3, service=8)
    page.shows("#status", "Saves as tipper.fml")
    page.click("#save")
    page.shows("h1", "tipper.fml")
    assert inferred(tmp_path / "tipper.fml", food=3, service=8) == expected
    page.tab_to("#download")
    page.press(Keys.ENTER, *[Keys.ARROW_DOWN] * 3, Keys.ENTER)
    page.until(
        lambda: (downloads / "tipper.fll").exists() and (downloads / "tipper.fll").stat().st_size
    )
    assert float(inferred(downloads / "tipper.fll", food=3, service=8)) == pytest.approx(
        float(expected)
    )


def test_a_dropped_table_shows_the_fit_and_tunes(opened, run, inferred, tmp_path):
    page, table = opened("tipper.fml"), tmp_path / "tips.csv"
    header, *rows = (SAMPLES / "tipper.csv").read_text().splitlines()
    table.write_text("\n".join([header, *rows * 25]))  # so that there is time to stop

    def rmse():
        scores = json.loads(run("score", page.path, table, "--json").stdout)
        return number(scores["outputs"]["tip"]["rmse"], 4)

    drop(page, table)
    page.shows(".measures", before := rmse())
    assert len(page.all("#usage tbody tr")) == 3
    page.click("#tune")
    page.click("#stop")
    page.click("#discard")
    page.find("#undo[aria-disabled=true]")

    page.tab_to("#tune")
    page.press(Keys.ENTER)
    page.until(lambda: page.find(".curve polyline").get_attribute("points").count(",") > 15)
    page.tab_to("#stop")
    page.press(Keys.ENTER)
    page.find(".multiples .before")
    page.click("#before")
    page.shows("output", inferred(TIPPER, food=5, service=5))
    page.shows(".comparison", f"before {before}")
    page.tab_to("#keep")
    page.press(Keys.ENTER)
    saved(page)
    assert float(rmse()) < float(before)
    page.shows(".measures", rmse())
    page.shows("output", inferred(page.path, food=5, service=5))


def test_a_classifier_shows_its_scores(opened):
    fruit = fmltool.learn(SAMPLES / "fruit.csv", method="nefclass").system
    page, values = opened(fruit), {"weight": 120, "width": 62, "sugar": 8.5}
    for name, value in values.items():
        page.fill(f"#input-{name}", value)
    for label, score in fruit.class_scores(values)["fruit"].items():
        page.shows(".scores", f"{label} {score.item():.1%}")
    page.shows(".winner", fruit(values)["fruit"])


def test_a_system_is_learned_from_categories_and_blanks(opened, tmp_path, inferred):
    rows = [("red" if n % 3 else "blue", n % 40) for n in range(240)]
    lines = [f"{hue},{size},{size + 30 * (hue == 'red')}" for hue, size in rows]
    (table := tmp_path / "prices.csv").write_text("\n".join(["hue,size,price", *lines]))
    page = opened(tmp_path / "learned.fml")
    drop(page, table)
    page.click("#tune")
    page.click("#keep")
    saved(page)
    page.click("#tab-Explore")
    page.choose("#input-hue", "red")
    page.fill("#input-size", Keys.DELETE)
    page.shows("output", inferred(page.path, hue="red", size=""))
    page.shows(".input", "A blank counts as")
    page.choose("#input-hue", "(blank)")
    page.shows("output", inferred(page.path, hue="", size=""))

    fmltool.load(page.path).save(path := tmp_path / "page.html")
    page.browser.get(path.as_uri())
    page.choose("#input-hue", "red")
    page.fill("#input-size", Keys.DELETE)
    page.shows("output", inferred(page.path, hue="red", size=""))


def test_unused_inputs_middle_variables_and_many_terms_are_clear(opened):
    terms = {f"t{n}": Gaussian(n, 1) for n in range(32)}
    variables = [Input("x", (0, 31), terms), Input("idle", (0, 1), ["a", "b"])]
    variables += [Output(name, (0, 10), ["low", "high"]) for name in ("middle", "last")]
    rules = ["if x is t15 then middle is low", "if middle is low then last is high"]
    page = opened(fmltool.build(variables, rules))
    page.shows(".unused", "No rule uses 1 input idle")
    page.shows(".read", "low 0.6")
    page.until(lambda: len(page.all(".input polyline.faint")) == 28)
    script = "return import('./charts.js').then(({ colour }) => [...Array(64).keys()].map(colour))"
    assert len(set(page.browser.execute_script(script))) == 64


def test_old_numbers_never_look_current(opened, servers):
    page = opened("tipper.fml")
    page.fill("#input-food", Keys.DELETE)
    page.shows(".problem", "Enter a number for food")
    assert (page.texts("output"), page.all("canvas")) == (["–"], [])
    page.fill("#input-food", 12)
    page.shows(".input", "Outside the domain")
    assert page.find(".input .marker").get_attribute("style").startswith("left: 100%")
    servers.close()
    page.shows(".banner", "has stopped")
    page.shows("output", "–")


def test_only_a_click_or_a_tap_on_the_surface_moves_the_inputs(opened):
    page = opened("tipper.fml")
    surface = page.find(".surface .chart")
    script = """const { left, top } = arguments[0].getBoundingClientRect();
        for (const type of ["pointerdown", "pointermove"]) arguments[0].dispatchEvent(
            new PointerEvent(type, { clientX: left, clientY: top, ...arguments[1] }))"""
    for pointer in ({"pointerType": "touch", "buttons": 1}, {"pointerType": "mouse", "buttons": 2}):
        page.browser.execute_script(script, surface, pointer)
    assert page.texts(".input [type=number]") == ["5", "5"]
    ActionChains(page.browser, duration=0).move_to_element_with_offset(
        surface, 60, 60
    ).click().perform()
    food, service = map(float, page.texts(".input [type=number]"))
    assert service < 4 < 6 < food


def test_it_fits_a_phone_in_both_themes(opened, tipper_with):
    page = opened(tipper_with({}))
    script = page.browser.execute_script
    background = "return getComputedStyle(document.documentElement).backgroundColor"
    first = script(background)
    page.click("#theme")
    assert script(background) != first
    drop(page, SAMPLES / "tipper.csv")
    page.find("#usage")
    page.browser.set_window_size(500, 700)  # browsers have no narrower window
    script("document.body.style.width = '360px'")
    for tab in ("Variables", "Rules", "Data", "Explore"):
        page.click(f"#tab-{tab}")
        assert script("return Math.max(document.body.scrollWidth, main.scrollWidth)") <= 360
    script("main.scrollTop = 9999")
    tipper_with({">good<": ">god<"})
    page.shows(".banner", "'god'")
    assert 0 < script("return banners.getBoundingClientRect().top") < 200


def test_names_with_markup_appear_as_text(opened, tipper_with):
    name = "<img src=x onerror=document.title='run'>"
    escaped = name.replace("<", "&lt;")
    page = opened(tipper_with({"good": f"{escaped}1", "food": f"{escaped}2"}))
    places = {"Explore": ".firings", "Variables": ".list", "Rules": ".matrix"}
    for tab, selector in places.items():
        page.click(f"#tab-{tab}")
        page.shows(selector, name)
        assert page.all("img") == []


def test_the_viewer_travels_as_one_small_file(browser, tmp_path, run, inferred):
    pendulum, page = SAMPLES / "pendulum.fml", Page(browser)
    run("convert", pendulum, path := tmp_path / "page.html")
    assert path.stat().st_size < 200_000
    browser.get(path.as_uri())
    page.fill("#input-e", 0.25)
    page.fill("#input-de", -0.5)
    page.shows("output", inferred(pendulum, e=0.25, de=-0.5))
    assert len(page.all(".firings tbody tr")) == 4
    page.find("canvas")


def test_a_notebook_shows_the_viewer_with_names_as_text(browser, tmp_path):
    name = "</script><!--<script><img src=x> & \"'"
    system, page = fmltool.load(TIPPER).renamed({"service.good": name, "tip": name}), Page(browser)
    (path := tmp_path / "notebook.html").write_text(system.viewer()._repr_html_(), "utf-16")
    browser.get(path.as_uri())
    browser.switch_to.frame(page.find("iframe"))
    page.find("#slider-food").send_keys(Keys.END)
    page.shows("output", number(system(food=10, service=5)[name]))
    page.shows(".firings", name)
    assert page.all("img") == []
