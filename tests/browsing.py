"""A running designer, a headless browser that stays off the network, and a user of the page."""

import os
import shutil
import threading
from contextlib import contextmanager

from fmltool.designer import Server
from fmltool.designer.session import Session

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DRIVER = shutil.which("chromedriver")
_PATIENCE = 120  # seconds: the first inference may have to compile the engine
_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1360,900",
)


@contextmanager
def serving(path):
    """The address of a designer of this file."""
    server = Server(Session(path))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server.url
    finally:
        server.stop()
        thread.join()


def chromium(downloads=None):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    for flag in _FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium refuses to start as root with it
    if downloads:
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    # With the driver's path given, Selenium does not try to download one.
    return webdriver.Chrome(options, webdriver.ChromeService(DRIVER))


def firefox(downloads):
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox")
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    return webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))


class Page:
    """Each action first waits for its element, so that no test needs to sleep."""

    def __init__(self, browser):
        self.browser = browser

    def until(self, condition, message=""):
        from selenium.common import ElementNotInteractableException, StaleElementReferenceException
        from selenium.webdriver.support.wait import WebDriverWait

        passing = (ElementNotInteractableException, StaleElementReferenceException)
        wait = WebDriverWait(self.browser, _PATIENCE, 0.02, passing)
        return wait.until(lambda _: condition(), message)

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def find(self, selector):
        return self.until(lambda: self.all(selector), f"there is no {selector}")[0]

    def texts(self, selector):
        """What the elements show; for a field, its value."""
        script = """return [...document.querySelectorAll(arguments[0])].map((each) =>
            each.matches("input, textarea") ? each.value : each.innerText)"""
        return self.browser.execute_script(script, selector)

    def shows(self, selector, text):
        def holds():
            return any(text in " ".join(each.split()) for each in self.texts(selector))

        self.until(holds, f"{selector} does not show {text!r}")

    def lacks(self, selector):
        self.until(lambda: not self.all(selector), f"{selector} is still there")

    def click(self, selector, text=""):
        def clicked():
            found = [each for each in self.all(selector) if text in each.text]
            return found and not found[0].click()

        self.until(clicked, f"there is no {selector} with {text!r}")

    def choose(self, selector, text):
        from selenium.webdriver.support.select import Select

        self.until(lambda: not Select(self.find(selector)).select_by_visible_text(text))

    def fill(self, selector, *keys):
        from selenium.webdriver import Keys

        self.find(selector).send_keys(Keys.CONTROL, "a")
        self.press(*map(str, keys))

    def press(self, *keys, holding=None):
        from selenium.webdriver import ActionChains

        actions = ActionChains(self.browser, duration=0)
        if holding:
            actions.key_down(holding).send_keys(*keys).key_up(holding).perform()
        else:
            actions.send_keys(*keys).perform()

    def focused(self, selector):
        script = "return document.activeElement.matches(arguments[0])"
        return self.browser.execute_script(script, selector)

    def tab_to(self, selector):
        """Move the focus there with the Tab key alone, forwards or backwards."""
        from selenium.webdriver import Keys

        script = """const [target, here] = [arguments[0], document.activeElement];
            const stops = [...document.querySelectorAll("button, input, select, textarea, .handle")]
                .filter((each) => !each.disabled && each.checkVisibility());
            return stops.includes(here) ? stops.indexOf(target) - stops.indexOf(here) : 1"""
        for _ in range(20):
            if not (steps := self.browser.execute_script(script, self.find(selector))):
                return
            self.press(*[Keys.TAB] * abs(steps), holding=Keys.SHIFT if steps < 0 else None)
        raise AssertionError(f"Tab does not reach {selector}")
